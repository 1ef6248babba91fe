"""One iteration of Deep CFR: traverse with the current regrets, then fit both networks."""

import os
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch

from playmill.agents.inference import Inference
from playmill.agents.network import Network, Sizes
from playmill.agents.network_agent import NetworkAgent
from playmill.engine.game import Game
from playmill.engine.threads import split
from playmill.files import Arrays
from playmill.learners.cfr.baseline import BaselineRegrets
from playmill.learners.cfr.fitting import Fitter, cross_entropy, squared_error
from playmill.learners.cfr.log import Log
from playmill.learners.cfr.settings import CFRSettings, DiscountSettings
from playmill.learners.cfr.traverser import MAX_LOG_BYTES, Traverser
from playmill.learners.learner import Metrics, flattened, seed_for, side_by_side, timed, useful_threads

_WEIGHTS, _ITERATION = range(2)
# Multiplying by t / (t + 1) after each iteration is the same as weighing iteration t by t.
_LINEAR = DiscountSettings(positive=1, negative=1, strategy=1)


class DeepCFR:
    def __init__(self, game: Game, settings: CFRSettings, seed: int, threads: int) -> None:
        self.game, self._true_game, self._settings, self._seed = game, game, settings, seed
        self._discount = settings.discount if settings.weights == "discounted" else _LINEAR
        self._iterations, self._nodes = np.zeros((), np.int64), np.zeros((), np.int64)
        sizes, generator = Sizes.of(game), torch.Generator().manual_seed(seed_for(seed, _WEIGHTS, 0))
        plain = settings.network.model_copy(update={"critic": 0})
        self.strategy = Fitter(game, Network(sizes, plain, generator), cross_entropy, settings.strategy, threads)
        self.advantage: Fitter | BaselineRegrets
        if settings.variant == "baseline":
            network = Network(sizes, settings.network, generator)
            self.advantage = BaselineRegrets(game, network, settings, generator)
            threads = useful_threads(threads, settings.advantage.minibatch, network)
        else:
            network = Network(sizes, plain, generator)
            self.advantage = Fitter(game, network, squared_error, settings.advantage, threads)
        with torch.no_grad():
            network.group_logits.bias += 0.1
            if sizes.other_actions:
                network.other_logits.bias += 0.1
        self._shards = split(settings.traversals, min(threads, settings.traversals))
        room = MAX_LOG_BYTES // len(self._shards)
        self._traversers = [Traverser(game, settings.plan, settings.width, room) for _ in self._shards]

    @property
    def steps(self) -> int:
        return int(self._nodes)

    @property
    def _round(self) -> int:
        """The seats take turns to traverse, so two iterations make one of CFR's."""
        return (int(self._iterations) + 1) // 2

    def adjust(self, game: Game) -> None:
        self.game = game
        for traverser in self._traversers:
            traverser.game = game

    def iterate(self, progress: float) -> Metrics:
        self._iterations += 1
        seed, metrics = seed_for(self._seed, _ITERATION, int(self._iterations)), Metrics()
        with timed(metrics, "traverse"):
            logs = self._traverse(seed)
        metrics |= self._statistics(logs)
        with timed(metrics, "fit"):
            randoms = np.random.default_rng(seed).spawn(2)
            fits = self._fit_advantages, self._fit_strategy
            jobs = [partial(fit, logs, progress, random) for fit, random in zip(fits, randoms, strict=True)]
            # Networks too small to share a step among threads get a thread each.
            one_each = len(logs) > 1 and isinstance(self.advantage, Fitter) and self.advantage.threads == self.strategy.threads == 1
            for part in side_by_side(jobs) if one_each else [job() for job in jobs]:
                metrics |= part
        return metrics

    def _traverse(self, seed: int) -> list[Log]:
        regrets, indices = Inference(self.advantage.network, self._settings.precision), np.arange(self._settings.traversals) * 2 + self._iterations % 2
        shards = zip(self._traversers, self._shards, strict=True)
        return side_by_side([partial(traverser.run, regrets, seed, indices[rows]) for traverser, rows in shards])

    def _statistics(self, logs: Sequence[Log]) -> Metrics:
        traversals, batches = np.concatenate([log.traversals for log in logs]), [each.batches for each in self._traversers]
        self._nodes += traversals["nodes"].sum()
        rows = sum(each.rows for each in batches)
        counts = ("nodes", "endings", "depth_cut_offs", "node_cut_offs")
        return {f"traversal/{name}": int(traversals[name].sum()) for name in counts} | {
            "iteration": int(self._iterations),
            "traversal/requests": rows,
            "traversal/mean_batch": rows / max(1, sum(each.passes for each in batches)),
        }

    def _fit_advantages(self, logs: Sequence[Log], progress: float, random: np.random.Generator) -> Metrics:
        if isinstance(self.advantage, BaselineRegrets):
            return self.advantage.learn(self.game, logs, progress, random)
        reservoir, how = self.advantage.reservoir, self._discount.of_regrets(self._round)
        for log in logs:
            reservoir.add(log, log.regrets, np.flatnonzero(log.nodes["own"] & (log.nodes["count"] > 1)), how, random)
        mode = os.environ.get("MODE", "rms")
        shares = reservoir.weights ** self._settings.advantage.emphasis
        means = reservoir.sums / reservoir.weights[:, None]
        if mode == "rms":
            rms = np.sqrt(shares @ (means**2).sum(1) / shares.sum()) + 1e-12
            scale = lambda m, w: m / rms
        elif mode == "row":
            scale = lambda m, w: m / (np.sqrt((m**2).sum(1, keepdims=True)) + 1e-12)
        elif mode == "pos":
            scale = lambda m, w: np.maximum(m / (np.maximum(m, 0).sum(1, keepdims=True) + 1e-12), -float(os.environ.get("FLOOR", 0.3)))
        elif mode == "sqrt":
            rms = np.sqrt(shares @ ((means**2).sum(1) * reservoir.weights) / shares.sum()) + 1e-12
            scale = lambda m, w: m * w**0.5 / rms
        return {"loss/advantage": self.advantage.fit(self.game, progress, random, scale), "reservoir/advantage": len(reservoir)}

    def _fit_strategy(self, logs: Sequence[Log], progress: float, random: np.random.Generator) -> Metrics:
        reservoir, how = self.strategy.reservoir, self._discount.of_strategies(self._round)
        for log in logs:
            # Those who follow their policy reach a state as often as the average should weigh it.
            offered = ~log.nodes["own"]
            if self._settings.variant == "baseline":
                offered = random.random(len(offered)) < self._settings.baseline.strategy_share
            reservoir.add(log, log.odds, np.flatnonzero(offered & (log.nodes["count"] > 1)), how, random)
        return {"loss/strategy": self.strategy.fit(self.game, progress, random), "reservoir/strategy": len(reservoir)}

    def agent(self) -> NetworkAgent:
        return NetworkAgent("agent", self._true_game, self.strategy.network, None, self._settings.greedy)

    def other_agents(self) -> list[NetworkAgent]:
        network, greedy = self.advantage.network, self._settings.greedy
        return [NetworkAgent("last-policy", self._true_game, network, None, greedy, outputs="regrets")]

    def start_from(self, agent: NetworkAgent) -> None:
        for part in self.advantage, self.strategy:
            part.network.start_from(agent.network, agent.name)

    def state(self) -> Arrays:
        reservoirs = {name: reservoir.state() for name, reservoir in self._reservoirs().items()}
        return {name: array.copy() for name, array in (self._live_state() | flattened(reservoirs)).items()}

    def restore(self, state: Arrays) -> None:
        for name, array in self._live_state().items():
            array[...] = state[name]
        for part, reservoir in self._reservoirs().items():
            reservoir.restore({name: state[f"{part}.{name}"] for name in reservoir.state()})

    def _live_state(self) -> Arrays:
        counts = {"iterations": self._iterations, "nodes": self._nodes}
        return flattened({"cfr": counts, "advantage": self.advantage.optimiser.state(), "strategy": self.strategy.optimiser.state()})

    def _reservoirs(self):
        parts = {"advantage.reservoir": self.advantage, "strategy.reservoir": self.strategy}
        return {name: part.reservoir for name, part in parts.items() if isinstance(part, Fitter)}
