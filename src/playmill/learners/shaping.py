"""The reward that a policy is trained on. Evaluation always uses the game's own."""

from collections.abc import Mapping
from fnmatch import fnmatchcase

import numpy as np
from pydantic import Field

from playmill.engine.device import CPU, Device
from playmill.errors import InputError
from playmill.settings import Settings

Array = np.ndarray


class RewardSettings(Settings):
    scale: float = Field(1.0, gt=0)
    """Multiplies the game's rewards."""
    win_bonus: float = Field(0.0, ge=0)
    """At the end, add this × tanh(return / `win_margin`)."""
    win_margin: float = Field(1.0, gt=0)
    """The return that counts as a clear win."""
    action_costs: dict[str, float] = {}
    """Charges for actions, by a pattern of their names, such as `draw ?`."""


def by_pattern(amounts: Mapping[str, float], action_names: tuple[str, ...], setting: str) -> Array:
    """For each action, the sum of the amounts whose patterns match its name."""
    sums = np.zeros(len(action_names), np.float32)
    for pattern, amount in amounts.items():
        matches = [fnmatchcase(name.lower(), pattern.lower()) for name in action_names]
        if not any(matches):
            raise InputError(f"{setting}: no action's name matches {pattern!r}")
        sums[matches] += amount
    return sums


class Shaping:
    def __init__(self, settings: RewardSettings, action_names: tuple[str, ...], device: Device = CPU) -> None:
        costs = by_pattern(settings.action_costs, action_names, "reward.action_costs")
        self._settings, self._costs, self._tanh = settings, device.put(costs), device.xp.tanh

    def of_moves(self, rewards: Array, actions: Array) -> Array:
        return self._settings.scale * rewards - (self._costs[actions] if len(self._costs) else 0)

    def of_endings(self, returns: Array) -> Array:
        return self._settings.win_bonus * self._tanh(returns / self._settings.win_margin)
