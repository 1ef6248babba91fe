"""Watches whether the Q head and the policy prefer the same actions. Both learn from the same games, so a
lasting and costly disagreement means that one of them is broken."""

from typing import NamedTuple

import torch
from pydantic import Field
from torch import Tensor

from playmill.settings import Settings


class MonitorSettings(Settings):
    smoothing: float = Field(0.05, gt=0, le=1)
    """A new reading's weight in the moving averages."""
    threshold: float = Field(0.5, ge=0, le=1)
    """The alarm needs the average agreement to be under this."""
    material_gap: float = Field(0.002, ge=0)
    """It also needs the average value gap to be over this share of the game's range of returns."""
    material_share: float = Field(0.6, ge=0)
    """And over this share of the gap of a policy that picks at random."""
    warm_up: int = Field(100, ge=0)
    """Readings before the alarm may show."""
    patience: int = Field(10, ge=1)
    """Readings in a row for which both must hold."""


class Reading(NamedTuple):
    """Means over the `states` that had a choice, as tensors on the inputs' device. NaN if none had."""

    states: Tensor
    agreement: Tensor
    chance: Tensor
    value_gap: Tensor
    """The best action's expected return, less the policy's."""
    chance_gap: Tensor
    """The same for a policy that picks at random."""


def measure(q_values: Tensor, logits: Tensor, masks: Tensor) -> Reading:
    """Compare expected returns with a policy's logits. All three are [states, actions]."""
    choices = masks.sum(1)
    counted = choices > 1
    sound = ((q_values.isfinite() & (logits < torch.inf)) | ~masks).all(1)
    q_values, logits = (torch.where(masks, each, -torch.inf) for each in (q_values, logits))
    best_q = q_values.amax(1, keepdim=True)
    best, likeliest = q_values == best_q, logits == logits.amax(1, keepdim=True)
    agrees = sound & (best & likeliest).any(1) & ((best | likeliest).sum(1) == 1)
    regrets = torch.where(masks, best_q - q_values, 0)
    by_state = agrees, 1 / choices, (logits.softmax(1) * regrets).sum(1), regrets.sum(1) / choices
    # Plain sums, with no atomics and no selection of rows: repeatable, and no wait for the device.
    states = counted.sum()
    means = (torch.where(counted, each, 0).sum() / states for each in by_state)
    return Reading(states, *means)


class Monitor:
    def __init__(
        self, settings: MonitorSettings, return_range: tuple[float, float], device: str = "cpu"
    ) -> None:
        self._settings = settings
        self._material = settings.material_gap * (return_range[1] - return_range[0])
        self.count = torch.zeros((), dtype=torch.int64, device=device)
        """Readings so far. While it is 0 the averages mean nothing."""
        self.averages = torch.zeros(4, device=device)
        """Of the four means of a `Reading`."""
        self.streak = torch.zeros((), dtype=torch.int64, device=device)

    def state(self) -> dict[str, Tensor]:
        return {"count": self.count, "averages": self.averages, "streak": self.streak}

    def update(self, reading: Reading) -> None:
        settings, has_data = self._settings, reading.states > 0
        # A head that gives NaN is as wrong as can be, but must not spoil the average for good.
        chance_gap = reading.chance_gap.nan_to_num(0, 0)
        gap = torch.where(reading.value_gap.isfinite(), reading.value_gap, chance_gap + 10 * self._material)
        latest = torch.stack([reading.agreement, reading.chance, gap, chance_gap])
        blended = torch.where(self.count == 0, latest, self.averages.lerp(latest, settings.smoothing))
        self.averages.copy_(torch.where(has_data, blended, self.averages))
        self.count += has_data
        agreement, _, gap, chance_gap = self.averages
        material = (gap > self._material) & (gap > settings.material_share * chance_gap)
        wrong = (self.count > settings.warm_up) & (agreement < settings.threshold) & material
        self.streak.copy_((self.streak + has_data) * wrong)

    def metrics(self) -> dict[str, float]:
        """Empty before the first reading."""
        if not self.count:
            return {}
        averages = zip(Reading._fields[1:], self.averages.tolist(), strict=True)
        alarm = float(self.streak >= self._settings.patience)
        return {f"q/{name}": average for name, average in averages} | {"q/alarm": alarm}
