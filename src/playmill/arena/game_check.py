"""`playmill.check_game`: plays a game at random, and tests all that learners take for granted."""

from collections.abc import Callable
from typing import Any

import numpy as np

from playmill.arena.rehearsal import failing_line, revealing_line
from playmill.engine.contract import FEATURES, TRAINING_ONLY, Continuous
from playmill.engine.faults import GameError, Line, users_code
from playmill.engine.game import Game
from playmill.engine.state import State
from playmill.engine.streams import checked_seed, choice_streams
from playmill.errors import InputError, whole_number
from playmill.files import Source
from playmill.games import as_game, family_of

MAX_MOVES = 100_000
_BOT_TRIALS, _USUAL_MOVES = 2, 2000


def check_game(game: Game | Source, episodes: int | None = None, seed: int = 0) -> dict[str, int]:
    """Raise `GameError` at the first fault, with its line, seed and move. Else count what was checked.

    By default it plays until it has seen 2,000 moves. A game from a file also has its indices checked.
    """
    from playmill.arena.file_check import check_file

    game, seed = as_game(game), checked_seed(seed)
    if not game.compiled:
        raise InputError(f"{game.name} is not compiled: Gymnasium has its own check_env")
    episodes = None if episodes is None else whole_number("episodes", episodes, 1, 1_000_000)
    return (check_file if family_of(game).sources else check_episodes)(game, episodes, seed)


def check_episodes(game: Game, episodes: int | None, seed: int) -> dict[str, int]:
    played = moves = 0
    known_by_key: dict[int, int] = {}
    while played < episodes if episodes else moves < _USUAL_MOVES:
        moves += _Episode(game, seed + played, known_by_key).check()
        played += 1
    return {"episodes": played, "moves": moves}


class _Episode:
    """One game played as a `State`, beside a twin from the same seed and a batch of one."""

    def __init__(self, game: Game, seed: int, known_by_key: dict[int, int]) -> None:
        self._game, self._seed, self._move = game, seed, 0
        self._known_by_key, self._rules = known_by_key, game.rules
        self._random, self._actions = np.random.default_rng(seed), list[Any]()

    def check(self) -> int:
        try:
            return self._play()
        except InputError:
            raise
        except Exception as error:
            # Compiled code tells no line.
            found = failing_line(self._game, self._seed, self._actions, type(error))
            line, words = found or (None, str(error))
            raise self._fault(f"{type(error).__name__}: {words}".rstrip(": "), line) from None

    def _play(self) -> int:
        game, rules = self._game, self._rules
        self._state = state = game.new(self._seed)
        self._require(not state.done, "the game is over before its first move", rules.player)
        self._check_seat()
        self._twin, self._batch = game.new(self._seed), game.batch(1, self._seed)
        while not state.done:
            ends = self._move < MAX_MOVES
            self._require(ends, "the game does not end; it needs a cap or a time limit", rules.player)
            same = _bytes(state) == _bytes(self._twin)
            self._require(same, "the same seed and moves gave another state", rules.reset)
            before = _bytes(state)
            self._check_masks()
            self._require(_bytes(state) == before, "listing the legal actions changed the state", rules.legal)
            self._check_observations()
            self._check_key()
            self._require(_bytes(state) == before, "looking at the state changed it", self._write(FEATURES))
            self._check_bots()
            if rules.redeal:
                self._check_redeal()
            self._check_step()
            self._move += 1
        self._require(np.isfinite(state.returns()).all(), f"the returns are {state.returns()}", rules.step)
        zero_sum = game.players != 2 or np.isclose(state.returns()[0], -state.returns()[1])
        self._require(
            zero_sum, f"the two players' returns, {state.returns()}, do not sum to zero", rules.step
        )
        return self._move

    def _check_seat(self) -> None:
        state = self._state
        seated = state.done or 0 <= state.player < self._game.players
        self._require(seated, f"player {state.player} is not a seat", self._rules.player)

    def _write(self, name: str) -> Callable[..., None]:
        return self._game.observations[name].write

    def _check_masks(self) -> None:
        legal = self._state.legal_actions()
        some = legal or not self._game.action_names
        self._require(some, "no action is legal, but the game is not over", self._rules.legal)
        agree = legal == np.flatnonzero(self._batch.masks[0]).tolist()
        self._require(agree, "the batch's mask is not the state's legal actions")

    def _check_observations(self) -> None:
        game, state = self._game, self._state
        for name in game.observations:
            clean = state.observation(state.player, name)
            self._require(np.isfinite(clean).all(), f"observation {name!r} is not finite", self._write(name))
            # Batches reuse their buffers, and the spare row shows a write past the end.
            used = np.full((2, *clean.shape), 77, clean.dtype)
            game.loops.observe_into[name](
                state.block, game.params, np.array([state.player]), np.ones(1, bool), used
            )
            self._require(
                np.array_equal(used[0], clean),
                f"observation {name!r} leaves elements unwritten",
                self._write(name),
            )
            self._require(
                (used[1] == 77).all(), f"observation {name!r} writes past its end", self._write(name)
            )
        same = np.array_equal(self._batch.observations[0], state.observation(state.player))
        self._require(same, "the batch's observation is not the state's")
        if game.view:
            self._require(isinstance(_view(state, state.player), dict), "the view is not a dict", game.view)

    def _check_key(self) -> None:
        state = self._state
        known = hash((state.observation(state.player).tobytes(), *state.legal_actions()))
        same = self._known_by_key.setdefault(_key(state), known) == known
        self._require(
            same, "two states have one key, but differ in their features or legal actions", self._rules.key
        )

    def _check_bots(self) -> None:
        for name in self._game.bots if self._game.action_names else ():
            legal = set(self._choices(name, self._state)) <= set(self._state.legal_actions())
            self._require(legal, f"bot {name!r} chose an illegal action", self._game.bots[name])

    def _check_redeal(self) -> None:
        game, state = self._game, self._state
        for seat in range(game.players):
            other = state.redeal(seat, int(self._random.integers(2**32)))
            for name in game.observations.keys() - set(TRAINING_ONLY):
                if not np.array_equal(other.observation(seat, name), state.observation(seat, name)):
                    fault = f"observation {name!r} shows player {seat} something hidden: redeal changes it"
                    raise self._fault(fault, revealing_line(name, seat, state, other))
            same = _view(other, seat) == _view(state, seat)
            self._require(same, f"the view shows player {seat} something hidden", game.view)
            if seat == state.player:
                self._require(
                    _key(other) == _key(state),
                    f"the key shows player {seat} something hidden",
                    game.rules.key,
                )
                self._require(
                    other.legal_actions() == state.legal_actions(),
                    "a redeal changed the legal actions",
                    game.rules.redeal,
                )
                for name in game.bots:
                    fair = self._choices(name, other) == self._choices(name, state)
                    self._require(fair, f"bot {name!r} uses something hidden", game.bots[name])

    def _check_step(self) -> None:
        state, action = self._state, self._random_action()
        before, earlier, clone = _bytes(state), state.returns(), state.clone()
        self._actions.append(action)
        clone.apply(action)
        self._require(_bytes(state) == before, "a move in a clone changed the original")
        state.apply(action)
        self._require(
            _bytes(state) == _bytes(clone), "a clone went another way after the same move", self._rules.step
        )
        self._check_seat()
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

    def _require(self, holds: object, fault: str, rule: Callable[..., Any] | None = None) -> None:
        if not holds:
            raise self._fault(fault, Line.of(rule) if rule else None)

    def _fault(self, fault: str, line: Line | None) -> GameError:
        if line and line.is_the_users:
            return line.fault(f"{fault} (seed {self._seed}, move {self._move})")
        return GameError(f"{self._game}, seed {self._seed}, move {self._move}: {fault}")


def _view(state: State, seat: int) -> dict[str, Any]:
    with users_code():
        return state.view(seat)


def _key(state: State) -> int:
    loops = state.game.loops
    return int(loops.keys(state.block, np.array([state.player]), loops.masks(state.block))[0])


def _bytes(state: State) -> bytes:
    return state.block.tobytes()
