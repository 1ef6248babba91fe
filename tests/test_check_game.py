import dataclasses

import pytest
import toy_games
from numba.extending import register_jitable

import playmill
from playmill.engine.contract import FEATURES, HIDDEN, Observation
from playmill.engine.faults import GameError

CITIES = playmill.make("lost-cities")


@pytest.mark.parametrize(
    "game", ["lost-cities", "cartpole", toy_games.DICE, toy_games.SLIDER, toy_games.BAIT]
)
def test_sound_games_pass(game):
    assert playmill.check_game(game, episodes=2)["moves"] >= 2


@register_jitable
def no_actions(state, params, mask):
    pass


@register_jitable
def half_written(state, params, seat, out):
    out[0] = 1


@register_jitable
def counts_outside_the_state(state, params, action, rewards):
    params.unused += 1
    state.value = params.unused


@register_jitable
def peeks(state, params, stream):
    return int(state.value)


@register_jitable
def flips(state, params, seat):
    state.value = 1 - state.value


@register_jitable
def one_key(state, params):
    return 0


def with_rules(game, **rules):
    return dataclasses.replace(game, rules=dataclasses.replace(game.rules, **rules))


@pytest.mark.parametrize(
    ("game", "fault"),
    [
        (with_rules(toy_games.BAIT, legal=no_actions), "no action is legal"),
        (with_rules(toy_games.BAIT, step=counts_outside_the_state), "a clone went another way"),
        (
            dataclasses.replace(toy_games.BAIT, observations={FEATURES: Observation(half_written, (2,))}),
            "unwritten",
        ),
        (
            dataclasses.replace(with_rules(toy_games.BAIT, redeal=flips), bots={"cheat": peeks}),
            "'cheat' uses",
        ),
        (with_rules(playmill.make("leduc"), key=one_key), "two states have one key"),
        (dataclasses.replace(toy_games.ENDLESS, players=2), "do not sum to zero"),
        (
            dataclasses.replace(CITIES, observations={FEATURES: CITIES.observations[HIDDEN]}),
            "something hidden",
        ),
    ],
)
def test_each_fault_is_named(game, fault):
    with pytest.raises(GameError, match=fault):
        playmill.check_game(game)
