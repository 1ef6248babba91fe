"""Playmill's games as PettingZoo's AEC environments."""

from typing import TYPE_CHECKING, Any

import numpy as np

from playmill import games
from playmill.engine.game import Game
from playmill.engine.streams import MAX_SEED
from playmill.files import Source
from playmill.interop.spaces import action_space, observation_space, spaces

if TYPE_CHECKING:
    import pettingzoo
else:
    from playmill.extras import library

    pettingzoo = library("pettingzoo", "gym")


def env(game: Game | Source, **options: Any) -> Any:
    """With the wrapper that PettingZoo's own games have, which refuses calls out of order."""
    from pettingzoo.utils.wrappers import OrderEnforcingWrapper

    return OrderEnforcingWrapper(Env(game, **options))


class Env(pettingzoo.AECEnv):
    """An illegal action raises `InputError`, and changes nothing."""

    def __init__(self, game: Game | Source, **options: Any) -> None:
        super().__init__()
        self.game = game = games.with_settings(games.as_game(game), options)
        self.metadata = {
            "name": f"{game.name}_v{game.version}",
            "render_modes": [],
            "is_parallelizable": False,
        }
        self.render_mode, self._random = None, np.random.default_rng()
        self.possible_agents = [f"player_{seat}" for seat in range(game.players)]
        self.action_spaces = {agent: action_space(game) for agent in self.possible_agents}
        self.observation_spaces = {agent: self._seen_space() for agent in self.possible_agents}

    def _seen_space(self) -> Any:
        if not self.game.action_names:
            return observation_space(self.game)
        mask = spaces.Box(0, 1, (self.game.action_size,), np.int8)
        return spaces.Dict(observation=observation_space(self.game), action_mask=mask)

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> None:
        if seed is not None:
            self._random = np.random.default_rng(seed)
        self.position = self.game.new(int(self._random.integers(MAX_SEED)))
        """The game's `State`."""
        self.agents = self.possible_agents.copy()
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self._report(np.zeros(self.game.players))

    def observe(self, agent: str) -> Any:
        seat = self.possible_agents.index(agent)
        features, mask = self.position.observation(seat), np.zeros(len(self.game.action_names), np.int8)
        if seat == self.position.player:
            mask[self.position.legal_actions()] = 1
        return {"observation": features, "action_mask": mask} if len(mask) else features

    def step(self, action: Any) -> None:
        if self.position.done:
            self._was_dead_step(action)
            return
        before = self.position.returns()
        self.position.apply(action)
        self._cumulative_rewards[self.agent_selection] = 0.0
        self._report(before)

    def _report(self, before: Any) -> None:
        state, agents = self.position, self.agents
        self.rewards = dict(zip(agents, np.subtract(state.returns(), before).tolist(), strict=True))
        self.terminations, self.truncations = (
            dict.fromkeys(agents, bool(each[0])) for each in self.game.loops.endings(state.block)
        )
        self.infos: dict[str, dict[str, Any]] = {agent: {} for agent in agents}
        self.agent_selection = agents[max(state.player, 0)]
        self._accumulate_rewards()

    def render(self) -> None:
        """It has no render modes."""

    def close(self) -> None:
        """It holds nothing open."""
