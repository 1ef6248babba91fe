"""One iteration of Deep CFR: traverse with the current regrets, then fit both networks."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch

from playmill.agents.agent import Agent
from playmill.agents.network import Network, Sizes
from playmill.agents.network_agent import NetworkAgent
from playmill.engine.device import CPU, Device
from playmill.engine.game import Game
from playmill.errors import InputError
from playmill.files import Arrays
from playmill.learners.cfr.baseline import BaselineRegrets
from playmill.learners.cfr.fitting import Fitter, RegretFitter, StrategyFitter
from playmill.learners.cfr.log import COUNTS, Log
from playmill.learners.cfr.settings import CFRSettings
from playmill.learners.cfr.shards import Shards
from playmill.learners.cfr.traverser import Batches
from playmill.learners.cluster import Cluster
from playmill.learners.learner import (
    Live,
    Metrics,
    copied,
    flattened,
    on_host,
    overwrite,
    seed_for,
    side_by_side,
    timed,
)

_WEIGHTS, _ITERATION = range(2)
# Far above a new network's other outputs, so that play starts out nearly uniform.
_FIRST_REGRET = 0.1
# More would make the batches small, and wait for the interpreter.
_GPU_THREADS = 4


class DeepCFR:
    def __init__(
        self,
        game: Game,
        settings: CFRSettings,
        seed: int,
        threads: int,
        device: Device = CPU,
        cluster: Cluster | None = None,
    ) -> None:
        if not game.action_names:
            raise InputError(f"Deep CFR needs discrete actions, and those of {game.name} are continuous")
        if game.players != 2:
            raise InputError(f"Deep CFR needs two players, and {game.name} has {game.players}")
        settings.require_room(game)
        self.game, self._true_game, self._settings, self._seed = game, game, settings, seed
        self._iterations, self._nodes = np.zeros((), np.int64), np.zeros((), np.int64)
        sizes, generator = Sizes.of(game), torch.Generator().manual_seed(seed_for(seed, _WEIGHTS, 0))
        no_critic = settings.network.model_copy(update={"critic": 0})
        self.strategy = StrategyFitter(
            game, Network(sizes, no_critic, generator).to(device.name), settings, threads
        )
        self.advantage: RegretFitter | BaselineRegrets
        if settings.variant == "baseline":
            network = Network(sizes, settings.network, generator).to(device.name)
            self.advantage = BaselineRegrets(game, network, settings, threads, generator)
            threads = threads if device.queued else self.advantage.threads
        else:
            self.advantage = RegretFitter(
                game, Network(sizes, no_critic, generator).to(device.name), settings, threads
            )
        for name, weights in self.advantage.network.state_dict().items():
            if name.endswith("logits.bias"):
                weights.fill_(_FIRST_REGRET)
        # While one thread waits for a GPU's answer, another traverses.
        threads = min(max(threads, 2), _GPU_THREADS) if device.queued else threads
        self._shards = Shards(game, settings, threads, cluster)

    @property
    def steps(self) -> int:
        return int(self._nodes)

    @property
    def iterations(self) -> int:
        return int(self._iterations)

    def adjust(self, game: Game) -> None:
        """Go on with `game`, which differs only in `adjustable` options."""
        self.game = game

    def iterate(self, progress: float) -> Metrics:
        # The seats take turns to traverse, so two iterations make one round of CFR.
        rounds_done, seat = divmod(int(self._iterations), 2)
        seed, metrics = seed_for(self._seed, _ITERATION, int(self._iterations)), Metrics()
        with timed(metrics, "traverse"):
            logs, batches = self._shards.traverse(self.game, self.advantage.network, seed, seat)
        with timed(metrics, "fit"):
            parts = self.advantage, self.strategy
            jobs = [
                partial(part.learn, self.game, logs, rounds_done + 1, progress, random)
                for part, random in zip(parts, np.random.default_rng(seed).spawn(2), strict=True)
            ]
            # Networks too small to share a step among threads get a thread each.
            one_each = len(logs) > 1 and self.advantage.threads == self.strategy.threads == 1
            for learnt in side_by_side(jobs) if one_each else [job() for job in jobs]:
                metrics |= learnt
        self._iterations += 1
        self._nodes += sum(len(log.nodes) for log in logs)
        return metrics | self._statistics(logs, batches)

    def _statistics(self, logs: Sequence[Log], batches: Sequence[Batches]) -> Metrics:
        counts = {
            f"traversal/{name}": sum(int(log.traversals[name].sum()) for log in logs) for name in COUNTS
        }
        requests, passes = sum(each.rows for each in batches), sum(each.passes for each in batches)
        return {
            "iteration": int(self._iterations),
            **counts,
            "traversal/requests": requests,
            "traversal/mean_batch": requests / max(1, passes),
        }

    def agent(self) -> NetworkAgent:
        return NetworkAgent(
            "agent", self._true_game, on_host(self.strategy.network), None, self._settings.greedy
        )

    def other_agents(self) -> list[NetworkAgent]:
        network, greedy = on_host(self.advantage.network), self._settings.greedy
        return [NetworkAgent("last-policy", self._true_game, network, None, greedy, outputs="regrets")]

    def start_from(self, agent: Agent) -> None:
        assert isinstance(agent, NetworkAgent)
        for part in self.advantage, self.strategy:
            part.network.start_from(agent.network, agent.name)

    def state(self) -> Arrays:
        reservoirs = flattened({name: fitter.reservoir.state() for name, fitter in self._fitters().items()})
        return copied(self._live_state() | reservoirs)

    def restore(self, state: Arrays) -> None:
        overwrite(self._live_state(), state)
        for part, fitter in self._fitters().items():
            fitter.reservoir.restore({name: state[f"{part}.{name}"] for name in fitter.reservoir.state()})

    def _live_state(self) -> Live:
        return flattened(
            {
                "cfr": {"iterations": self._iterations, "nodes": self._nodes},
                "advantage": self.advantage.optimiser.state(),
                "strategy": self.strategy.optimiser.state(),
            }
        )

    def _fitters(self) -> dict[str, Fitter]:
        parts = self.advantage, self.strategy
        return {f"{part.name}.reservoir": part for part in parts if isinstance(part, Fitter)}
