"""An agent that plays a network's policy, many states to a pass."""

import copy
from dataclasses import replace

import numpy as np
import torch

from playmill.agents.agent import Agent
from playmill.agents.network import Network, Sizes
from playmill.agents.q_head import QHead
from playmill.agents.sampling import likeliest, sample
from playmill.engine.game import Game
from playmill.errors import InputError

Array = np.ndarray
# More rows at once are no faster, since the activations then leave the cache.
_ROWS_PER_PASS = 1024


class NetworkAgent(Agent):
    def __init__(
        self,
        name: str,
        game: Game,
        network: Network,
        q_head: QHead | None,
        greedy: bool,
        seed: int | None = None,
    ) -> None:
        super().__init__(name, game, seed)
        self.network, self.q_head = network, q_head
        self.greedy = greedy
        """Whether `act` takes the likeliest action, and does not sample."""

    def acting(self, greedy: bool) -> "NetworkAgent":
        other = copy.copy(self)
        other.greedy = greedy
        return other

    def playing(self, game: Game) -> "NetworkAgent":
        mine, sizes = self.game, Sizes.of(game)
        if game.name != mine.name or replace(sizes, groups=0) != replace(self.network.sizes, groups=0):
            raise InputError(f"{self.name} was trained on {mine}, and cannot play {game}")
        other = copy.copy(self)
        other.game, other.network = game, copy.copy(self.network)
        other.network.sizes = sizes
        return other

    def logits(self, states: Array) -> Array:
        """[states, actions], not yet masked."""
        loops, network = self.game.loops, self.network
        seats, parts = loops.status(states)[0], []
        with torch.inference_mode():
            for start in range(0, len(states), _ROWS_PER_PASS):
                rows = slice(start, start + _ROWS_PER_PASS)
                features = torch.from_numpy(loops.observe(states[rows], seats[rows]))
                parts.append(network.logits(network.encode(features)).numpy())
        return np.concatenate(parts)

    def choose(self, states: Array, returns: Array, streams: Array) -> Array:
        logits, masks = self.logits(states), self.game.loops.masks(states)
        return likeliest(logits, masks) if self.greedy else sample(logits, masks, streams)

    def _probabilities(self, block: Array) -> Array:
        logits = np.where(self.game.loops.masks(block)[0], self.logits(block)[0].astype(float), -np.inf)
        odds = np.exp(logits - logits.max())
        return odds / odds.sum()
