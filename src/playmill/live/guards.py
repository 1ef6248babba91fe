"""Why an episode ends. Each guard is a pure function of the episode's recent moments, oldest first."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from playmill.live.packets import Sample
from playmill.live.profile import TICK, Limits
from playmill.live.rig import Reading
from playmill.live.route import Place

# Arrival times jitter, and sums of ticks round.
_SLACK_S = 1e-6
_SEEN_MOVING_M = 2.0


class Moment(NamedTuple):
    time: float
    sample: Sample
    place: Place
    furthest: float
    """The most of the route that the episode has reached."""
    settled: bool = True
    """Whether the grace after a recovery, a pause or a teleport is over."""


History = Sequence[Moment]


def _last(history: History, seconds: float) -> History:
    """The fewest moments that span this long; none if there are not enough."""
    for first in range(len(history) - 1, -1, -1):
        if history[-1].time - history[first].time >= seconds - _SLACK_S:
            return history[first:]
    return ()


def _held(history: History, seconds: float, condition: Callable[[Moment], bool]) -> bool:
    return condition(history[-1]) and bool(span := _last(history, seconds)) and all(map(condition, span))


def _stayed_within(span: History, metres: float) -> bool:
    if not span or not span[0].settled:
        return False
    return all(math.dist(each.sample.position, span[-1].sample.position) < metres for each in span)


def _flew_within(history: History, seconds: float, limits: Limits) -> bool:
    span = _last(history, seconds) or history
    return any(each.sample.suspension <= limits.airborne_suspension for each in span)


def has_left_the_road(history: History, seconds: float, limits: Limits) -> bool:
    """For so long, and not through a jump or its landing."""
    rumbling = _held(history, seconds, lambda each: not on_road(each.sample, limits))
    return rumbling and not _flew_within(history, seconds + limits.landing_s, limits)


def is_upright(sample: Sample, limits: Limits) -> bool:
    roll, pitch = (abs(math.remainder(each, math.tau)) for each in (sample.roll, sample.pitch))
    return roll <= limits.roll and pitch <= limits.pitch


def in_corridor(place: Place, limits: Limits) -> bool:
    return abs(place.offset) <= limits.corridor_m


def on_road(sample: Sample, limits: Limits) -> bool:
    return sample.rumble <= limits.rumble


def is_teleport(before: Sample, now: Sample, limits: Limits) -> bool:
    return math.dist(before.position, now.position) > limits.teleport_m


def flipped(history: History, limits: Limits) -> bool:
    return _held(history, limits.flipped_s, lambda each: not is_upright(each.sample, limits))


def submerged(history: History, limits: Limits) -> bool:
    """A ford has deep water too, but the car keeps the route's height."""

    def sinking(each: Moment) -> bool:
        wet = each.sample.water >= limits.water and each.place.height < -limits.sunk_m
        return wet or each.place.height < -limits.below_m

    return _held(history, limits.submerged_s, sinking)


def impact(history: History, limits: Limits) -> bool:
    if len(history) < 2 or _flew_within(history, limits.landing_s, limits):
        return False
    before, now = history[-2:]
    interval = now.time - before.time
    # Packets can come in bursts, so a short interval does not lower the bar.
    allowed = limits.impact_loss * max(interval / TICK, 1)
    return interval <= limits.long_tick_s and before.sample.speed - now.sample.speed > allowed


def offroad(history: History, limits: Limits) -> bool:
    return has_left_the_road(history, limits.offroad_s, limits)


def offroute(history: History, limits: Limits) -> bool:
    return _held(
        history, limits.offroute_s, lambda each: each.settled and not in_corridor(each.place, limits)
    )


def stuck(history: History, limits: Limits) -> bool:
    span = _last(history, limits.stuck_s)
    pushing = (
        _stayed_within(span, limits.stuck_m)
        and all(each.sample.speed < limits.stuck_speed for each in span)
        # From the start of the span, or a car that has only just set off would count.
        and span[0].sample.throttle >= limits.stuck_throttle
        and sum(each.sample.throttle for each in span) >= limits.stuck_throttle * len(span)
    )
    return pushing or _stayed_within(_last(history, limits.parked_s), limits.parked_m)


def noprogress(history: History, limits: Limits) -> bool:
    span = _last(history, limits.progress_s)
    return bool(span) and span[0].settled and span[-1].furthest - span[0].furthest < limits.progress_m


CRASHES = {
    guard.__name__: guard for guard in (flipped, submerged, impact, offroad, offroute, stuck, noprogress)
}
"""These end the game. Where several hold, the first names the end."""


def crash(history: History, limits: Limits) -> str | None:
    return next((name for name, guard in CRASHES.items() if guard(history, limits)), None)


def interruption(reading: Reading, pictured: Sample | None, limits: Limits) -> str | None:
    """Why the car cannot be driven just now, through no fault of the driver's.

    `pictured` is the car when the picture last changed: a car at rest may well give a still picture.
    """
    heard = reading.heard
    if reading.handed_over:
        return "handed_over"
    if not reading.focused:
        return "focus_lost"
    if reading.time - heard.arrival > limits.telemetry_lost_s:
        return "telemetry_lost"
    if not heard.sample.racing or 0 < limits.frozen_s <= heard.arrival - heard.changed:
        return "paused"
    if reading.frame_changed is None:
        return "frame_lost"
    moved = pictured is not None and math.dist(pictured.position, heard.sample.position) > _SEEN_MOVING_M
    return "frame_lost" if moved and reading.time - reading.frame_changed > limits.frame_lost_s else None
