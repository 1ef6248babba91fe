"""Checks a game's file in a process of its own, with every index checked, so that it cannot crash ours."""

import json
import subprocess
import sys
from functools import lru_cache
from typing import Any

from playmill import games
from playmill.arena.game_check import check_episodes
from playmill.children import start_child
from playmill.engine.faults import GameError
from playmill.engine.game import Game
from playmill.errors import InputError

_MAX_SECONDS = 300


@lru_cache(maxsize=16)
def check_file(game: Game, episodes: int | None, seed: int) -> dict[str, int]:
    family = games.family_of(game)
    order = json.dumps([next(iter(family.sources)), game.options.plain(), episodes, seed]).encode()
    with start_child(__name__, {"NUMBA_BOUNDSCHECK": "1"}, stderr=subprocess.PIPE) as child:
        try:
            output, errors = child.communicate(order, _MAX_SECONDS)
        except subprocess.TimeoutExpired:
            raise GameError(f"{family.named_as}: a rule was still running after {_MAX_SECONDS} s") from None
        finally:
            child.kill()
    if child.returncode:
        last = errors.decode(errors="replace").strip().rpartition("\n")[2]
        raise GameError(f"{family.named_as}: it crashed, with status {child.returncode}. {last}".strip())
    answer: Any = json.loads(output.splitlines()[-1])
    if isinstance(answer, str):
        raise GameError(answer)
    return answer


def _answer() -> dict[str, int] | str:
    file, options, episodes, seed = json.load(sys.stdin)
    try:
        return check_episodes(games.make(file, **options), episodes, seed)
    except InputError as error:
        return str(error)


if __name__ == "__main__":
    # On a line of its own, after whatever the game has printed.
    print("\n" + json.dumps(_answer()))
