"""The reference traverser: plain recursion, which asks about one state at a time."""

import numpy as np

from playmill.engine.contract import NOBODY
from playmill.engine.game import Game
from playmill.engine.streams import random_unit
from playmill.learners.cfr.log import MAX_WEIGHT, Plan, Sample, Sampling
from playmill.learners.cfr.traverser import Batches, Regrets, new_traversals

Array = np.ndarray


class RecursiveTraverser:
    def __init__(self, game: Game, plan: Plan, regrets: Regrets) -> None:
        self._loops, self._plan, self._regrets = game.loops, plan, regrets
        self.batches = Batches()

    def run(self, seed: int, indices: Array) -> tuple[Array, list[Sample]]:
        """Each traversal's value and counts, and all samples in the order that they were met."""
        traversals, samples = new_traversals(seed, indices), []
        states, rewards = self._loops.start(seed, indices)
        for row, self._traversal in enumerate(traversals.view(np.recarray)):
            value, own_samples = self._visit(states.take([row]), 0, 1.0)
            self._traversal.value = rewards[row, self._traversal.seat].item() + value
            samples += own_samples
        return traversals, samples

    def _visit(self, state: Array, depth: int, weight: float) -> tuple[float, list[Sample]]:
        plan, traversal, seats = self._plan, self._traversal, self._loops.status(state)[0]
        for counter, stops in (
            ("endings", seats[0] == NOBODY),
            ("depth_cut_offs", depth >= plan.max_depth),
            ("node_cut_offs", traversal["nodes"] >= plan.max_nodes),
        ):
            if stops:
                traversal[counter] += 1
                return 0.0, []
        traversal["nodes"] += 1
        own, self_play = bool(seats[0] == traversal["seat"]), plan.sampling == Sampling.SELF_PLAY
        actions = np.flatnonzero(self._loops.masks(state)[0])
        odds = self._policy(state, seats, actions)
        exploration = plan.exploration if own or self_play else 0.0
        sampled_odds = exploration / len(actions) + (1 - exploration) * odds
        tried = (
            range(len(actions)) if own and plan.sampling == Sampling.EXTERNAL else [self._draw(sampled_odds)]
        )
        values, below = np.zeros(len(actions)), []
        for place in tried:
            chance = sampled_odds[place] if own and plan.sampling == Sampling.OUTCOME else 1.0
            child = state.take([0])
            reward = self._loops.step(child, actions[place : place + 1])[0, traversal["seat"]].item()
            later, samples = self._visit(child, depth + 1, min(weight / chance, MAX_WEIGHT))
            values[place] = (reward + later) / chance
            below += samples
        learns = own and not self_play
        value = (odds * values).cumsum()[-1] if learns else values[place]
        regrets = (values - value) * learns
        edges = actions.tolist(), odds.tolist(), regrets.tolist()
        return value, [Sample(state.tobytes(), own, weight, *edges, actions[place], reward), *below]

    def _policy(self, state: Array, seats: Array, actions: Array) -> Array:
        if len(actions) == 1:
            return np.ones(1)
        regrets = self.batches.answer(self._regrets, self._loops.observe(state, seats))[0, actions]
        positive = regrets.clip(min=0).astype(float)
        # `cumsum` adds in order, as compiled code does, and `sum` does not.
        return positive / positive.cumsum()[-1] if positive.any() else np.eye(len(actions))[regrets.argmax()]

    def _draw(self, odds: Array) -> int:
        with np.errstate(over="ignore"):
            left = float(random_unit(self._traversal))
        for place in np.flatnonzero(odds):
            if (left := left - odds[place]) < 0:
                break
        return int(place)
