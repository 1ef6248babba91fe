"""The games of a rollout in which a past self takes a seat."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from playmill.engine.device import Device, DeviceArray
from playmill.learners.ppo.settings import PastSelf
from playmill.learners.shaping import by_pattern


class Partner(NamedTuple):
    games: slice
    seats: DeviceArray
    sharpness: float
    habits: DeviceArray
    """[games, actions]: added to its logits."""

    def to_move(self, players: DeviceArray) -> DeviceArray:
        return players[self.games] == self.seats


def partners_for(
    selves: Sequence[PastSelf], games: int, room: int, actions: tuple[str, ...], device: Device
) -> list[Partner]:
    """Each takes its share of `games` from the first `room` of them, until those run out."""
    partners, start = [], 0
    for each in selves:
        count = min(int(games * each.share), room - start)
        habits = [by_pattern(habit, actions, "ppo.sparring.habits") for habit in each.habits]
        styles = np.array([np.zeros(len(actions) or 1), *habits], np.float32)
        places = np.arange(count)
        seats, spread = device.put(places % 2), device.put(styles[places * len(styles) // max(count, 1)])
        partners.append(Partner(slice(start, start + count), seats, each.sharpness, spread))
        start += count
    return partners
