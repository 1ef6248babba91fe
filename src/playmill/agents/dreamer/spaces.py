"""What a world model sees and does, whatever kind of game it comes from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from playmill.engine.contract import TRAINING_ONLY, Continuous
from playmill.engine.game import Game
from playmill.errors import InputError, unknown

Array = np.ndarray


@dataclass(frozen=True)
class Spaces:
    images: Mapping[str, tuple[int, ...]]
    """Bytes of [height, width, channels]."""
    vectors: Mapping[str, tuple[int, ...]]
    actions: int
    """How many ids there are, or how many numbers from −1 to 1 make an action."""
    discrete: bool

    @property
    def names(self) -> list[str]:
        return [*self.images, *self.vectors]

    @classmethod
    def of(cls, game: Game, names: Sequence[str] | None) -> Spaces:
        """Without `names`, all that a player may see."""
        if game.players != 1:
            raise InputError(f"dreamer is for games of one player, and {game.name} has {game.players}")
        offered = {name: each for name, each in game.observations.items() if name not in TRAINING_ONLY}
        for name in set(names or ()) - offered.keys():
            raise unknown("observation", name, offered)
        shapes = {name: each.shape for name, each in offered.items() if names is None or name in names}
        images = {
            name: each for name, each in shapes.items() if len(each) == 3 and offered[name].dtype == np.uint8
        }
        vectors = {name: each for name, each in shapes.items() if name not in images}
        return cls(images, vectors, Controls.of(game).size, bool(game.action_names))


@dataclass(frozen=True)
class Controls:
    """Between a game's actions and a model's, which are one-hot, or run from −1 to 1."""

    size: int
    bounds: Array | None = None
    """[2, the game's numbers], where actions are continuous."""
    driven: tuple[int, ...] = ()
    """Which of them the model drives. The others are 0."""

    @classmethod
    def of(cls, game: Game) -> Controls:
        if not isinstance(game.actions, Continuous):
            return cls(game.action_size)
        driven = game.fused.outputs if game.fused else tuple(range(game.action_size))
        return cls(len(driven), game.actions.bounds, driven)

    def for_game(self, actions: Array) -> Array:
        if self.bounds is None:
            return actions.argmax(1)
        low, high = self.bounds[:, self.driven]
        whole = np.zeros((len(actions), self.bounds.shape[1]), np.float32)
        whole[:, self.driven] = np.minimum(low + (actions + 1) / 2 * (high - low), high)
        return whole

    def for_model(self, actions: Array) -> Array:
        if self.bounds is None:
            return np.eye(self.size, dtype=np.float32)[actions]
        low, high = self.bounds[:, self.driven]
        return (2 * (actions[:, self.driven] - low) / (high - low) - 1).clip(-1, 1)
