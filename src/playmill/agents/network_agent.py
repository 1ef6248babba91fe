"""An agent that plays a network's policy, many states to a pass."""

import copy
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import torch

from playmill.agents.agent import Agent
from playmill.agents.inference import ROWS_PER_PASS, Inference
from playmill.agents.network import Network, Sizes
from playmill.agents.q_head import QHead
from playmill.agents.sampling import likeliest, matched_regrets, sample, sample_vectors, within
from playmill.engine.contract import Continuous
from playmill.engine.game import Game
from playmill.files import Arrays

Array = np.ndarray
Outputs = Literal["logits", "regrets"]


class NetworkAgent(Agent):
    def __init__(
        self,
        name: str,
        game: Game,
        network: Network,
        q_head: QHead | None,
        greedy: bool,
        seed: int | None = None,
        outputs: Outputs = "logits",
    ) -> None:
        super().__init__(name, game, seed)
        self.network, self.q_head, self._inference = network, q_head, Inference(network)
        self.greedy = greedy
        """Whether `act` takes the likeliest action, and does not sample."""
        self.outputs = outputs
        """Logits become a policy by softmax, and regrets by regret matching."""

    def acting(self, greedy: bool) -> "NetworkAgent":
        other = copy.copy(self)
        other.greedy, other._visited = greedy, (None, None)
        return other

    def contents(self) -> tuple[dict[str, Any], Arrays]:
        from playmill.agents.network_file import contents_of

        return contents_of(self)

    def is_sound(self) -> bool:
        return bool(np.isfinite(self.raw_outputs(self.game.new(0).block)).all())

    def playing(self, game: Game) -> "NetworkAgent":
        game = self._as_sensed(game)
        sizes, same_actions = Sizes.of(game), game.groups or game.actions == self.game.actions
        if replace(sizes, groups=0) != replace(self.network.sizes, groups=0) or not same_actions:
            raise self._cannot_play(game)
        other = copy.copy(self)
        other.game, other.network = game, copy.copy(self.network)
        other.network.sizes, other._inference = sizes, Inference(other.network)
        return other

    def raw_outputs(self, states: Array) -> Array:
        """[states, actions], not yet masked."""
        loops, parts = self.game.loops, []
        for start in range(0, len(states), ROWS_PER_PASS):
            part = states[start : start + ROWS_PER_PASS]
            parts.append(self._inference(loops.observe(part, loops.status(part)[0])))
        return np.concatenate(parts)

    @torch.inference_mode()
    def _action_values(self, state: Array) -> Array | None:
        if self.q_head is None:
            return None
        features = self.game.loops.observe(state, self.game.loops.status(state)[0])
        encoding = self.network.encode(self.network.tensor(features))
        return self.q_head.expected(self.q_head.every(encoding))[0].double().numpy()

    def choose(self, states: Array, returns: Array, streams: Array) -> Array:
        logits, masks = self.raw_outputs(states), self.game.loops.masks(states)
        if isinstance(space := self.game.actions, Continuous):
            if not self.greedy:
                spreads = self.network.log_spreads.detach().numpy()
                sample_vectors(logits.copy(), spreads, streams, logits, np.empty(len(logits), np.float32))
            return within(space.bounds, logits)
        if self.greedy:
            return likeliest(logits, masks)
        if self.outputs == "regrets":
            odds = matched_regrets(logits, masks)
            masks = odds > 0
            np.log(odds, out=logits, where=masks)
        return sample(logits, masks, streams)

    def policies(self, states: Array, returns: Array) -> Array:
        outputs, masks = self.raw_outputs(states), self.game.loops.masks(states)
        if self.outputs == "regrets":
            return matched_regrets(outputs, masks)
        logits = np.where(masks, outputs.astype(float), -np.inf)
        odds = np.exp(logits - logits.max(1, keepdims=True))
        return odds / odds.sum(1, keepdims=True)
