"""What a learner needs of the world. A `Batch` is one; anything with these members will do."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np

from playmill.engine.device import Device


class Environment(Protocol):
    """Episodes side by side, which restart by themselves. `advance` refills the arrays in place."""

    @property
    def device(self) -> Device:
        """Where its arrays are."""

    @property
    def observations(self) -> np.ndarray:
        """[games, ...], as the player to move sees them."""

    @property
    def extras(self) -> Mapping[str, np.ndarray]:
        """Further observations, by name."""

    @property
    def masks(self) -> np.ndarray:
        """[games, actions]: which are legal."""

    @property
    def players(self) -> np.ndarray:
        """[games]: the seat to move."""

    @property
    def rewards(self) -> np.ndarray:
        """[games, players], from the last step."""

    @property
    def terminated(self) -> np.ndarray: ...

    @property
    def truncated(self) -> np.ndarray: ...

    @property
    def final_observations(self) -> np.ndarray:
        """The last observation of each episode that just ended. Other rows are stale."""

    @property
    def final_extras(self) -> Mapping[str, np.ndarray]: ...

    @property
    def final_players(self) -> np.ndarray:
        """Whose view that is: the seat to move after a truncation, the last mover after a termination."""

    def advance(self, actions: np.ndarray) -> None:
        """One step of every episode. The actions are legal. Where others were applied, they replace them."""


class Resumable(Environment, Protocol):
    def snapshot(self) -> np.ndarray:
        """The episodes in progress, as bytes for `restore`."""

    def restore(self, snapshot: np.ndarray) -> None: ...
