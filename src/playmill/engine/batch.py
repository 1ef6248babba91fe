"""Many games that step together, on several threads, into arrays that are never replaced."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from playmill.engine.actions import checked_actions
from playmill.engine.contract import FEATURES
from playmill.engine.device import CPU, DeviceArray
from playmill.engine.streams import checked_seed
from playmill.engine.threads import checked_threads, run_all, split
from playmill.errors import InputError, unknown, whole_number

if TYPE_CHECKING:
    from playmill.engine.game import Game

MAX_GAMES = 2**24
MAX_BYTES = 2**34
# Waking a thread costs about as much as stepping games that write this much.
_BYTES_PER_THREAD = 2**20
_OUTPUTS = ("observations", "rewards", "terminated", "truncated", "final_observations")
ARRAYS = (
    *("_states", "observations", "_masks", "_players", "rewards", "terminated", "truncated"),
    *("_final_states", "final_observations", "final_players"),
)
"""In the order that a step's kernel takes them."""


def _read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view


class Batch:
    """An `Environment` of one game. `masks` and `players` are read-only: the checks rely on them."""

    def __init__(
        self, game: Game, size: int, seed: int | None, threads: int | None, extra: Sequence[str]
    ) -> None:
        loops = game.loops
        observed = sum(loops.blank_observations(1, name).nbytes for name in (FEATURES, *extra))
        game_bytes = 2 * (observed + game.state_dtype.itemsize) + len(game.action_names)
        size = whole_number("a batch's size", size, 1, min(MAX_GAMES, MAX_BYTES // game_bytes))
        self.game, self.device, self._params = game, CPU, game.params
        self._states, self._final_states = (np.zeros(size, game.state_dtype) for _ in range(2))
        self._masks = np.zeros((size, len(game.action_names)), bool)
        self._players, self.final_players = (np.zeros(size, np.int64) for _ in range(2))
        self.masks, self.players = _read_only(self._masks), _read_only(self._players)
        self.rewards = np.zeros((size, game.players), np.float32)
        self.terminated, self.truncated = (np.zeros(size, bool) for _ in range(2))
        self.observations = loops.blank_observations(size, FEATURES)
        self.final_observations = loops.blank_observations(size, FEATURES)
        self.extras = {name: loops.blank_observations(size, name) for name in extra}
        self.final_extras = {name: loops.blank_observations(size, name) for name in extra}
        self._everyone = np.ones(size, bool)
        shards = min(checked_threads(threads), size, size * game_bytes // 2 // _BYTES_PER_THREAD)
        self._shards = split(size, max(1, shards))
        self._slice_buffers()
        self.reset(checked_seed(seed))

    def __len__(self) -> int:
        return len(self._states)

    def step(self, actions: ArrayLike) -> None:
        """Make one move in every game. If any action is illegal, no game moves."""
        self.advance(checked_actions(self.game, actions, self._masks))

    def advance(self, actions: DeviceArray) -> None:
        """`step` with no check, for learners. Actions are legal, in the device's int64 or float32."""
        run_all([partial(self._advance, actions[rows], rows, arrays) for rows, arrays in self._work])

    def reset(self, seed: int | None = None) -> None:
        """Start every game again: from `seed`, or with the next deal of its stream."""
        if seed is None:
            self.game.loops.reset(self._states)
        else:
            self._states[:] = self.game.loops.start(checked_seed(seed), np.arange(len(self)))[0]
        self._refresh()

    def write_to(self, **buffers: np.ndarray) -> None:
        """Fill the caller's arrays from now on, such as `observations=`. They receive the current values."""
        for name, buffer in buffers.items():
            if name not in _OUTPUTS:
                raise unknown("buffer", name, _OUTPUTS)
            own = getattr(self, name)
            fits = isinstance(buffer, np.ndarray) and (buffer.shape, buffer.dtype) == (own.shape, own.dtype)
            if not fits or not buffer.flags.carray:
                raise InputError(f"{name} must be a writable, contiguous {own.dtype} array of {own.shape}")
        outputs = {name: buffers.get(name, getattr(self, name)) for name in _OUTPUTS}
        for first, second in combinations(outputs, 2):
            if np.may_share_memory(outputs[first], outputs[second]):
                raise InputError(f"{first} and {second} must not share memory")
        for name, buffer in buffers.items():
            buffer[:] = getattr(self, name)
            setattr(self, name, buffer)
        self._slice_buffers()

    def adjust(self, game: Game) -> None:
        """Go on with the games in progress as `game`, which differs only in `adjustable` options."""
        fixed = [each.options.model_dump(exclude=set(self.game.adjustable)) for each in (game, self.game)]
        if game.rules != self.game.rules or fixed[0] != fixed[1]:
            raise InputError(f"games of {self.game} in progress cannot go on as {game}")
        self.game, self._params = game, game.params
        self._refresh()

    def snapshot(self) -> np.ndarray:
        """The games in progress, with their random streams, as bytes."""
        return self.device.get(self._states).view(np.uint8).copy()

    def restore(self, snapshot: np.ndarray) -> None:
        """Go on from a `snapshot` of a batch of this game and size. Its bytes are trusted."""
        own = self._states.view(np.uint8)
        if not isinstance(snapshot, np.ndarray) or (snapshot.shape, snapshot.dtype) != (own.shape, own.dtype):
            raise InputError(f"not a snapshot of {len(self)} games of {self.game}")
        own[:] = snapshot
        self._refresh()

    def _slice_buffers(self) -> None:
        self._work = [(rows, [getattr(self, name)[rows] for name in ARRAYS]) for rows in self._shards]

    def _advance(self, actions: DeviceArray, rows: slice, arrays: list[DeviceArray]) -> None:
        loops, params, run, count = self.game.loops, self._params, self.device.run, len(actions)
        run(loops.advance, count, actions, params, *arrays)
        for name, out in self.extras.items():
            observe, final = partial(run, loops.observe_into[name], count), self.final_extras[name]
            ended = self.terminated[rows] | self.truncated[rows]
            observe(self._states[rows], params, self._players[rows], self._everyone[rows], out[rows])
            observe(self._final_states[rows], params, self.final_players[rows], ended, final[rows])

    def _refresh(self) -> None:
        loops = self.game.loops
        self._players[:] = loops.status(self._states)[0]
        self._masks[:] = loops.masks(self._states)
        for name, out in {FEATURES: self.observations, **self.extras}.items():
            loops.observe_into[name](self._states, self.game.params, self._players, self._everyone, out)
        self.rewards[:], self.terminated[:], self.truncated[:] = 0, False, False
