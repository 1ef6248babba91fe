"""The parts that a game is made of. `docs/own-games.md` shows them at work.

Every function here is marked `register_jitable`, allocates nothing, and takes one state (a NumPy record
with a `stream` field) and the game's read-only parameters.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numba.extending import register_jitable
from numpy.typing import DTypeLike

Record = Any
"""One element of a structured array. Compiled code reads its fields as attributes."""

NO_PARAMS = np.zeros(1, [("unused", np.int64)])[0]

NOBODY = -1
"""Who moves once the game has terminated."""
CHANCE = -2
"""Who moves when the engine is to pick an explicit chance outcome."""

FEATURES = "features"
"""The observation that every game has, and that policies see."""
HIDDEN = "hidden"
"""An optional observation of what the player may not know. Only critics see it."""
SURPRISE = "surprise"
"""An optional observation of the luck in the last step: which outcome came, as ones and zeros, less the
probability of each. Its mean is zero whatever was known or done before, so learners can take luck out of
their targets without bias."""
TRAINING_ONLY = (HIDDEN, SURPRISE)

Bot = Callable[[Record, Record, Record], Any]
"""(state, params, stream) → the mover's action. It is uniform over the actions that it may take, and
draws on `stream`, never on the state's own."""


@register_jitable
def never(state: Record, params: Record) -> bool:
    return False


@register_jitable
def all_legal(state: Record, params: Record, mask: np.ndarray) -> None:
    for action in range(len(mask)):
        mask[action] = True


@dataclass(frozen=True)
class Chance:
    """Chance moves that solvers can list. `Rules.step` receives the outcome as its action."""

    outcomes: int
    odds: Callable[[Record, Record, int], float]
    """(state, params, outcome) → its probability."""


@dataclass(frozen=True, kw_only=True)
class Rules:
    reset: Callable[[Record, Record], None]
    """Start a game in a state that is all zeros but for its stream."""
    player: Callable[[Record, Record], int]
    """A seat, `CHANCE` or `NOBODY`."""
    step: Callable[[Record, Record, Any, np.ndarray], None]
    """(state, params, action, rewards): make a legal move, and add to each seat's reward."""
    legal: Callable[[Record, Record, np.ndarray], None] = all_legal
    """(state, params, mask): set the legal actions in a mask that is all False."""
    truncated: Callable[[Record, Record], bool] = never
    """Whether a time limit stops an episode that could have gone on. Learners bootstrap from there."""
    capped: Callable[[Record, Record], bool] = never
    """Whether a rule against stalling ended the game. That is a termination, and is only reported."""
    chance: Chance | None = None
    redeal: Callable[[Record, Record, int], None] | None = None
    """(state, params, seat): deal anew, from the state's stream, all that `seat` cannot see."""
    key: Callable[[Record, Record], Any] | None = None
    """(state, params) → a 64-bit name, or a hash made with `streams.fold`, of what the mover knows. Equal
    keys must mean equal features and legal actions. Without it solvers hash those, which is slower."""


@dataclass(frozen=True)
class Observation:
    write: Callable[[Record, Record, int, np.ndarray], None]
    """(state, params, seat, out): write every element of `out`."""
    shape: tuple[int, ...]
    dtype: DTypeLike = np.float32


@dataclass(frozen=True)
class Discrete:
    """Actions are ids, which index these names."""

    names: tuple[str, ...]


@dataclass(frozen=True)
class Continuous:
    """An action is a float32 vector within these bounds."""

    low: tuple[float, ...]
    high: tuple[float, ...]

    @property
    def bounds(self) -> np.ndarray:
        return np.array([self.low, self.high], np.float32)

    @property
    def middle_and_reach(self) -> tuple[np.ndarray, np.ndarray]:
        low, high = self.bounds
        return (low + high) / 2, (high - low) / 2


@dataclass(frozen=True)
class Groups:
    """Interchangeable parts of a game, such as colours, which can share a network's weights.

    Each vector observation is `count` blocks of equal size. The action ids start with `count` blocks of
    `actions` each; any further ids belong to no group.
    """

    count: int
    actions: int


TRIAL = np.dtype(
    [
        ("genome", np.int64),
        ("scenario", np.int64),
        ("stream", np.uint64),  # a game with a fixed start keeps it for 0, and jitters it for others
        ("place", np.float64),  # where a game has a course, the share of it that the start skips
        ("limit", np.int64),  # and the steps after which it may be cut short
    ]
)
"""One episode of one network."""


@dataclass(frozen=True, kw_only=True)
class Fused:
    """Episodes of one player in the lanes of a pack, so that each can be driven by a network of its own.

    `inputs` and `actions` are flat arrays of [rows, lanes]. Discrete actions come as a score for each id.
    """

    pack: Callable[[int], np.dtype]
    """Plain Python: the record of a pack with this many lanes. When it is all zeros, no lane is running."""
    start: Callable[[Any, Record, int, Record], None]
    """(pack, params, lane, trial)"""
    sense: Callable[[Any, Record, np.ndarray], None]
    """(pack, params, inputs): the features of the running lanes."""
    act: Callable[[Any, Record, np.ndarray], None]
    """(pack, params, actions)"""
    running: Callable[[Any, Record, int], bool]
    """(pack, params, lane)"""
    report: Callable[[Any, Record, int, np.ndarray], None]
    """(pack, params, lane, out): write each metric, or NaN for one that is missing."""
    metrics: tuple[str, ...]
    """The first is the return, and the last the steps taken."""
    outputs: tuple[int, ...]
    """The row of `actions` that each of a network's outputs drives. The others are 0."""
    scenarios: tuple[str, ...] = ("",)
    """Such as tracks."""
    times: tuple[str, ...] = ()
    """Metrics that are better when shorter."""
    of_whole_episodes: tuple[str, ...] = ()
    """Metrics that a trial with a `place` or a `limit` may have no chance to earn."""
    qualifier: str | None = None
    """A metric that is 1 or 0. A winner is first of all one that earns it in every trial."""
    records: Mapping[str, str] = field(default_factory=dict)
    """Winners worth keeping beside the fittest: a name, and the metric in which it is best."""
