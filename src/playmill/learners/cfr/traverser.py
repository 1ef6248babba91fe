"""The interleaved traverser: many traversals wait at their policy requests, and one batch answers all."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from playmill.engine.contract import FEATURES
from playmill.engine.game import Game
from playmill.engine.streams import Purpose, derive
from playmill.errors import InputError
from playmill.learners.cfr.key_table import empty_table
from playmill.learners.cfr.log import NODE, NONE, TRAVERSAL, Log, Plan
from playmill.learners.cfr.scheduler import CURSOR, OUT_OF_ROOM, SLOT, Desk, scheduler_kernel

Array = np.ndarray
Regrets = Callable[[Array], Array]
"""[states, features] → [states, actions] in float32. The policy is regret matching on the legal ones."""
MAX_LOG_BYTES = 2**31
_FIRST_NODES = 2**16
_EDGE_BYTES = 20
_EDGES_PER_NODE = 16


@dataclass
class Batches:
    """How one call used the network."""

    passes: int = 0
    rows: int = 0
    largest: int = 0
    seconds: float = 0.0

    def answer(self, regrets: Regrets, features: Array) -> Array:
        start = time.perf_counter()
        outputs = regrets(features)
        self.seconds += time.perf_counter() - start
        self.passes, self.rows = self.passes + 1, self.rows + len(features)
        self.largest = max(self.largest, len(features))
        return outputs


def new_traversals(seed: int, indices: Array) -> Array:
    """Seat 0 is the traverser at even indices, and seat 1 at odd ones."""
    traversals = np.zeros(len(indices), TRAVERSAL)
    traversals["stream"], traversals["seat"] = derive(seed, indices, Purpose.CHOICE), indices % 2
    return traversals


class Traverser:
    """One thread's. A traversal depends only on the seed, its index and the policy."""

    def __init__(self, game: Game, plan: Plan, width: int, max_bytes: int = MAX_LOG_BYTES) -> None:
        self.game, self.batches = game, Batches()
        self._plan, self._width = plan, width
        self._schedule = scheduler_kernel(game.rules, game.observations[FEATURES])
        self._features = game.loops.blank_observations(width, FEATURES)
        self._edges_each = min(len(game.action_names), _EDGES_PER_NODE)
        self._most_nodes = max_bytes // (
            NODE.itemsize + game.state_dtype.itemsize + self._edges_each * _EDGE_BYTES
        )
        self._make_room(_FIRST_NODES)

    def run(self, regrets: Regrets, seed: int, indices: Array) -> Log:
        """The log is valid until the next call."""
        # Starting again with more room is simpler than moving the log, and is needed only a few times.
        while (log := self._attempt(regrets, seed, indices)) is None:
            if len(self._nodes) == self._most_nodes:
                raise InputError(
                    f"one iteration's traversals of {self.game} outgrow {MAX_LOG_BYTES >> 30} GiB: lower "
                    "cfr.traversals, cfr.max_nodes or cfr.max_depth, or set cfr.variant=baseline"
                )
            self._make_room(4 * len(self._nodes))
        return log

    def _make_room(self, nodes: int) -> None:
        nodes, state = min(nodes, self._most_nodes), self.game.state_dtype
        edges = nodes * self._edges_each + len(self.game.action_names)
        self._nodes, self._states = np.zeros(nodes, NODE), np.zeros(nodes, state)
        self._edges = np.zeros(edges, np.int32), np.zeros(edges), np.zeros(edges)
        self._table = empty_table(nodes)

    def _attempt(self, regrets: Regrets, seed: int, indices: Array) -> Log | None:
        game, self.batches = self.game, Batches()
        log = Log(new_traversals(seed, indices), self._nodes, self._states, *self._edges)
        self._table[:] = NONE
        desk = Desk(
            cursor=np.zeros(1, CURSOR),
            slots=np.full(self._width, NONE, SLOT),
            slot_states=np.zeros(self._width, game.state_dtype),
            game_streams=derive(seed, indices, Purpose.GAME),
            table=self._table,
            features=self._features,
            asking=np.zeros(self._width, np.int64),
            mask=np.zeros(len(game.action_names), bool),
            rewards=np.zeros(2, np.float32),
        )
        outputs = np.zeros((0, len(game.action_names)), np.float32)
        while asked := self._schedule(desk, log, self._plan, game.params, outputs):
            if asked == OUT_OF_ROOM:
                return None
            outputs = self.batches.answer(regrets, self._features[:asked])
        nodes, edges = desk.cursor["nodes"][0], desk.cursor["edges"][0]
        return Log(
            log.traversals, log.nodes[:nodes], log.states[:nodes], *(each[:edges] for each in self._edges)
        )
