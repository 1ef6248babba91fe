"""Anyone's Gymnasium environment, as a game of one player.

A state holds what the environment last showed, and the number of an episode that runs outside it. Each
environment is reset here once its episode has ended, so no step is ever spent on a reset.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from playmill.engine.batch import Batch
from playmill.engine.contract import FEATURES, NOBODY, Observation, Rules
from playmill.engine.device import CPU, Device, device_named
from playmill.engine.game import Game
from playmill.engine.loops import Loops
from playmill.engine.streams import fold
from playmill.errors import InputError, PlaymillError
from playmill.extras import library
from playmill.games.gym_spaces import actions_of, features_of
from playmill.settings import Settings

gymnasium = library("gymnasium", "gym")
Array = np.ndarray
_LIMIT_OF_THE_ENDLESS = 27_000
_numbers = count(1)


class Options(Settings):
    max_steps: int | None = Field(None, ge=1, le=10**9)
    """Episodes are truncated here. By default at the environment's own limit, or else at 27,000."""
    arguments: dict[str, Any] = {}
    """For `gymnasium.make`."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class GymGame(Game):
    compiled: ClassVar[bool] = False
    new_environment: Callable[[], Any]
    room: int = 64
    """Episodes that can be in progress. Past it, the oldest is dropped."""

    @cached_property
    def loops(self) -> Loops:
        return _GymLoops(self)

    def batch(
        self,
        size: int,
        seed: int | None = None,
        *,
        threads: int | None = None,
        extra: Sequence[str] = (),
        device: Device | str = "cpu",
    ) -> Batch:
        if device_named(device) is not CPU:
            raise InputError(f"{self.name} steps on the CPU: use --device cpu")
        return _GymBatch(replace(self, room=size), size, seed, 1, extra)


def define(name: str, options: Options) -> Game:
    def new_environment() -> Any:
        made = gymnasium.make(
            name.partition(":")[2], options.max_steps, disable_env_checker=True, **options.arguments
        )
        limited = made.spec.max_episode_steps
        return made if limited else gymnasium.wrappers.TimeLimit(made, _LIMIT_OF_THE_ENDLESS)

    try:
        with new_environment() as sample:
            features, actions = features_of(sample.observation_space)[0], actions_of(sample.action_space)[0]
    except (gymnasium.error.Error, ImportError, TypeError, ValueError) as error:
        raise InputError(f"{name}: {error}") from None
    fields = [("stream", np.uint64), ("episode", np.int64), ("steps", np.int64), ("features", features)]
    flags = [("terminated", bool), ("truncated", bool), ("mask", bool, len(getattr(actions, "names", ())))]
    return GymGame(
        name=name,
        options=options,
        players=1,
        state_dtype=np.dtype([*fields, *flags], align=True),
        rules=Rules(reset=_never_compiled, player=_never_compiled, step=_never_compiled),
        actions=actions,
        observations={FEATURES: Observation(_never_compiled, features.shape, features.base)},
        return_range=(-1, 1),
        new_environment=new_environment,
    )


def _never_compiled(*_: Any) -> Any:
    raise PlaymillError("a Gymnasium environment has no compiled rules")


class _GymLoops(Loops):
    _game: GymGame

    def __init__(self, game: GymGame) -> None:
        self._game, self._free = game, [game.new_environment()]
        self._features = features_of(self._free[0].observation_space)[1]
        self._action = actions_of(self._free[0].action_space)[1]
        self._running: dict[tuple[int, int], Any] = {}
        """By episode and step, so that a copy of a state finds none once the other has moved."""

    def reset(self, states: Array, sampled: bool = True) -> Array:
        states["stream"], shown = fold(states["stream"], 0), []
        states["steps"], states["terminated"], states["truncated"] = 0, False, False
        for row, stream in enumerate(states["stream"].tolist()):
            if not self._free and len(self._running) >= self._game.room:
                self._free.append(self._running.pop(next(iter(self._running))))
            environment = self._free.pop() if self._free else self._game.new_environment()
            shown.append(self._read(*environment.reset(seed=stream >> 33)))
            states["episode"][row] = number = next(_numbers)
            self._running[number, 0] = environment
        self._show(states, shown)
        return self._no_rewards(states)

    def step(self, states: Array, actions: Array, sampled: bool = True) -> Array:
        shown, outcomes = [], []
        for number, steps, action in zip(
            states["episode"].tolist(), states["steps"].tolist(), actions.tolist(), strict=True
        ):
            if (environment := self._running.pop((number, steps), None)) is None:
                raise InputError(
                    f"{self._game.name} cannot go on from a copy of a state, or with more than "
                    f"{self._game.room} states at once"
                )
            seen, reward, terminated, truncated, info = environment.step(self._action(action))
            shown.append(self._read(seen, info))
            outcomes.append((reward, terminated, truncated))
            if terminated or truncated:
                self._free.append(environment)
            else:
                self._running[number, steps + 1] = environment
        rewards, states["terminated"], states["truncated"] = zip(*outcomes, strict=True)
        states["steps"] += 1
        self._show(states, shown)
        return np.array(rewards, np.float32).reshape(-1, 1)

    def _read(self, seen: Any, info: dict[str, Any]) -> tuple[Any, Any]:
        return self._features(seen), info.get("action_mask")

    def _show(self, states: Array, shown: list[tuple[Any, Any]]) -> None:
        states["features"], masks = [features for features, _ in shown], states["mask"]
        masks[:] = True
        for row, (_, mask) in enumerate(shown):
            if mask is not None and np.shape(mask) == masks.shape[1:] and np.any(mask):
                masks[row] = mask

    def endings(self, states: Array) -> tuple[Array, Array]:
        return states["terminated"].copy(), states["truncated"].copy()

    def status(self, states: Array) -> tuple[Array, Array]:
        return np.where(states["terminated"] | states["truncated"], NOBODY, 0), states["truncated"].copy()

    def masks(self, states: Array) -> Array:
        return states["mask"].copy()

    def observe(self, states: Array, seats: Array, name: str = FEATURES) -> Array:
        (out := self.blank_observations(len(states), name))[:] = states["features"]
        return out


class _GymBatch(Batch):
    def advance(self, actions: Array) -> None:
        loops, states = self.game.loops, self._states
        self.rewards[:] = loops.step(states, actions)
        self.terminated[:], self.truncated[:] = states["terminated"], states["truncated"]
        if len(ended := np.flatnonzero(self.terminated | self.truncated)):
            loops.reset(fresh := states.take(ended))
            self.final_observations[ended] = states["features"][ended]
            states.put(ended, fresh)
        self.observations[:], self._masks[:] = states["features"], states["mask"]

    def restore(self, snapshot: Array) -> None:
        """An environment cannot be saved, so the episodes start again."""
        super().restore(snapshot)
        self.reset()

    def _refresh(self) -> None:
        self.observations[:], self._masks[:] = self._states["features"], self._states["mask"]
        self.rewards[:], self.terminated[:], self.truncated[:] = 0, False, False
