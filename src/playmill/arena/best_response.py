"""What a perfect opponent gains against a policy, exactly."""

import numpy as np

from playmill.agents.agent import Player
from playmill.arena.game_tree import SequenceForm, sequence_form
from playmill.engine.cache import Kernel

Array = np.ndarray


@Kernel
def _gain_of_best_response(form: SequenceForm, policy: Array, seat: int, reach: Array, worth: Array) -> float:
    """`reach` and `worth` are scratch, with a number for each sequence."""
    states, actions = policy.shape
    reach[0] = 1
    for state in range(states):
        for action in range(actions):
            reach[1 + state * actions + action] = reach[form.parents[state]] * policy[state, action]
    worth[:] = 0
    on_policy = 0.0
    for ending in range(len(form.endings)):
        own, payoff = (
            form.endings[ending, seat],
            form.payoffs[ending, seat] * reach[form.endings[ending, 1 - seat]],
        )
        worth[own] += payoff
        on_policy += payoff * reach[own]
    for state in range(states - 1, -1, -1):
        if form.seats[state] == seat:
            best = -np.inf
            for action in range(actions):
                if form.masks[state, action]:
                    best = max(best, worth[1 + state * actions + action])
            worth[form.parents[state]] += best
    return worth[0] - on_policy


def exploitability_of(player: Player) -> dict[str, float]:
    """NashConv is the sum of what each seat gains by leaving the policy. Exploitability is their mean."""
    form = sequence_form(player.game)
    policy = player.policies(form.states, form.returns)
    scratch = np.empty((2, 1 + policy.size))
    # Without the states, whose type is the game's own, one compiled loop serves all games.
    tree = form._replace(states=np.empty(0))
    nash_conv = sum(_gain_of_best_response(tree, policy, seat, *scratch) for seat in range(2))
    return {"exploitability": nash_conv / 2, "nash_conv": nash_conv, "information_states": len(policy)}
