"""The generic loops over arrays of states. Each is a closure over one game's rules, and checks nothing."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import register_jitable

from playmill.engine.cache import Kernel
from playmill.engine.contract import CHANCE, NOBODY, Bot, Chance, Observation, Record, Rules, all_legal
from playmill.engine.primitives import clear_state, copy_state, own_rows
from playmill.engine.streams import fold, random_unit

Array = np.ndarray


def with_chance_sampled(rules: Rules) -> tuple[Callable[..., None], Callable[..., None]]:
    """`restart` and `move`, which both leave the state at a seat's decision or at the end."""
    reset, step, player = rules.reset, rules.step, rules.player

    if rules.chance is None:

        @register_jitable
        def settle(state: Record, params: Record, rewards: Array) -> None:
            pass

    else:
        outcomes, odds = rules.chance.outcomes, rules.chance.odds

        @register_jitable
        def settle(state: Record, params: Record, rewards: Array) -> None:
            while player(state, params) == CHANCE:
                left, chosen = random_unit(state), 0
                for outcome in range(outcomes):
                    probability = np.float32(odds(state, params, outcome))
                    if probability > 0 and left >= 0:
                        chosen = outcome
                        left -= probability
                step(state, params, chosen, rewards)

    @register_jitable
    def restart(state: Record, params: Record, rewards: Array) -> None:
        stream = state.stream
        clear_state(state)
        state.stream = stream
        reset(state, params)
        settle(state, params, rewards)

    @register_jitable
    def move(state: Record, params: Record, action: Any, rewards: Array) -> None:
        step(state, params, action, rewards)
        settle(state, params, rewards)

    return restart, move


def key_function(rules: Rules, features: Observation) -> Callable[..., Any]:
    """(state, params, seat, mask, scratch) → a hash of what the mover knows. It may write `scratch`."""
    own_key, write = rules.key, features.write

    if own_key is None:

        @register_jitable
        def key(state: Record, params: Record, seat: int, mask: Array, scratch: Array) -> Any:
            write(state, params, seat, scratch)
            digest = np.uint64(seat)
            for feature in scratch.flat:
                digest = fold(digest, np.float32(feature).view(np.uint32))
            for legal in mask:
                digest = fold(digest, legal)
            return fold(digest, 0)

    else:

        @register_jitable
        def key(state: Record, params: Record, seat: int, mask: Array, scratch: Array) -> Any:
            return fold(own_key(state, params), seat)

    return key


def key_kernel(rules: Rules, features: Observation) -> Kernel:
    key = key_function(rules, features)

    def keys(states: Array, params: Record, seats: Array, masks: Array, scratch: Array, out: Array) -> None:
        for game in range(len(states)):
            out[game] = key(states[game], params, seats[game], masks[game], scratch)

    return Kernel(keys)


def odds_kernel(chance: Chance) -> Kernel:
    odds_of = chance.odds

    def odds(states: Array, params: Record, out: Array) -> None:
        for game in range(len(states)):
            for outcome in range(out.shape[1]):
                out[game, outcome] = odds_of(states[game], params, outcome)

    return Kernel(odds)


def reset_kernel(rules: Rules) -> Kernel:
    restart, _ = with_chance_sampled(rules)

    def reset(states: Array, params: Record, rewards: Array) -> None:
        for game in range(len(states)):
            restart(states[game], params, rewards[game])

    return Kernel(reset)


def step_kernel(rules: Rules) -> Kernel:
    _, move = with_chance_sampled(rules)

    def step(states: Array, params: Record, actions: Array, rewards: Array) -> None:
        for game in range(len(states)):
            move(states[game], params, actions[game], rewards[game])

    return Kernel(step)


def status_kernel(rules: Rules) -> Kernel:
    player, truncated, capped = rules.player, rules.truncated, rules.capped

    def status(states: Array, params: Record, players: Array, cut_short: Array) -> None:
        for game in range(len(states)):
            state = states[game]
            stopped = truncated(state, params)
            players[game] = NOBODY if stopped else player(state, params)
            cut_short[game] = stopped or capped(state, params)

    return Kernel(status)


def endings_kernel(rules: Rules) -> Kernel:
    player, time_is_up = rules.player, rules.truncated

    def endings(states: Array, params: Record, terminated: Array, truncated: Array) -> None:
        for game in range(len(states)):
            terminated[game] = player(states[game], params) == NOBODY
            truncated[game] = time_is_up(states[game], params)

    return Kernel(endings)


def legal_kernel(rules: Rules) -> Kernel:
    mark_legal = rules.legal

    def legal(states: Array, params: Record, masks: Array) -> None:
        for game in range(len(states)):
            mark_legal(states[game], params, masks[game])

    return Kernel(legal)


def observe_kernel(observation: Observation) -> Kernel:
    write = observation.write

    def observe(states: Array, params: Record, seats: Array, wanted: Array, out: Array) -> None:
        for game in own_rows(len(states)):
            if wanted[game]:
                write(states[game], params, seats[game], out[game])

    return Kernel(observe)


def redeal_kernel(rule: Callable[[Record, Record, int], None]) -> Kernel:
    def redeal(states: Array, params: Record, seats: Array) -> None:
        for game in range(len(states)):
            rule(states[game], params, seats[game])

    return Kernel(redeal)


def bot_kernel(bot: Bot) -> Kernel:
    def choose(states: Array, params: Record, streams: Array, actions: Array) -> None:
        for game in range(len(states)):
            actions[game] = bot(states[game], params, streams[game])

    return Kernel(choose)


def playout_kernel(rules: Rules, bot: Bot) -> Kernel:
    """Plays each state to its end with `bot` in every seat, and returns the number of actions."""
    _, move = with_chance_sampled(rules)
    player, truncated = rules.player, rules.truncated

    def playout(states: Array, params: Record, streams: Array, returns: Array) -> int:
        actions = 0
        for game in range(len(states)):
            state, stream, rewards = states[game], streams[game], returns[game]
            while player(state, params) != NOBODY and not truncated(state, params):
                move(state, params, bot(state, params, stream), rewards)
                actions += 1
        return actions

    return Kernel(playout)


def advance_kernel(rules: Rules, observation: Observation, seats: int, choices: int) -> Kernel:
    """A batch's whole step, in one pass so that each state is loaded once."""
    restart, move = with_chance_sampled(rules)
    player, legal, time_is_up, write = rules.player, rules.legal, rules.truncated, observation.write
    masks_change = legal is not all_legal

    def advance(
        actions: Array,
        params: Record,
        states: Array,
        observations: Array,
        masks: Array,
        players: Array,
        rewards: Array,
        terminated: Array,
        truncated: Array,
        final_states: Array,
        final_observations: Array,
        final_players: Array,
    ) -> None:
        for game in own_rows(len(states)):
            state = states[game]
            for seat in range(seats):
                rewards[game, seat] = 0
            move(state, params, actions[game], rewards[game])
            mover, stopped = player(state, params), time_is_up(state, params)
            terminated[game], truncated[game] = mover == NOBODY, stopped
            if mover == NOBODY or stopped:
                final_players[game] = players[game] if mover == NOBODY else mover
                write(state, params, final_players[game], final_observations[game])
                copy_state(final_states[game], state)
                restart(state, params, rewards[game])
                mover = player(state, params)
            players[game] = mover
            if masks_change:
                for action in range(choices):
                    masks[game, action] = False
                legal(state, params, masks[game])
            write(state, params, players[game], observations[game])

    return Kernel(advance)


@Kernel
def first_illegal(actions: Array, masks: Array) -> int:
    """The first game whose action its mask forbids, or −1."""
    for game in range(len(actions)):
        action = np.uint64(actions[game])
        if action >= np.uint64(masks.shape[1]) or not masks[game, action]:
            return game
    return -1
