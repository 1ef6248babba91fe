"""Tells the game's screens apart by templates, so that no button goes to the wrong one."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from playmill.errors import InputError
from playmill.files import write_output
from playmill.live.capture import Picture
from playmill.live.profile import SHIPPED, Profile

Array = np.ndarray
_SIDE, _BLOCK = 64, 8
_STEADY, _LEAST_STEADY_SHARE, _LEAST_CONTRAST = 24, 0.05, 8


def template_path(profile: Profile, screen: str) -> Path:
    return Path("screens", profile.name, f"{screen}.png")


def save_template(profile: Profile, screen: str, pictures: Sequence[Picture]) -> Path:
    """What changes between the pictures, such as the road behind a speedometer, is left transparent."""
    parts = np.array([each.part(profile.screens[screen].region, (_SIDE, _SIDE)) for each in pictures])
    steady, colours = np.ptp(parts, axis=0).max(2) <= _STEADY, np.median(parts, 0).astype(np.uint8)
    if steady.mean() < _LEAST_STEADY_SHARE or colours[steady].std(0).max() < _LEAST_CONTRAST:
        raise InputError(
            f"screens.{screen}.region shows nothing steady to know it by: move it onto some text or a dial"
        )
    path = template_path(profile, screen)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.dstack([colours, 255 * steady.astype(np.uint8)])).save(encoded := io.BytesIO(), "PNG")
    write_output(path, encoded.getvalue())
    return path


class Screens:
    def __init__(self, profile: Profile) -> None:
        self._screens, self._templates = profile.screens, dict[str, Array]()
        for name in profile.screens:
            own = template_path(profile, name)
            for path in own, SHIPPED / profile.name / own.name:
                if path.exists() and name not in self._templates:
                    self._templates[name] = _read(path)
        self.missing = [name for name in profile.screens if name not in self._templates]

    def showing(self, picture: Picture) -> set[str]:
        """Those that match. Of several that share a region, only the closest."""
        closest: dict[tuple[float, ...], tuple[float, str]] = {}
        for name, template in self._templates.items():
            screen = self._screens[name]
            if (
                distance := _distance(template, picture.part(screen.region, (_SIDE, _SIDE)))
            ) <= screen.tolerance:
                closest[screen.region] = min(closest.get(screen.region, (distance, name)), (distance, name))
        return {name for _, name in closest.values()}


def _distance(template: Array, part: Array) -> float:
    """In the block that differs most, since two menus may differ in one word."""
    steady = template[..., 3] > 127
    errors = np.abs(template[..., :3] - part).max(2) * steady
    totals, counts = (
        each.reshape(_SIDE // _BLOCK, _BLOCK, -1, _BLOCK).sum((1, 3)) for each in (errors, steady)
    )
    return float((totals / np.maximum(counts, _BLOCK)).max())


def _read(path: Path) -> Array:
    try:
        with Image.open(path, formats=["PNG"]) as image:
            if (
                image.size == (_SIDE, _SIDE)
                and (template := np.asarray(image.convert("RGBA"), np.int16))[..., 3].max() > 127
            ):
                return template
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: {error}") from None
    raise InputError(
        f"{path} is not a template: capture it again with `playmill live doctor --capture {path.stem}`"
    )
