"""`playmill.track`: describes a track, and draws it."""

import os
from pathlib import Path
from typing import Any

from playmill.errors import InputError
from playmill.games import from_options
from playmill.games.racing import tracks_of
from playmill.games.racing.options import Options

Source = str | os.PathLike[str]


def track(
    name: Source, *, width: float | None = None, scale: float | None = None, plot: Source | None = None
) -> dict[str, Any]:
    """What `playmill track --json` prints. `width` and `scale` are the game's options of those names."""
    game = from_options(
        "racing", {"track": name, "scale": scale} | ({} if width is None else {"width": width})
    )
    assert isinstance(game.options, Options)
    (own_name, own), *others = tracks_of(game.options, game.files)
    if others:
        raise InputError(f"{name} is {len(others) + 1} tracks: name one, such as {own_name}")
    if plot is not None:
        from playmill.games.racing.plot import plot as draw

        draw(Path(plot), own, f"{Path(own_name).name}: {own.length:,.0f} px")
    return {"track": own_name, **own.description()}
