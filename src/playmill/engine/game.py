"""A game: its rules, with one choice of options."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from playmill.engine.batch import Batch
from playmill.engine.contract import (
    FEATURES,
    NO_PARAMS,
    Bot,
    Continuous,
    Discrete,
    Fused,
    Groups,
    Observation,
    Record,
    Rules,
)
from playmill.engine.device import CPU, Device, device_named
from playmill.engine.loops import Loops
from playmill.engine.state import State
from playmill.engine.streams import checked_seed
from playmill.errors import InputError, unknown, whole_number
from playmill.settings import Settings


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Game:
    name: str
    version: int = 1
    """Raised whenever the rules, features or action ids change, so that no agent meets the wrong ones."""
    options: Settings = field(default_factory=Settings)
    players: int
    state_dtype: np.dtype
    params: Any = field(default_factory=lambda: NO_PARAMS)
    """What the rules read and never write: a record, or a named tuple of arrays and numbers."""
    rules: Rules
    actions: Discrete | Continuous
    observations: Mapping[str, Observation]
    return_range: tuple[float, float]
    """Where nearly all returns of sensible play lie. Value distributions cover this range."""
    groups: Groups | None = None
    adjustable: tuple[str, ...] = ()
    """Options that only change scores, so that a curriculum may change them while games are in progress."""
    senses: Mapping[str, Any] = field(default_factory=dict)
    """Options that only change what a network reads and drives. An agent keeps its own wherever it plays."""
    inherited: tuple[str, ...] = ()
    """Further options that a run takes over from the agent that it starts from."""
    timing: tuple[str, ...] = ()
    """Options that set how long a step lasts. Demonstrations must have been recorded with the same."""
    files: Mapping[str, bytes] = field(default_factory=dict)
    """The contents of the files that the options name. Runs and agents keep a copy."""
    fused: Fused | None = None
    bots: Mapping[str, Bot] = field(default_factory=dict)
    """Weakest first."""
    view: Callable[[Record, Any, int], dict[str, Any]] | None = None
    """(state, params, seat) → what that seat knows, ready for JSON. Plain Python."""
    family: Any = field(default=None, init=False)
    """What `make` made it from."""
    compiled: ClassVar[bool] = True
    """Otherwise its states only stand for episodes that run elsewhere, and cannot be copied."""

    def __post_init__(self) -> None:
        fields = self.state_dtype.fields
        if not fields or "stream" not in fields or fields["stream"][0] != np.uint64:
            raise InputError(f"{self.name}: the state needs a uint64 field named 'stream'")
        if self.state_dtype.hasobject:
            raise InputError(f"{self.name}: the state may hold numbers only, not Python objects")
        if FEATURES not in self.observations:
            raise InputError(f"{self.name}: a game needs an observation named {FEATURES!r}")
        if not isinstance(self.actions, Discrete | Continuous) or not self.action_size:
            raise InputError(f"{self.name}: actions must be Discrete(names) or Continuous(low, high)")
        if not all(isinstance(name, str) for name in self.action_names) or (
            len(self._action_ids) != len(self.action_names)
        ):
            raise InputError(f"{self.name}: actions need names that differ, in any letter case")
        if not self.return_range[0] < self.return_range[1]:
            raise InputError(f"{self.name}: return_range must run from low to high")

    def __repr__(self) -> str:
        changed = self.options.model_dump(exclude_defaults=True, exclude=set(self.senses))
        shown = (
            f"{key}={'+'.join(map(str, each)) if isinstance(each, tuple) else each}"
            for key, each in changed.items()
        )
        return self.name + (f" ({', '.join(shown)})" if changed else "")

    def new(self, seed: int | None = None) -> State:
        """A game at its first decision. It is game 0 of the batch with the same seed."""
        states, rewards = self.loops.start(checked_seed(seed), np.arange(1))
        return State(self, states, rewards)

    def from_history(self, history: Iterable[int | str], seed: int | None = None) -> State:
        """The state after these actions and chance outcomes. `seed` decides the luck that is not in them."""
        if isinstance(history, str) or not isinstance(history, Iterable):
            raise InputError(f"a history is a list of actions and chance outcomes, not {history!r:.60}")
        state = State(self, *self.loops.start(checked_seed(seed), np.arange(1), sampled=False))
        for place, action in enumerate(history):
            try:
                state.apply(action, sample_chance=False)
            except InputError as error:
                raise InputError(f"history[{place}]: {error}") from None
        return state

    def batch(
        self,
        size: int,
        seed: int | None = None,
        *,
        threads: int | None = None,
        extra: Sequence[str] = (),
        device: Device | str = "cpu",
    ) -> Batch:
        """`size` games that step together. `extra` names more observations to fill."""
        if (device := device_named(device)) is CPU:
            return Batch(self, size, seed, threads, extra)
        from playmill.engine.gpu_batch import GpuBatch

        return GpuBatch(self, size, seed, extra, device)

    @cached_property
    def loops(self) -> Loops:
        return Loops(self)

    @property
    def action_names(self) -> tuple[str, ...]:
        """Empty where actions are continuous."""
        return self.actions.names if isinstance(self.actions, Discrete) else ()

    @property
    def action_size(self) -> int:
        """How many ids there are, or how many numbers make an action."""
        return len(self.actions.names if isinstance(self.actions, Discrete) else self.actions.low)

    def action_name(self, action: int) -> str:
        return self.action_names[whole_number("an action id", action, 0, len(self.action_names) - 1)]

    def action_id(self, name: str) -> int:
        """The id of an action's name, in any letter case."""
        try:
            return self._action_ids[" ".join(name.lower().split())]
        except KeyError:
            raise unknown("action", name, self.action_names) from None

    @cached_property
    def _action_ids(self) -> dict[str, int]:
        return {name.lower(): action for action, name in enumerate(self.action_names)}
