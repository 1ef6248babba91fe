"""What traversals are asked to do, and the record of every decision that they meet."""

import enum
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from playmill.engine.cache import Kernel

Array = np.ndarray
NONE = -1
MAX_WEIGHT = 1e12
"""Outcome sampling's weights grow exponentially with depth, and would overflow in a long game."""


class Sampling(enum.IntEnum):
    EXTERNAL = 0
    """The traverser tries every action, and the other seat samples one (Lanctot and others, 2009)."""
    OUTCOME = 1
    """The traverser samples too, with exploration, and importance weights make up for it."""
    SELF_PLAY = 2
    """Both seats sample with exploration. It gives no regrets: a learnt baseline does."""


class Plan(NamedTuple):
    sampling: int
    exploration: float
    max_depth: int
    """Decisions on one path. A path that is cut off, here or by `max_nodes`, earns nothing more."""
    max_nodes: int
    """Decisions in one traversal."""


COUNTS = ("nodes", "endings", "depth_cut_offs", "node_cut_offs")
TRAVERSAL = np.dtype(
    [
        ("stream", np.uint64),  # for sampling actions; the game has its own
        ("value", np.float64),  # for the traverser
        *((name, np.int64) for name in COUNTS),
        ("seat", np.int64),  # the traverser's
    ],
    align=True,
)

NODE = np.dtype(
    [
        ("key", np.uint64),
        ("weight", np.float64),  # 1 / the odds that the traverser's sampling came this way
        ("value", np.float64),  # for the traverser, like `reward`
        ("reward", np.float64),  # for the action being tried
        ("first", np.int64),  # edge
        ("count", np.int32),  # of edges: the legal actions
        ("taken", np.int32),  # the place among those of the action being tried
        ("traversal", np.int32),
        ("parent", np.int32),
        ("depth", np.int32),
        ("seat", np.int8),
        ("own", np.bool_),  # whether the traverser moves
        ("answered", np.bool_),  # whether its edges have their odds
    ],
    align=True,
)


class Sample(NamedTuple):
    """One decision, in a form for comparing traversers."""

    state: bytes
    own: bool
    weight: float
    actions: list[int]
    odds: list[float]
    regrets: list[float]
    last_action: int
    last_reward: float


class Log(NamedTuple):
    """Traversals' nodes are interleaved, but each traversal's are in the order that it met them."""

    traversals: Array
    nodes: Array
    states: Array
    """For each node."""
    actions: Array
    """For each edge, like `odds` and `regrets`. Regrets are 0 but at the traverser's nodes."""
    odds: Array
    regrets: Array

    def in_order(self) -> Array:
        """The nodes' rows, one traversal after another."""
        return self.nodes["traversal"].argsort(kind="stable")

    def samples(self) -> Iterator[Sample]:
        for row in self.in_order():
            node = self.nodes[row]
            edges = slice(node["first"], node["first"] + node["count"])
            actions, odds, regrets = (
                each[edges].tolist() for each in (self.actions, self.odds, self.regrets)
            )
            own, weight, reward = (node[field].item() for field in ("own", "weight", "reward"))
            state = self.states[row].tobytes()
            yield Sample(state, own, weight, actions, odds, regrets, actions[node["taken"]], reward)

    def policies(self, rows: Array, choices: int) -> Array:
        """[rows, actions]: the odds at those nodes."""
        out = np.zeros((len(rows), choices), np.float32)
        _fill_policies(self.nodes, self.actions, self.odds, rows, out)
        return out


def joined(logs: Sequence[Log]) -> Log:
    """A copy of them all, as one."""
    # As bytes, since NumPy would not copy a record's padding.
    columns = zip(*logs, strict=True)
    whole = Log(
        *(np.concatenate([each.view(np.uint8) for each in parts]).view(parts[0].dtype) for parts in columns)
    )
    traversals = nodes = edges = 0
    for log in logs:
        own = whole.nodes[nodes : nodes + len(log.nodes)]
        own["traversal"] += traversals
        own["first"] += edges
        own["parent"][own["parent"] != NONE] += nodes
        traversals, nodes, edges = (
            traversals + len(log.traversals),
            nodes + len(own),
            edges + len(log.actions),
        )
    return whole


@Kernel
def _fill_policies(nodes: Array, actions: Array, odds: Array, rows: Array, out: Array) -> None:
    for place in range(len(rows)):
        node = nodes[rows[place]]
        for edge in range(node.first, node.first + node.count):
            out[place, actions[edge]] = odds[edge]
