"""95% intervals for means over games. The games of one deal share their luck, so a deal is the unit."""

import math

import numpy as np

Array = np.ndarray
_Z = 1.959964


def _variance_of_mean(values: Array, deals: Array) -> float:
    totals = np.bincount(deals, values - values.mean())
    return float(totals @ totals) / len(values) ** 2 * len(totals) / max(1, len(totals) - 1)


def student_quantile(freedom: int) -> float:
    """The 97.5% point of Student's t, by Fisher's series in 1 / `freedom`. It is within 1%."""
    if freedom <= 2:
        return (12.706, 4.303)[freedom - 1]
    return _Z + 2.37227 / freedom + 2.82250 / freedom**2 + 2.55585 / freedom**3


def mean_interval(values: Array, deals: Array) -> list[float] | None:
    """None for a single deal, which shows nothing of the spread."""
    if deals[-1] == 0:
        return None
    reach = student_quantile(int(deals[-1])) * math.sqrt(_variance_of_mean(values, deals))
    return [float(values.mean()) - reach, float(values.mean()) + reach]


def rate_interval(scores: Array, deals: Array) -> list[float]:
    """Wilson's interval, for as many independent games as would vary this much. Scores lie in [0, 1]."""
    rate, variance = float(scores.mean()), _variance_of_mean(scores, deals)
    count = rate * (1 - rate) / variance if variance > 1e-18 else int(deals[-1]) + 1
    pull = _Z**2 / count
    centre = (rate + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
    return [min(rate, max(0.0, centre - reach)), max(rate, min(1.0, centre + reach))]
