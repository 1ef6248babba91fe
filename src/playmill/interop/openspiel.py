"""Agents of the poker games and liar's dice, as OpenSpiel's policies."""

from typing import Any

from playmill.agents.agent import Agent
from playmill.agents.loading import load
from playmill.engine.game import Game
from playmill.errors import InputError
from playmill.extras import library
from playmill.files import Source

pyspiel, _policies = library("pyspiel", "bench"), library("open_spiel.python.policy", "bench")
_NAMES = {"kuhn": "kuhn_poker", "leduc": "leduc_poker", "liars-dice": "liars_dice"}
_PARAMETERS = {"dice": "numdice", "sides": "dice_sides"}


class Policy(_policies.Policy):  # type: ignore[name-defined]
    """Its `game` is OpenSpiel's, with the agent's options."""

    def __init__(self, agent: Agent | Source, game: Game | str | None = None) -> None:
        self.agent = agent if isinstance(agent, Agent) else load(agent, game)
        own = self.agent.game
        if own.name not in _NAMES:
            raise InputError(f"OpenSpiel shares {', '.join(_NAMES)} with Playmill, and not {own.name}")
        parameters = {_PARAMETERS[key]: each for key, each in own.options}
        super().__init__(pyspiel.load_game(_NAMES[own.name], parameters), list(range(own.players)))

    def action_probabilities(self, state: Any, player_id: int | None = None) -> dict[int, float]:
        odds = self.agent.policy(self.agent.game.from_history(state.history(), seed=0))
        return {action: float(odds[action]) for action in state.legal_actions()}
