"""`playmill.check_game`: plays a game at random, and tests all that learners take for granted."""

from typing import Any

import numpy as np

from playmill.engine.contract import TRAINING_ONLY, Continuous
from playmill.engine.game import Game
from playmill.engine.state import State
from playmill.engine.streams import checked_seed, choice_streams
from playmill.errors import PlaymillError, whole_number
from playmill.games import as_game

MAX_MOVES = 100_000
_BOT_TRIALS = 2


class GameCheckError(PlaymillError):
    """A game breaks its contract."""


def check_game(game: Game | str, episodes: int = 5, seed: int = 0) -> dict[str, int]:
    """Raise `GameCheckError` at the first fault, with the seed and move. Else count what was checked."""
    game, seed = as_game(game), checked_seed(seed)
    episodes, moves = whole_number("episodes", episodes, 1, 1_000_000), 0
    known_by_key: dict[int, int] = {}
    for episode in range(episodes):
        moves += _Episode(game, seed + episode, known_by_key).check()
    return {"episodes": episodes, "moves": moves}


class _Episode:
    """One game played as a `State`, beside a twin from the same seed and a batch of one."""

    def __init__(self, game: Game, seed: int, known_by_key: dict[int, int]) -> None:
        self._game, self._seed, self._move = game, seed, 0
        self._known_by_key = known_by_key
        self._state, self._twin, self._batch = game.new(seed), game.new(seed), game.batch(1, seed)
        self._random = np.random.default_rng(seed)

    def check(self) -> int:
        state = self._state
        self._require(not state.done, "the game is over before its first move")
        while not state.done:
            self._require(self._move < MAX_MOVES, "the game does not end; it needs a cap or a time limit")
            self._require(0 <= state.player < self._game.players, f"player {state.player} is not a seat")
            self._require(_bytes(state) == _bytes(self._twin), "the same seed and moves gave another state")
            before = _bytes(state)
            self._check_masks()
            self._check_observations()
            self._check_key()
            self._require(_bytes(state) == before, "looking at the state changed it")
            self._check_bots()
            if self._game.rules.redeal:
                self._check_redeal()
            self._check_step()
            self._move += 1
        self._require(np.isfinite(state.returns()).all(), f"the returns are {state.returns()}")
        zero_sum = self._game.players != 2 or np.isclose(state.returns()[0], -state.returns()[1])
        self._require(zero_sum, f"the two players' returns, {state.returns()}, do not sum to zero")
        return self._move

    def _check_masks(self) -> None:
        legal = self._state.legal_actions()
        self._require(legal or not self._game.action_names, "no action is legal, but the game is not over")
        agree = legal == np.flatnonzero(self._batch.masks[0]).tolist()
        self._require(agree, "the batch's mask is not the state's legal actions")

    def _check_observations(self) -> None:
        game, state = self._game, self._state
        for name in game.observations:
            clean = state.observation(state.player, name)
            self._require(np.isfinite(clean).all(), f"observation {name!r} is not finite")
            # Batches reuse their buffers, and the spare row shows a write past the end.
            used = np.full((2, *clean.shape), 77, clean.dtype)
            game.loops.observe_into[name](
                state.block, game.params, np.array([state.player]), np.ones(1, bool), used
            )
            self._require(np.array_equal(used[0], clean), f"observation {name!r} leaves elements unwritten")
            self._require((used[1] == 77).all(), f"observation {name!r} writes past its end")
        same = np.array_equal(self._batch.observations[0], state.observation(state.player))
        self._require(same, "the batch's observation is not the state's")

    def _check_key(self) -> None:
        state = self._state
        known = hash((state.observation(state.player).tobytes(), *state.legal_actions()))
        same = self._known_by_key.setdefault(_key(state), known) == known
        self._require(same, "two states have one key, but differ in their features or legal actions")

    def _check_bots(self) -> None:
        for name in self._game.bots if self._game.action_names else ():
            legal = set(self._choices(name, self._state)) <= set(self._state.legal_actions())
            self._require(legal, f"bot {name!r} chose an illegal action")

    def _check_redeal(self) -> None:
        game, state = self._game, self._state
        for seat in range(game.players):
            other = state.redeal(seat, int(self._random.integers(2**32)))
            for name in game.observations.keys() - set(TRAINING_ONLY):
                same = np.array_equal(other.observation(seat, name), state.observation(seat, name))
                self._require(same, f"observation {name!r} shows player {seat} something hidden")
            self._require(
                other.view(seat) == state.view(seat), f"the view shows player {seat} something hidden"
            )
            if seat == state.player:
                self._require(_key(other) == _key(state), f"the key shows player {seat} something hidden")
                self._require(
                    other.legal_actions() == state.legal_actions(), "a redeal changed the legal actions"
                )
                for name in game.bots:
                    fair = self._choices(name, other) == self._choices(name, state)
                    self._require(fair, f"bot {name!r} uses something hidden")

    def _check_step(self) -> None:
        state, action = self._state, self._random_action()
        before, earlier, clone = _bytes(state), state.returns(), state.clone()
        clone.apply(action)
        self._require(_bytes(state) == before, "a move in a clone changed the original")
        state.apply(action)
        self._require(_bytes(state) == _bytes(clone), "a clone went another way after the same move")
        self._twin.apply(action)
        self._batch.step([action])
        ended = self._batch.terminated[0] or self._batch.truncated[0]
        paid = np.allclose(np.subtract(state.returns(), earlier), self._batch.rewards[0], equal_nan=True)
        self._require(ended == state.done and paid, "the batch's rewards or ending are not the state's")

    def _random_action(self) -> Any:
        space = self._game.actions
        if isinstance(space, Continuous):
            return self._random.uniform(space.low, space.high)
        return self._random.choice(self._state.legal_actions())

    def _choices(self, bot: str, state: State) -> list[object]:
        streams = choice_streams(self._move, np.arange(_BOT_TRIALS))
        return self._game.loops.choose(bot, state.block.repeat(_BOT_TRIALS), streams).tolist()

    def _require(self, holds: object, fault: str) -> None:
        if not holds:
            raise GameCheckError(f"{self._game}, seed {self._seed}, move {self._move}: {fault}")


def _key(state: State) -> int:
    loops = state.game.loops
    return int(loops.keys(state.block, np.array([state.player]), loops.masks(state.block))[0])


def _bytes(state: State) -> bytes:
    return state.block.tobytes()
