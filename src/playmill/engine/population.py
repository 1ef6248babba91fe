"""The fused evaluator: whole episodes of many networks, in one compiled call on each thread."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from numba.extending import register_jitable

from playmill.engine.cache import Kernel
from playmill.engine.contract import FEATURES, TRIAL, Continuous, Record
from playmill.engine.game import Game
from playmill.engine.lane_network import LaneNetwork, forward, new_network, set_lane
from playmill.engine.plain_pack import fused_of
from playmill.engine.primitives import take_ticket
from playmill.engine.streams import Purpose, derive
from playmill.engine.threads import run_all

Array = np.ndarray
_FREE, _RETIRED = -1, -2
_LANE = np.dtype([("trial", np.int64), ("steps", np.int64)])
_WATCHED_TRIALS, _SAMPLES, _STEPS_PER_SAMPLE = 4, 128, 16


def network_for(game: Game, shape: Sequence[int], lanes: int) -> LaneNetwork:
    actions = len(game.actions.low if isinstance(game.actions, Continuous) else game.action_names)
    return new_network(shape, fused_of(game).outputs, actions, lanes, number_of(game))


def number_of(game: Game) -> type:
    """What its networks compute in."""
    return np.float64 if game.observations[FEATURES].dtype == np.float64 else np.float32


def trials_of(genomes: int, scenarios: Sequence[int] | Array, repeats: int, seed: int, exact: bool) -> Array:
    """[genomes, scenarios, repeats]. All genomes get the same luck. With `exact`, repeat 0 has stream 0."""
    trials = np.zeros((genomes, len(scenarios), repeats), TRIAL)
    trials["genome"], trials["scenario"] = np.arange(genomes)[:, None, None], np.array(scenarios)[:, None]
    trials["stream"][..., int(exact) :] = derive(seed, np.arange(int(exact), repeats), Purpose.GAME)
    trials["limit"] = np.iinfo(np.int32).max
    return trials


class Evaluator:
    """Unchecked. A trial's metrics depend on nothing but the trial: not on its lane, nor on the threads."""

    def __init__(self, game: Game, shape: Sequence[int], threads: int) -> None:
        self.game, self._shape, self._threads = game, shape, threads
        self.fused = fused = fused_of(game)
        self._kernel = _kernel(
            fused.start, fused.sense, fused.act, fused.running, fused.report, number_of(game)
        )
        self._desks: list[tuple[Any, LaneNetwork]] = []
        self._samples = np.empty((_WATCHED_TRIALS, _SAMPLES, shape[0]))

    def inputs_seen(self) -> Array:
        """[samples, inputs], from the first few trials of the last run."""
        return self._samples[~np.isnan(self._samples[..., 0])]

    def run(self, genomes: Array, trials: Array) -> Array:
        """[*trials.shape, metrics], for genomes of [genomes, parameters]."""
        fused, ticket = self.fused, np.zeros(1, np.int64)
        threads = min(self._threads, -(-trials.size // fused.lanes))
        while len(self._desks) < threads:
            self._desks.append((fused.new_pack(), network_for(self.game, self._shape, fused.lanes)))
        metrics = np.empty((trials.size, len(fused.metrics)))
        genomes = np.ascontiguousarray(genomes, number_of(self.game))
        job = partial(self._kernel, self.game.params, genomes, trials.ravel(), ticket, metrics, self._samples)
        self._samples[:] = np.nan
        run_all([partial(job, *desk, np.full(fused.lanes, _FREE, _LANE)) for desk in self._desks[:threads]])
        return metrics.reshape(*trials.shape, -1)


@register_jitable
def _watch(lanes: Array, inputs: Array, samples: Array) -> None:
    for index, lane in enumerate(lanes):
        if 0 <= lane.trial < _WATCHED_TRIALS:
            if lane.steps % _STEPS_PER_SAMPLE == 0:
                sample = samples[lane.trial, lane.steps // _STEPS_PER_SAMPLE % _SAMPLES]
                for row in range(len(sample)):
                    sample[row] = inputs[row * len(lanes) + index]
            lane.steps += 1


@cache
def _kernel(
    start: Callable, sense: Callable, act: Callable, running: Callable, report: Callable, number: type
) -> Kernel:
    """`number` only keeps apart kernels whose arguments differ in type."""

    def evaluate(
        params: Record,
        genomes: Array,
        trials: Array,
        ticket: Array,
        metrics: Array,
        samples: Array,
        pack: Any,
        network: LaneNetwork,
        lanes: Array,
    ) -> None:
        busy = len(lanes)
        while True:
            for index, lane in enumerate(lanes):
                while lane.trial != _RETIRED and not running(pack, params, index):
                    if lane.trial != _FREE:
                        report(pack, params, index, metrics[lane.trial])
                    lane.trial, lane.steps = take_ticket(ticket), 0
                    if lane.trial >= len(trials):
                        lane.trial, busy = _RETIRED, busy - 1
                    else:
                        set_lane(network, index, genomes[trials[lane.trial].genome])
                        start(pack, params, index, trials[lane.trial])
            if not busy:
                return
            sense(pack, params, network.units)
            _watch(lanes, network.units, samples)
            forward(network)
            act(pack, params, network.actions)

    return Kernel(evaluate)
