"""Playmill's games as Gymnasium environments. Importing this registers them, as `playmill/LostCities-v1`."""

from typing import TYPE_CHECKING, Any

import numpy as np

from playmill import games
from playmill.agents.agent import Agent
from playmill.engine.contract import FEATURES, all_legal
from playmill.engine.game import Game
from playmill.engine.streams import MAX_SEED, checked_seed
from playmill.errors import InputError
from playmill.files import Source
from playmill.interop.seat import Seat
from playmill.interop.spaces import action_space, observation_space

if TYPE_CHECKING:
    import gymnasium
else:
    from playmill.extras import library

    gymnasium = library("gymnasium", "gym")

Array = np.ndarray
_IDS = {"cartpole": "CartPole"}


class VectorEnv(gymnasium.vector.VectorEnv):
    """A game that has ended restarts on the next step, as is Gymnasium's default."""

    metadata = {"autoreset_mode": gymnasium.vector.AutoresetMode.NEXT_STEP, "render_modes": []}

    def __init__(
        self,
        game: Game | Source,
        num_envs: int = 1,
        opponent: Agent | Source | None = None,
        observation: str = FEATURES,
        render_mode: None = None,
        **options: Any,
    ) -> None:
        if render_mode is not None:
            raise TypeError("Playmill's environments have no render_mode")
        self.game = games.with_settings(games.as_game(game), options)
        self._seat, self.num_envs = Seat(self.game, num_envs, opponent, observation), num_envs
        self._ended: Array | None = None
        self.single_observation_space = observation_space(self.game, observation)
        self.single_action_space = action_space(self.game)
        self.observation_space, self.action_space = (
            gymnasium.vector.utils.batch_space(each, num_envs)
            for each in (self.single_observation_space, self.single_action_space)
        )

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Array, dict[str, Any]]:
        if seed is not None or self._ended is None:
            self._seat.seed(checked_seed(None if seed is None else seed & MAX_SEED))
        else:
            self._seat.restart(np.arange(self.num_envs))
        super().reset(seed=seed)
        self._ended = np.zeros(self.num_envs, bool)
        return self._seat.observations(), self._info(self._ended.copy())

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        if self._ended is None:
            raise InputError("call reset before step")
        rewards, terminated, truncated, forfeits = self._seat.step(actions, self._ended)
        self._ended = terminated | truncated
        return self._seat.observations(), rewards, terminated, truncated, self._info(forfeits)

    def action_masks(self) -> Array:
        return self._seat.masks()

    def _info(self, forfeits: Array) -> dict[str, Any]:
        if self.game.rules.legal is all_legal:
            return {}
        info = {"action_mask": self.action_masks().view(np.int8), "illegal_action": forfeits}
        return info | {f"_{key}": np.ones(self.num_envs, bool) for key in info}


class Env(gymnasium.Env):
    def __init__(self, game: Game | Source, **options: Any) -> None:
        self._one = one = VectorEnv(game, 1, **options)
        self.game, self._over = one.game, True
        self.observation_space, self.action_space = one.single_observation_space, one.single_action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        (seen, info), self._over = self._one.reset(seed=seed), False
        return seen[0], _first(info)

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if self._over:
            raise InputError("no episode is in progress: call reset")
        seen, rewards, terminated, truncated, info = self._one.step([action])
        self._over = bool(terminated[0] or truncated[0])
        return seen[0], float(rewards[0]), bool(terminated[0]), bool(truncated[0]), _first(info)

    def action_masks(self) -> Array:
        """As sb3-contrib's MaskablePPO asks for them."""
        return self._one.action_masks()[0]


def _first(info: dict[str, Any]) -> dict[str, Any]:
    return {key: each[0] for key, each in info.items() if not key.startswith("_")}


for _name in games.names():
    gymnasium.register(
        f"playmill/{_IDS.get(_name, _name.title().replace('-', ''))}-v{games.make(_name).version}",
        f"{__name__}:Env",
        vector_entry_point=f"{__name__}:VectorEnv",
        kwargs={"game": _name},
    )
