"""One generation: breed, drive, learn from the ranks, and now and then test the best."""

import numpy as np

from playmill.agents.agent import Agent
from playmill.agents.dense_agent import DenseAgent
from playmill.engine.contract import FEATURES
from playmill.engine.device import CPU, Device
from playmill.engine.game import Game
from playmill.engine.plain_pack import fused_of
from playmill.engine.population import trials_of
from playmill.errors import InputError
from playmill.files import Arrays, as_arrays
from playmill.learners.cluster import Cluster
from playmill.learners.evolve.fitness import Fitness
from playmill.learners.evolve.genes import Genes
from playmill.learners.evolve.genetic import Genetic
from playmill.learners.evolve.settings import EvolveSettings
from playmill.learners.evolve.sharded import evaluator_for
from playmill.learners.evolve.strategy import Strategy
from playmill.learners.evolve.winners import Winners
from playmill.learners.learner import (
    Live,
    Metrics,
    copied,
    flattened,
    overwrite,
    require_bytes,
    seed_for,
    timed,
)

Array = np.ndarray
_NOISE, _GENERATION, _TEST, _ORDER = range(4)


class Evolution:
    def __init__(
        self,
        game: Game,
        practice: Game,
        settings: EvolveSettings,
        seed: int,
        threads: int,
        device: Device = CPU,
        cluster: Cluster | None = None,
    ) -> None:
        """It trains and tests on `practice`, and its agents play `game`."""
        self._game, self._settings, self._seed, self._fused = game, settings, seed, fused_of(practice)
        self._shape = (game.observations[FEATURES].shape[0], *settings.hidden, len(self._fused.outputs))
        genes = Genes(self._shape, settings.frozen, seed_for(seed, _NOISE, 0), device, threads)
        trials = min(settings.tracks, len(self._fused.scenarios)) * settings.tries
        each = 4 * genes.count + 24 * trials * len(self._fused.metrics)
        require_bytes(settings.population * each, "evolve.population and the network")
        self._method: Strategy | Genetic = (Strategy if settings.method == "es" else Genetic)(genes, settings)
        self._device, self._fitness = device, Fitness(self._fused, settings.rewards)
        self._evaluator = evaluator_for(practice, self._shape, threads, device, cluster)
        self._genomes = device.zeros((settings.population, genes.count), np.float32)
        # Tests are a few long episodes, which the CPU drives sooner, to the same bits.
        tester = evaluator_for(practice, self._shape, threads, CPU, cluster)
        self._winners = Winners(
            tester, self._fitness, genes.new(), settings.test_tries, seed_for(seed, _TEST, 0)
        )
        self._generations, self._steps, self._test_steps = (np.zeros((), np.int64) for _ in range(3))
        self._untested = np.zeros((0, genes.count), np.float32)
        # A user's network in its own precision, and its file.
        self._origin, self._source = np.zeros(genes.count), b""

    @property
    def steps(self) -> int:
        return int(self._steps)

    @property
    def iterations(self) -> int:
        return int(self._generations)

    def iterate(self, progress: float) -> Metrics:
        settings, genomes, metrics = self._settings, self._genomes, Metrics()
        seed = seed_for(self._seed, _GENERATION, self.iterations)
        random = np.random.default_rng(seed)
        with timed(metrics, "breed"):
            self._method.breed(genomes, progress, random)
        with timed(metrics, "play"):
            table = self._evaluator.run(genomes, self._trials(seed, random))
        with timed(metrics, "select"):
            fitness = self._fitness.of(lambda: self._device.get(genomes), table)
            self._method.learn(genomes, fitness, self._evaluator.inputs_seen(), random)
        self._steps += int(table[..., -1].sum())
        self._untested = self._challengers(table, fitness)
        self._generations += 1
        names, returns = self._fused.metrics, table[..., 0].mean((1, 2))
        metrics["generation"], metrics["episode/length"] = self.iterations, float(table[..., -1].mean())
        metrics[f"population/mean_{names[0]}"] = float(returns.mean())
        metrics[f"population/best_{names[0]}"] = float(returns.max())
        due = self._test_steps <= settings.test_share * self._steps
        return metrics | (self.test() if due else self._winners.records())

    def test(self) -> Metrics:
        """Test the last generation's best, unless that is done. A run must end with this."""
        metrics = Metrics()
        if len(self._untested):
            with timed(metrics, "test"):
                spent, self._untested = self._winners.challenge(self._untested), self._untested[:0]
            self._steps += spent
            self._test_steps += spent
        return metrics | self._winners.records()

    def _trials(self, seed: int, random: np.random.Generator) -> Array:
        settings = self._settings
        luck = (seed, False) if settings.vary_starts else (self._seed, True)
        trials = trials_of(settings.population, self._scenarios(), settings.tries, *luck)
        if settings.stint and not self._fitness.needs_whole_episodes:
            trials["place"], trials["limit"] = random.random(trials.shape[1:]), settings.stint
        return trials

    def _scenarios(self) -> Array:
        """Each comes once before any comes again."""
        count = len(self._fused.scenarios)
        at_once = min(self._settings.tracks, count)
        round, place = divmod(self.iterations, count // at_once)
        order = np.random.default_rng(seed_for(self._seed, _ORDER, round)).permutation(count)
        return order[place * at_once :][:at_once]

    def _challengers(self, table: Array, fitness: Array) -> Array:
        """The method's favourites, or the fittest and the best at each record; at first, the user's too."""
        merits = np.nan_to_num(self._fitness.merits(table)[..., self._winners.columns[1:]]).mean((1, 2))
        best = dict.fromkeys([fitness.argmax(), *(each.argmax() for each in merits.T if each.any())])
        given = [self._origin] if self._origin.any() and not self.iterations else []
        own = self._method.favourites() or self._device.get(self._genomes[np.array(list(best))])
        return np.array([*given, *own], np.float32)

    def agent(self) -> DenseAgent:
        return self._winner(0)

    def other_agents(self) -> list[DenseAgent]:
        return [self._winner(place) for place in self._winners.holders() if place]

    def _winner(self, place: int) -> DenseAgent:
        genome = self._winners.genomes[place]
        # What has not changed, such as a frozen layer, gets back the digits that float32 dropped.
        genome = np.where(genome == self._origin.astype(np.float32), self._origin, genome)
        return DenseAgent(self._winners.names[place], self._game, self._shape, genome, self._source)

    def start_from(self, agent: Agent) -> None:
        assert isinstance(agent, DenseAgent)
        if agent.shape != self._shape or agent.game.senses != self._game.senses:
            raise InputError(f"evolve.hidden, and the sensors and controls, must be those of {agent.name}")
        self._origin[:], self._source, self._winners.genomes[:] = agent.genome, agent.source, agent.genome
        self._method.start_from(agent.genome)

    def state(self) -> Arrays:
        return copied(self._live_state()) | as_arrays({"source": self._source})

    def restore(self, state: Arrays) -> None:
        overwrite(self._live_state(), state)
        self._source = state["source"].tobytes()

    def _live_state(self) -> Live:
        counts = {"generations": self._generations, "steps": self._steps, "test_steps": self._test_steps}
        parts = {"evolve": {**counts, "origin": self._origin}, "method": self._method.state()}
        return flattened(parts | {"winners": self._winners.state()})
