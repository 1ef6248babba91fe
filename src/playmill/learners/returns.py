"""Sums and targets along trajectories. Arrays are [time, games], each from the mover's side.

`carry` links a step to the next: the discount, negated where the mover changes (games of two players are
zero-sum), and 0 where the episode ended.
"""

import numpy as np

from playmill.engine.cache import Kernel
from playmill.engine.primitives import own_rows

Array = np.ndarray


@Kernel
def fill_running_totals(gains: Array, ended: Array, running: Array, out: Array) -> None:
    """Sum `gains` [time, games, kinds] within episodes. `running` carries the sums from call to call."""
    for time in range(len(gains)):
        for game in own_rows(gains.shape[1]):
            for kind in range(gains.shape[2]):
                total = out[time, game, kind] = running[game, kind] + gains[time, game, kind]
                running[game, kind] = 0 if ended[time, game] else total


@Kernel
def fill_advantages(rewards: Array, carry: Array, values: Array, traces: Array, out: Array) -> None:
    """Generalised advantage estimation (Schulman and others, 2016), with a λ for each step.

    `values` has one more row. After a truncation, the reward must include the discounted value of the final
    observation.
    """
    last = len(rewards) - 1
    for time in range(last, -1, -1):
        for game in own_rows(rewards.shape[1]):
            later = traces[time + 1, game] * out[time + 1, game] if time < last else 0
            ahead = carry[time, game] * (values[time + 1, game] + later)
            out[time, game] = rewards[time, game] + ahead - values[time, game]


@Kernel
def fill_distribution_targets(
    rewards: Array, carry: Array, cut: Array, predicted: Array, support: Array, trace: float, out: Array
) -> None:
    """The λ-return as a distribution over `support`, projected as in C51.

    `predicted` is [time, games, atoms], for the actions taken. The last step, and any that is `cut` off from
    the policy's next move, keeps its prediction, which earlier steps then bootstrap from.
    """
    last, atoms = len(rewards) - 1, len(support)
    per_unit = (atoms - 1) / (support[-1] - support[0])
    for time in range(last, -1, -1):
        for game in own_rows(rewards.shape[1]):
            target, unknown = out[time, game], time == last or cut[time, game]
            for atom in range(atoms):
                target[atom] = predicted[time, game, atom] if unknown else 0
            for atom in range(0 if unknown else atoms):
                mass = (1 - trace) * predicted[time + 1, game, atom] + trace * out[time + 1, game, atom]
                place = (rewards[time, game] + carry[time, game] * support[atom] - support[0]) * per_unit
                place = min(place, atoms - 1) if place > 0 else 0.0
                below = min(int(place), atoms - 2)
                target[below] += mass * (below + 1 - place)
                target[below + 1] += mass * (place - below)
