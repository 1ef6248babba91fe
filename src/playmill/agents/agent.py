"""What every agent offers, and the agents that need no network."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from playmill.agents.sampling import sample
from playmill.engine.actions import checked_actions
from playmill.engine.contract import CHANCE
from playmill.engine.game import Game
from playmill.engine.state import State
from playmill.engine.streams import checked_seed, choice_streams
from playmill.errors import InputError, unknown
from playmill.files import Arrays
from playmill.games import varied

Array = np.ndarray
_BOT_TRIALS = 4096


class Player(ABC):
    """Anything that can sit at a match."""

    name: str
    game: Game

    def memories(self, seed: int, indices: Array) -> Array:
        """A record for each new game, which `choose` changes. For most players it is only a random stream."""
        return choice_streams(seed, indices)

    @abstractmethod
    def choose(self, states: Array, returns: Array, memories: Array, /) -> Array:
        """A legal action for each unfinished state, given its rewards so far."""

    @abstractmethod
    def policies(self, states: Array, returns: Array) -> Array:
        """[states, actions]: a probability for each action id."""


class Agent(Player):
    def __init__(self, name: str, game: Game, seed: int | None) -> None:
        self.name, self.game = name, game
        self._memory = self.memories(checked_seed(seed), np.arange(1))
        self._visited: tuple[Game | None, Any] = None, None
        """The last other game whose state it was given, and itself in that game."""

    def act(self, state: State) -> Any:
        """The action id to play, or a vector where actions are continuous."""
        action = self._for(state).choose(state.block, np.array([state.returns()]), self._memory)[0]
        return action if action.ndim else int(action)

    def policy(self, state: State) -> Array:
        """A probability for each action id."""
        if not self.game.action_names:
            raise InputError(f"{self.game.name} has continuous actions, and so no probability for each")
        return self._for(state).policies(state.block, np.array([state.returns()]))[0]

    def action_values(self, state: State) -> Array | None:
        """For each action id, the rewards that the mover can still expect after it. None without a Q head."""
        return self._for(state)._action_values(state.block)

    def _action_values(self, state: Array) -> Array | None:
        return None

    def reset(self) -> None:
        """Forget the episode so far. Only an agent with a world model remembers any."""

    def acting(self, greedy: bool) -> "Agent":
        """This agent, taking its likeliest action or sampling. A bot has only its own way."""
        return self

    def identity(self) -> dict[str, Any]:
        return {
            "game": self.game.name,
            "game_version": self.game.version,
            "options": self.game.options.plain(),
        }

    def files(self) -> Mapping[str, bytes]:
        return self.game.files

    def contents(self) -> tuple[dict[str, Any], Arrays]:
        raise InputError(f"{self.name} is a bot, and has no weights")

    def is_sound(self) -> bool:
        return True

    @abstractmethod
    def playing(self, game: Game) -> "Agent":
        """This agent in `game`, which may have other options. It refuses a game that it cannot play."""

    def _for(self, state: State) -> "Agent":
        if not isinstance(state, State):
            raise InputError(f"an agent needs a state from game.new(), not {type(state).__name__}")
        if state.done:
            raise InputError("the game is over: there is nothing to choose")
        if state.player == CHANCE:
            raise InputError("chance is to move: apply one of state.chance_outcomes() first")
        if state.game is not self.game and state.game is not self._visited[0]:
            self._visited = state.game, self.playing(state.game)
        return self if state.game is self.game else self._visited[1]

    def _as_sensed(self, game: Game) -> Game:
        """`game`, with this agent's own senses."""
        if game.name != self.game.name:
            raise self._cannot_play(game)
        return game if game.senses == self.game.senses else varied(game, self.game.senses)

    def _cannot_play(self, game: Game) -> InputError:
        return InputError(f"{self.name} was trained on {self.game}, and cannot play {game}")

    def __repr__(self) -> str:
        return f"<Agent {self.name} for {self.game}>"


def bot_names(game: Game) -> list[str]:
    """Weakest first. Every game with discrete actions has `random`."""
    return list(dict.fromkeys(["random"] * bool(game.action_names) + list(game.bots)))


class Bot(Agent):
    """One of a game's compiled players."""

    def __init__(self, name: str, game: Game, seed: int | None = None) -> None:
        if name not in bot_names(game):
            raise unknown(f"{game.name} bot", name, bot_names(game))
        super().__init__(name, game, seed)

    def playing(self, game: Game) -> "Bot":
        other = Bot(self.name, game)
        other._memory = self._memory
        return other

    def choose(self, states: Array, returns: Array, streams: Array) -> Array:
        if self.name in self.game.bots:
            return self.game.loops.choose(self.name, states, streams)
        masks = self.game.loops.masks(states)
        return sample(np.zeros(masks.shape, np.float32), masks, streams)

    def policies(self, states: Array, returns: Array) -> Array:
        possible = self.game.loops.masks(states)
        for row in range(len(states) if self.name in self.game.bots else 0):
            # A bot is uniform over the actions that it may take, so enough trials give its exact policy.
            streams = choice_streams(0, np.arange(_BOT_TRIALS))
            possible[row] = False
            possible[row, self.choose(states[row : row + 1].repeat(_BOT_TRIALS), returns, streams)] = True
        return possible / possible.sum(1, keepdims=True)


class FunctionPlayer(Player):
    """A user's function of a state. It gets a copy, so it may search in it."""

    def __init__(self, function: Callable[[State], Any], game: Game) -> None:
        self.name, self.game = getattr(function, "__name__", type(function).__name__), game
        self._function = function

    def choose(self, states: Array, returns: Array, streams: Array) -> Array:
        """The function gives an action's id or name."""
        return self._ask(states, returns, self._action, self.game.loops.blank_actions(len(states)))

    def policies(self, states: Array, returns: Array) -> Array:
        """The function gives a probability for each action id."""
        return self._ask(states, returns, _policy, np.zeros((len(states), len(self.game.action_names))))

    def _ask(self, states: Array, returns: Array, read: Callable[[Any, Array], Any], out: Array) -> Array:
        for row, mask in enumerate(self.game.loops.masks(states)):
            answer = self._function(State(self.game, states.take([row]), returns[row]))
            try:
                out[row] = read(answer, mask)
            except InputError as error:
                raise InputError(f"{self.name} returned {answer!r:.200}: {error}") from None
        return out

    def _action(self, answer: Any, mask: Array) -> Any:
        action = self.game.action_id(answer) if isinstance(answer, str) else answer
        return checked_actions(self.game, [action], mask[None])[0]


def _policy(answer: Any, mask: Array) -> Array:
    with suppress(ValueError, TypeError):
        odds = np.asarray(answer, float)
        fits = odds.shape == mask.shape and odds.min() >= 0 and not odds[~mask].any()
        if fits and abs(odds.sum() - 1) < 1e-4:
            return odds / odds.sum()
    raise InputError(f"a policy is {len(mask)} probabilities that sum to 1, with 0 for each illegal action")
