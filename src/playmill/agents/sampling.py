"""Picks actions from a network's outputs. It reads only legal ones, and gives each game its own stream."""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from playmill.engine.cache import Kernel
from playmill.engine.elementary import HALF, ONE, exp, f, log, small_turn
from playmill.engine.lanes import sqrt
from playmill.engine.primitives import own_rows
from playmill.engine.streams import random_unit
from playmill.engine.vectors import rotated

Array = np.ndarray


@Kernel
def sample_actions(logits: Array, masks: Array, streams: Array, actions: Array, log_odds: Array) -> None:
    """Fill `actions`, and `log_odds` with their log-probabilities. Even NaN logits give a legal action."""
    for game in own_rows(len(logits)):
        row, legal = logits[game], masks[game]
        highest, total = np.float32(-np.inf), np.float32(0)
        for action in range(len(row)):
            if legal[action]:
                highest = max(highest, row[action])
        for action in range(len(row)):
            if legal[action]:
                total += exp(row[action] - highest)
        left, chosen = random_unit(streams[game]) * total, 0
        for action in range(len(row)):
            if legal[action]:
                chosen = action
                left -= exp(row[action] - highest)
                if left < 0:
                    break
        actions[game], log_odds[game] = chosen, row[chosen] - highest - log(total)


def sample(logits: Array, masks: Array, streams: Array) -> Array:
    actions = np.empty(len(logits), np.int64)
    sample_actions(logits, masks, streams, actions, np.empty(len(logits), np.float32))
    return actions


@Kernel
def sample_vectors(means: Array, log_spreads: Array, streams: Array, vectors: Array, log_odds: Array) -> None:
    """Normal draws (Box and Muller, 1958), and their log-densities up to a constant."""
    for game in own_rows(len(means)):
        log_odds[game] = 0
        for part in range(len(log_spreads)):
            radius = sqrt(f(-2) * log(ONE - random_unit(streams[game])))
            turn = small_turn(f(math.pi / 4) * random_unit(streams[game]))
            turn = rotated(turn, turn)
            noise = radius * rotated(turn, turn).x
            vectors[game, part] = means[game, part] + exp(log_spreads[part]) * noise
            log_odds[game] -= HALF * noise * noise + log_spreads[part]


def within(bounds: Any, vectors: Any, xp: Any = np) -> Any:
    """Actions, from vectors in which −1 and 1 stand for the bounds."""
    return bounds[0] + (bounds[1] - bounds[0]) / 2 * (xp.nan_to_num(vectors).clip(-1, 1) + 1)


@register_jitable
def list_legal(mask: Array, actions: Array) -> int:
    """Put the legal ids first in `actions`, which is as long as `mask`, and count them."""
    count = 0
    for action in range(len(mask)):
        # No branch: it would be mispredicted at every legal action.
        actions[np.uint64(count)] = action
        count += mask[action]
    return count


@register_jitable
def match_regrets(regrets: Array, actions: Array, odds: Array) -> None:
    """Odds for `actions`, in proportion to their positive regrets (Hart and Mas-Colell, 2000).

    If none is positive the highest gets all, as in Deep CFR (Brown and others, 2019).
    """
    total, best = 0.0, 0
    for place in range(len(actions)):
        regret = regrets[np.uint64(actions[place])]
        odds[place] = regret if regret > 0 else 0
        total += odds[place]
    if 0 < total < np.inf:
        for place in range(len(actions)):
            odds[place] /= total
        return
    for place in range(len(actions)):
        odds[place] = 0
        if regrets[actions[place]] > regrets[actions[best]]:
            best = place
    odds[best] = 1


@Kernel
def _fill_matched(regrets: Array, masks: Array, actions: Array, odds: Array, out: Array) -> None:
    for game in range(len(regrets)):
        count = list_legal(masks[game], actions)
        match_regrets(regrets[game], actions[:count], odds)
        for place in range(count):
            out[game, actions[place]] = odds[place]


def matched_regrets(regrets: Array, masks: Array) -> Array:
    """[states, actions]: the policy of `match_regrets`."""
    out, choices = np.zeros(masks.shape), masks.shape[1]
    _fill_matched(regrets, masks, np.empty(choices, np.int32), np.empty(choices), out)
    return out


def likeliest(logits: Array, masks: Array) -> Array:
    return np.where(masks, np.nan_to_num(logits), -np.inf).argmax(1)
