"""One game in progress, with every call checked."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import numpy as np

from playmill.engine.actions import checked_actions
from playmill.engine.contract import CHANCE, FEATURES, NOBODY
from playmill.engine.streams import checked_seed
from playmill.errors import InputError, whole_number

if TYPE_CHECKING:
    from playmill.engine.game import Game


def _plain(value: object) -> Any:
    if not isinstance(value, np.generic | np.ndarray):
        raise InputError(f"a view holds numbers, text, lists and dicts, and not {value!r:.60}")
    return value.tolist()


class _Fields(dict[str, Any]):
    """A record's fields, by key or as attributes. NumPy's own are slow, and hide one named `size`."""

    def __init__(self, record: np.void) -> None:
        self.__dict__ = self
        for name in record.dtype.names or ():
            field = record[name]
            self[name] = np.asarray(field).view(np.recarray)[()] if field.dtype.names else field


class State:
    def __init__(self, game: Game, block: np.ndarray, returns: np.ndarray) -> None:
        self.game = game
        self.block = block
        """The state's record, as an array of one: what compiled code takes."""
        self._returns = returns.astype(np.float64).reshape(game.players)
        self._read_status()

    def _read_status(self) -> None:
        players, cut_short = self.game.loops.status(self.block)
        self._player, self._capped = int(players[0]), bool(cut_short[0])

    @property
    def player(self) -> int:
        """The seat to move; −1 once the game is done; −2 where a history stops before a chance move."""
        return self._player

    @property
    def done(self) -> bool:
        return self._player == NOBODY

    @property
    def capped(self) -> bool:
        """Whether a cap on turns or a time limit was met."""
        return self._capped

    def legal_actions(self) -> list[int]:
        if self.player == CHANCE:
            return [outcome for outcome, _ in self.chance_outcomes()]
        return [] if self.done else self.game.loops.masks(self.block)[0].nonzero()[0].tolist()

    def chance_outcomes(self) -> list[tuple[int, float]]:
        """Each outcome that can come, with its probability. Empty unless chance is to move."""
        odds = self.game.loops.odds(self.block)[0].tolist() if self.player == CHANCE else []
        return [(outcome, each) for outcome, each in enumerate(odds) if each > 0]

    def apply(self, action: Any, *, sample_chance: bool | None = None) -> None:
        """Make a move: an action's id or name, or a vector where actions are continuous.

        The chance moves that follow a seat's move are sampled, and those that follow an outcome are not.
        """
        if self.done:
            raise InputError("the game is over: no action is legal")
        loops, by_chance = self.game.loops, self.player == CHANCE
        if by_chance:
            actions = np.array([self._outcome(action)])
        else:
            action = self.game.action_id(action) if isinstance(action, str) else action
            actions = checked_actions(self.game, [action], loops.masks(self.block))
        sampled = not by_chance if sample_chance is None else bool(sample_chance)
        self._returns += loops.step(self.block, actions, sampled)[0]
        self._read_status()

    def _outcome(self, given: Any) -> int:
        possible = self.legal_actions()
        if (outcome := whole_number("a chance outcome", given, 0, possible[-1])) not in possible:
            raise InputError(f"chance outcome {outcome} cannot come now; these can: {possible}")
        return outcome

    def returns(self) -> list[float]:
        """Each seat's rewards so far, summed."""
        return self._returns.tolist()

    def clone(self) -> State:
        """An independent copy, with the same future for the same moves."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), block=self.block.take([0]), _returns=self._returns.copy())
        return other

    def __deepcopy__(self, memo: object = None) -> State:
        return self.clone()

    __copy__ = __deepcopy__

    def redeal(self, player: int, seed: int | None = None) -> State:
        """A copy in which all that `player` cannot see is dealt anew."""
        other = self.clone()
        other.game.loops.redeal(other.block, np.array([self._seat(player)]), checked_seed(seed))
        return other

    def observation(self, player: int, name: str = FEATURES) -> np.ndarray:
        return self.game.loops.observe(self.block, np.array([self._seat(player)]), name)[0]

    def view(self, player: int) -> dict[str, Any]:
        """What `player` knows, ready for JSON."""
        if self.game.view is None:
            return {FEATURES: self.observation(player).tolist()}
        params = _Fields(params) if isinstance(params := self.game.params, np.void) else params
        view = self.game.view(_Fields(self.block[0]), params, self._seat(player))
        return json.loads(json.dumps(view, default=_plain))

    def _seat(self, player: int) -> int:
        return whole_number("player", player, 0, self.game.players - 1)

    def __repr__(self) -> str:
        progress = f"returns {self.returns()}" if self.done else f"player {self.player} to move"
        return f"<State of {self.game}: {progress}>"
