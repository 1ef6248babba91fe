"""Learning speed: the time to solve CartPole, and self-play's rate at Lost Cities."""

import math
import statistics
import time
from collections import Counter
from collections.abc import Iterator

from playmill.checks.bench import cartpole_race
from playmill.checks.bench.measure import BenchSettings, Row, installed, on_one_core, row
from playmill.engine.device import CPU, Device
from playmill.engine.threads import available_cores

PEERS = ("stable_baselines3", "rejax")
_PEER_NAMES = {"stable_baselines3": "Stable-Baselines3", "rejax": "rejax, once compiled"}


def rows(settings: BenchSettings) -> Iterator[Row]:
    name, ours = "CartPole, training to 475, 1 core", _median_time("playmill", settings.seeds)
    peers = [peer for peer in PEERS if settings.peers and installed(peer)]
    for peer in peers:
        theirs = _median_time(peer, settings.seeds)
        yield row(name, "s", ours, theirs if math.isfinite(theirs) else None, _PEER_NAMES[peer])
    if not peers:
        yield row(name, "s", ours)
    for threads in sorted({1, available_cores()}):
        speed, q_share = _self_play(threads, 5 * settings.seconds)
        yield row(f"Lost Cities, self-play PPO, {threads} core{'s' * (threads > 1)}", "decisions/s", speed)
    yield row("Lost Cities, Q head and monitor", "% of time", 100 * q_share)


def gpu_rows(settings: BenchSettings, device: Device) -> Iterator[Row]:
    seconds, large = (
        5 * settings.seconds,
        {"ppo.games": 8 * settings.games, "ppo.minibatch": 16 * settings.games},
    )
    peer = _self_play(available_cores(), seconds)[0]
    for name, own in ("the default sizes", {}), (f"{large['ppo.games']:,} games", large):
        ours = _self_play(1, seconds, device, own)[0]
        yield row(
            f"Lost Cities, self-play PPO, {name}, GPU", "decisions/s", ours, peer, "the CPU, default sizes"
        )


def _median_time(trainer: str, seeds: int) -> float:
    return statistics.median(on_one_core(cartpole_race.times_to_solve, trainer, seeds))


def _self_play(
    threads: int, seconds: float, device: Device = CPU, own: dict | None = None
) -> tuple[float, float]:
    from playmill.runs.layers import configure
    from playmill.runs.process import training_process
    from playmill.runs.trainer import trainer_for

    with training_process():
        trainer = trainer_for(
            configure("lost-cities", None, None, {"seed": 0, "threads": threads, **(own or {})}), device
        )
        trainer.warm_up()
        # A GPU records its graphs in the second iteration.
        for _ in range(2 * device.queued):
            trainer.iterate(0)
        before = trainer.learner.steps
        totals: Counter[str] = Counter()
        start = time.perf_counter()
        while (elapsed := time.perf_counter() - start) < seconds or not totals:
            totals.update(trainer.iterate(0))
    return (trainer.learner.steps - before) / elapsed, totals["time/q"] / elapsed
