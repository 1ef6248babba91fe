"""The one reward, for demonstrations and live driving alike."""

from playmill.live.guards import History, has_left_the_road, in_corridor
from playmill.live.profile import TICK, Limits, Reward

# Where each penalty starts, and where it is whole.
_SLIP, _SLIDE_M_S, _SPIN_RAD_S = (1.0, 3.0), (2.0, 8.0), (1.5, 3.0)


def _share(value: float, span: tuple[float, float]) -> float:
    return min(max((abs(value) - span[0]) / (span[1] - span[0]), 0.0), 1.0)


def tick_reward(history: History, weights: Reward, limits: Limits) -> float:
    """For the last moment. Only route that is new to the episode pays, and every penalty has a cap."""
    if len(history) < 2:
        return 0.0
    before, now = history[-2:]
    sample, gripping = now.sample, not has_left_the_road(history, limits.brush_s, limits)
    cost = weights.lateral * _share(now.place.offset, (0, weights.lateral_m)) ** 2 + weights.offroad * (
        not gripping
    )
    if not weights.allow_drifts:
        cost += weights.slip * max(_share(sample.slip, _SLIP), _share(sample.velocity[0], _SLIDE_M_S))
        cost += weights.spin * _share(sample.yaw_rate, _SPIN_RAD_S)
    gained = now.furthest - before.furthest if gripping and in_corridor(now.place, limits) else 0
    return weights.progress * gained - cost * min(now.time - before.time, limits.long_tick_s) / TICK
