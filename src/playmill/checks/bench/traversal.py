"""Traversal speed at Lost Cities: interleaved beside recursive, with the same network."""

import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch

from playmill.agents.inference import Inference, Precision
from playmill.agents.network import Network, NetworkSettings, Sizes
from playmill.checks.bench.measure import BenchSettings, Row, row
from playmill.engine.contract import FEATURES
from playmill.engine.device import CPU, Device
from playmill.engine.game import Game
from playmill.games import make
from playmill.learners.cfr.log import Plan, Sampling
from playmill.learners.cfr.recursive import RecursiveTraverser
from playmill.learners.cfr.traverser import Batches, Regrets, Traverser
from playmill.runs.process import training_process

PEERS = ()
# With our 480 features and 106 actions, this has 2% more weights than 297-512-512-512-22.
_NETWORK = NetworkSettings(width=464, layers=3, critic=0)
# Recursion is slow, so it gets only the first traversals, up to about this many nodes.
_RECURSIVE_NODES = 5000


class Timing(NamedTuple):
    nodes: int
    seconds: float
    batches: Batches

    def per_node(self) -> dict[str, float]:
        forward = self.batches.seconds
        parts = {"total": self.seconds, "forward": forward, "scheduler": self.seconds - forward}
        return {name: 1e6 * seconds / self.nodes for name, seconds in parts.items()}


def rows(settings: BenchSettings, device: Device = CPU) -> Iterator[Row]:
    game = make("lost-cities")
    plan = Plan(int(Sampling[settings.sampling.upper()]), 0.6, settings.depth, settings.nodes)
    sizes = Sizes(1, game.observations[FEATURES].shape[0], 0, 0, len(game.action_names), 0)
    network = Network(sizes, _NETWORK, torch.Generator().manual_seed(0)).to(device.name)
    precisions: list[Precision] = [Inference(network, settings.precision).precision, "float32"]
    indices, traverser = np.arange(settings.traversals), Traverser(game, plan, settings.width)
    with training_process():
        ours = {
            each: _interleaved(traverser, Inference(network, each), indices, settings)
            for each in dict.fromkeys(precisions)
        }
        first = ours[precisions[0]]
        few = indices[: max(2, _RECURSIVE_NODES * len(indices) // first.nodes)]
        theirs = _recursive(game, plan, Inference(network), few)
    for precision, timing in ours.items():
        speed, peer = (each.nodes / each.seconds for each in (timing, theirs))
        yield row(
            f"Lost Cities traversal, {precision}, 1 core{' and a GPU' * device.queued}",
            "nodes/s",
            speed,
            peer,
            "recursive",
        )
    for name, cost in first.per_node().items():
        yield row(f"Traversal, {name} time", "µs/node", cost, theirs.per_node()[name], "recursive")
    batches, weights = first.batches, sum(each.numel() for each in network.parameters())
    yield row(f"Traversal, total time of {first.nodes:,} nodes", "s", first.seconds)
    yield row("Traversal, forward passes", "GFLOP/s", 2e-9 * weights * batches.rows / batches.seconds)
    yield row("Traversal, mean batch (recursive: 1)", "states", batches.rows / batches.passes)
    yield row("Traversal, largest batch (recursive: 1)", "states", batches.largest)
    yield row(
        "Traversal, parity with recursive", "(1 = equal)", int(have_parity(game, plan, settings.width, few))
    )


def _interleaved(
    traverser: Traverser, regrets: Regrets, indices: np.ndarray, settings: BenchSettings
) -> Timing:
    """The median run. The first, which compiles and finds the log's size, is left out."""
    traverser.run(regrets, 0, indices)
    timings: list[Timing] = []
    while sum(each.seconds for each in timings) < settings.seconds:
        start = time.perf_counter()
        nodes = len(traverser.run(regrets, 0, indices).nodes)
        timings.append(Timing(nodes, time.perf_counter() - start, traverser.batches))
    return sorted(timings, key=lambda each: each.seconds)[len(timings) // 2]


def _recursive(game: Game, plan: Plan, regrets: Regrets, indices: np.ndarray) -> Timing:
    RecursiveTraverser(game, plan._replace(max_nodes=2), regrets).run(0, indices[:1])
    traverser, start = RecursiveTraverser(game, plan, regrets), time.perf_counter()
    nodes = len(traverser.run(0, indices)[1])
    return Timing(nodes, time.perf_counter() - start, traverser.batches)


def exact_regrets(game: Game) -> Regrets:
    """An arbitrary policy in whole numbers, whose sums do not depend on the batch as a network's do."""
    shape = game.observations[FEATURES].shape[0], len(game.action_names)
    weights = np.random.default_rng(0).integers(-5, 7, shape).astype(np.float64)
    return lambda features: (np.rint(8 * features) @ weights).astype(np.float32)


def have_parity(game: Game, plan: Plan, width: int, indices: np.ndarray) -> bool:
    log = Traverser(game, plan, width).run(exact_regrets(game), 0, indices)
    traversals, samples = RecursiveTraverser(game, plan, exact_regrets(game)).run(0, indices)
    return np.array_equal(traversals, log.traversals) and samples == list(log.samples())
