"""Picks legal actions from logits. It reads only the legal ones, and gives each game its own stream."""

import numpy as np

from playmill.engine.cache import Kernel
from playmill.engine.streams import random_unit

Array = np.ndarray


@Kernel
def sample_actions(logits: Array, masks: Array, streams: Array, actions: Array, log_odds: Array) -> None:
    """Fill `actions`, and `log_odds` with their log-probabilities. Even NaN logits give a legal action."""
    for game in range(len(logits)):
        row, legal = logits[game], masks[game]
        highest, total = np.float32(-np.inf), np.float32(0)
        for action in range(len(row)):
            if legal[action]:
                highest = max(highest, row[action])
        for action in range(len(row)):
            if legal[action]:
                total += np.exp(row[action] - highest)
        left, chosen = random_unit(streams[game]) * total, 0
        for action in range(len(row)):
            if legal[action]:
                chosen = action
                left -= np.exp(row[action] - highest)
                if left < 0:
                    break
        actions[game], log_odds[game] = chosen, row[chosen] - highest - np.log(total)


def sample(logits: Array, masks: Array, streams: Array) -> Array:
    actions = np.empty(len(logits), np.int64)
    sample_actions(logits, masks, streams, actions, np.empty(len(logits), np.float32))
    return actions


def likeliest(logits: Array, masks: Array) -> Array:
    return np.where(masks, np.nan_to_num(logits), -np.inf).argmax(1)
