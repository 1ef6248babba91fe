"""The fused evaluator: whole episodes of many networks, in one compiled call on each thread."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from playmill.engine.cache import Kernel
from playmill.engine.contract import FEATURES, TRIAL, Record
from playmill.engine.device import CPU, Device, DeviceArray
from playmill.engine.game import Game
from playmill.engine.lane_network import Layout, forward, set_lane
from playmill.engine.lanes import LANES, load
from playmill.engine.plain_pack import fused_of
from playmill.engine.primitives import copy_state, own_rows, take_ticket
from playmill.engine.streams import Purpose, derive
from playmill.engine.threads import run_all

Array = np.ndarray
_FREE, _RETIRED = -1, -2
_LANE = np.dtype([("trial", np.int64), ("steps", np.int64)], align=True)
WATCHED_TRIALS, _SAMPLES, STEPS_PER_SAMPLE = 4, 128, 16
_MAX_GPU_WORKERS, _MAX_GPU_MEMORY = 2**16, 2**30


class Desks(NamedTuple):
    """Working memory, with a row for each worker: one on a thread of the CPU, and thousands on a GPU."""

    packs: Array
    lanes: Array
    inputs: Array
    actions: Array
    memory: Array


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
    """Unchecked. A trial's metrics depend on nothing but the trial: not on its lane, thread or device."""

    def __init__(self, game: Game, shape: Sequence[int], threads: int, device: Device = CPU) -> None:
        self.game, self.device, self._threads, self._number = game, device, threads, number_of(game)
        self.fused = fused = fused_of(game)
        self._lanes = LANES if device is CPU and self._number is np.float32 else 1
        self._layout = Layout.of(shape, fused.outputs)
        self._fixed = device.put((game.params, self._layout))
        rules = fused.start, fused.sense, fused.act, fused.running, fused.report
        self._kernel = _kernel(*rules, fused.pack(self._lanes))
        self._samples = device.zeros((WATCHED_TRIALS, _SAMPLES, shape[0]), self._number)
        self._desks: list[Desks] = []

    def inputs_seen(self) -> Array:
        """[samples, inputs], from the first few trials of the last run."""
        samples = self.device.get(self._samples)
        return samples[~np.isnan(samples[..., 0])]

    def run(self, genomes: DeviceArray, trials: Array) -> Array:
        """[*trials.shape, metrics], for genomes of [genomes, parameters], on the host or on the device."""
        return self._run(genomes, trials, 0)[0]

    def trace(self, genomes: DeviceArray, trial: Array, steps: int) -> Array:
        """The pack after each of one trial's first steps. The trial is in lane 0."""
        return self._run(genomes, trial.reshape(()), steps)[1]

    def _run(self, genomes: DeviceArray, trials: Array, traced: int) -> tuple[Array, Array]:
        device, packs = self.device, -(-trials.size // self._lanes)
        if isinstance(genomes, np.ndarray):
            genomes = device.put(np.ascontiguousarray(genomes, self._number))
        room = max(1, _MAX_GPU_MEMORY // (4 * self._layout.rows))
        threads, workers = (
            (1, min(packs, _MAX_GPU_WORKERS, room)) if device.queued else (min(packs, self._threads), 1)
        )
        self._desks = [each for each in self._desks if len(each.packs) == workers]
        self._desks += [self._new_desks(workers) for _ in range(len(self._desks), threads)]
        metrics = device.zeros((trials.size, len(self.fused.metrics)), np.float64)
        trace, ticket = device.zeros((traced,), self.fused.pack(self._lanes)), device.zeros((1,), np.int64)
        self._samples[:] = np.nan
        shared = *self._fixed, genomes, device.put(trials.ravel()), ticket, metrics, self._samples, trace
        run_all([partial(device.run, self._kernel, workers, *shared, each) for each in self._desks[:threads]])
        return device.get(metrics).reshape(*trials.shape, -1), device.get(trace)

    def _new_desks(self, workers: int) -> Desks:
        zeros, lanes, number = self.device.zeros, self._lanes, self._number
        return Desks(
            packs=zeros((workers,), self.fused.pack(lanes)),
            lanes=zeros(
                (workers,), np.dtype([("each", _LANE, (lanes,)), ("like", number, (lanes,))], align=True)
            ),
            inputs=zeros((workers, int(self._layout.shape[0]) * lanes), number),
            actions=zeros((workers, self.game.action_size * lanes), number),
            memory=zeros((self._layout.rows, workers, lanes), number),
        )


@register_jitable
def _watch(lanes: Array, inputs: Array, samples: Array) -> None:
    for index in range(len(lanes)):
        lane = lanes[index]
        if 0 <= lane.trial < WATCHED_TRIALS:
            if lane.steps % STEPS_PER_SAMPLE == 0:
                sample = samples[lane.trial, lane.steps // STEPS_PER_SAMPLE % _SAMPLES]
                for row in range(len(sample)):
                    sample[row] = inputs[row * len(lanes) + index]
            lane.steps += 1


@cache
def _kernel(
    start: Callable, sense: Callable, act: Callable, running: Callable, report: Callable, pack: np.dtype
) -> Kernel:
    """`pack` only keeps apart kernels whose arguments differ in type."""

    def evaluate(
        params: Record,
        layout: Layout,
        genomes: Array,
        trials: Array,
        ticket: Array,
        metrics: Array,
        samples: Array,
        trace: Array,
        desks: Desks,
    ) -> None:
        for worker in own_rows(len(desks.packs)):
            pack, lanes, inputs = desks.packs[worker], desks.lanes[worker].each, desks.inputs[worker]
            actions, like, busy, steps = desks.actions[worker], load(desks.lanes[worker].like), len(lanes), 0
            for index in range(len(lanes)):
                lanes[index].trial = _FREE
            while True:
                for index in range(len(lanes)):
                    lane = lanes[index]
                    while lane.trial != _RETIRED and not running(pack, params, index):
                        if lane.trial != _FREE:
                            report(pack, params, index, metrics[lane.trial])
                        lane.trial, lane.steps = take_ticket(ticket), 0
                        if lane.trial >= len(trials):
                            lane.trial, busy = _RETIRED, busy - 1
                        else:
                            set_lane(layout, desks.memory, worker, index, genomes[trials[lane.trial].genome])
                            start(pack, params, index, trials[lane.trial])
                if not busy:
                    break
                sense(pack, params, inputs)
                _watch(lanes, inputs, samples)
                forward(layout, desks.memory, worker, like, inputs, actions)
                act(pack, params, actions)
                if steps < len(trace):
                    copy_state(trace[steps], pack)
                steps += 1

    return Kernel(evaluate)
