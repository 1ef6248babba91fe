"""A person's match against an agent. What it shows is only ever what that person may know."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from playmill.agents.agent import Agent
from playmill.engine.state import State
from playmill.engine.streams import checked_seed
from playmill.errors import InputError, whole_number

MAX_ROUNDS = 100


@dataclass(frozen=True)
class _Moment:
    """One at which the person is to choose, or a round is over. Its state is never changed."""

    state: State
    seat: int
    moves: tuple[tuple[bool, str], ...]
    """Of this round: whether each was the person's, and its name."""
    earlier: tuple[tuple[float, float], ...]
    """Each finished round's scores, the person's first."""


class Table:
    """Each round is a game of its own. Scores add up; see `next_round` for who starts."""

    def __init__(
        self, opponent: Agent, advisor: Agent, rounds: int = 1, first: bool = True, seed: int | None = None
    ) -> None:
        self._opponent, self._advisor, self.game = opponent, advisor, opponent.game
        if self.game.players != 2:
            raise InputError(f"a table is for two players, and {self.game.name} has {self.game.players}")
        self._rounds, self._seed = whole_number("rounds", rounds, 1, MAX_ROUNDS), checked_seed(seed)
        self._moments = [self._dealt(0 if first else 1, ())]

    def move(self, action: int | str) -> None:
        """The person's, and then any replies."""
        self._moments.append(self._replied(_after(self._moments[-1], action)))

    def undo(self) -> None:
        """Take back the person's last choice, with any replies to it."""
        if len(self._moments) == 1:
            raise InputError("there is no move to take back")
        self._moments.pop()

    def next_round(self) -> None:
        """Where players have scores of their own the leader starts; on a tie, or else, seats change."""
        now = self._moments[-1]
        if not now.state.done or len(now.earlier) + 1 == self._rounds:
            raise InputError("the match is over" if now.state.done else "this round is not over")
        earlier = (*now.earlier, _scores(now))
        lead = sum(own - other for own, other in earlier) * ("scores" in now.state.view(now.seat))
        self._moments.append(self._dealt(int(lead < 0) if lead else 1 - now.seat, earlier))

    def view(self) -> dict[str, Any]:
        now = self._moments[-1]
        return {
            "game": self.game.name,
            "options": self.game.options.plain(),
            "opponent": self._opponent.name,
            "seat": now.seat,
            "view": now.state.view(now.seat),
            "legal": [self.game.action_name(each) for each in now.state.legal_actions()],
            "moves": [{"mine": mine, "name": name} for mine, name in now.moves],
            "rounds": self._rounds,
            "earlier": now.earlier,
            "scores": _scores(now),
            "round_over": now.state.done,
            "match_over": now.state.done and len(now.earlier) + 1 == self._rounds,
            "capped": now.state.capped,
            "can_undo": len(self._moments) > 1,
        }

    def hint(self) -> dict[str, Any]:
        """The advisor's odds of each legal move, likeliest first. A Q head adds the expected margin."""
        state = self._moments[-1].state
        odds, values = self._advisor.policy(state), self._advisor.action_values(state)
        moves = [
            {
                "name": self.game.action_name(action),
                "odds": float(odds[action]),
                "margin": None if values is None else state.returns()[state.player] + float(values[action]),
            }
            for action in sorted(state.legal_actions(), key=lambda each: -odds[each])
        ]
        margin = None if values is None else state.returns()[state.player] + float(odds @ values)
        return {"advisor": self._advisor.name, "moves": moves, "margin": margin}

    def _dealt(self, seat: int, earlier: tuple[tuple[float, float], ...]) -> _Moment:
        seed = np.random.SeedSequence([self._seed, len(earlier)]).generate_state(1)[0]
        state = self.game.new(int(seed) if earlier else self._seed)
        return self._replied(_Moment(state, seat, (), earlier))

    def _replied(self, moment: _Moment) -> _Moment:
        while not moment.state.done and moment.state.player != moment.seat:
            moment = _after(moment, self._opponent.act(moment.state))
        return moment


def _after(moment: _Moment, action: int | str) -> _Moment:
    state, game = moment.state.clone(), moment.state.game
    state.apply(action)
    name = game.action_name(game.action_id(action) if isinstance(action, str) else action)
    return replace(moment, state=state, moves=(*moment.moves, (moment.state.player == moment.seat, name)))


def _scores(moment: _Moment) -> tuple[float, float]:
    by_seat = moment.state.view(moment.seat).get("scores") or moment.state.returns()
    return by_seat[moment.seat], by_seat[1 - moment.seat]
