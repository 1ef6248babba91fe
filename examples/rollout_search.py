"""A Lost Cities player that tries each move in many rollouts, on the game's unchecked rules.

Run it to play a match against `planner`: python examples/rollout_search.py [GAMES]
"""

import sys
import time

import numpy as np

import playmill
from playmill.engine.state import State
from playmill.kit import NOBODY, STREAM, Record, copy_state, loop, random_below

GAME = playmill.make("lost-cities")
player, step, redeal = GAME.rules.player, GAME.rules.step, GAME.rules.redeal
bot = GAME.bots["planner"]


@loop
def roll_out(
    root: Record, params: Record, actions: np.ndarray, state: Record, stream: Record, totals: np.ndarray
) -> int:
    """`totals` is [deals, actions, seats]. Gives the number of moves made."""
    moves = 0
    for deal in range(len(totals)):
        luck = random_below(stream, 2**31)
        for place, action in enumerate(actions):
            # Every action meets the same deal of the cards that the mover cannot see.
            copy_state(state, root)
            state.stream = luck
            redeal(state, params, player(root, params))
            step(state, params, action, totals[deal, place])
            while player(state, params) != NOBODY:
                step(state, params, bot(state, params, stream), totals[deal, place])
                moves += 1
    return moves


class Search:
    def __init__(self, deals: int = 200) -> None:
        self.deals, self.moves, self._stream = deals, 0, np.zeros(1, STREAM)[0]

    def __call__(self, state: State) -> int:
        actions = np.array(state.legal_actions())
        totals = np.zeros((self.deals, len(actions), GAME.players), np.float32)
        self.moves += roll_out(
            state.block[0], GAME.params, actions, state.clone().block[0], self._stream, totals
        )
        return int(actions[totals[..., state.player].sum(0).argmax()])


if __name__ == "__main__":
    Search()(GAME.new())  # compiles
    search, start = Search(), time.perf_counter()
    result = playmill.evaluate(search, "planner", int(sys.argv[1]) if sys.argv[1:] else 100, game=GAME)
    print(
        f"wins {result.win_rate:.0%}, at {search.moves / (time.perf_counter() - start):,.0f} moves a second"
    )
