"""Kuhn, Leduc and liar's dice, and their exploitability, beside OpenSpiel."""

import dataclasses
import itertools
from collections import defaultdict

import numpy as np
import pyspiel
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from toy_games import BAIT, DICE

import playmill
from playmill.agents.network import Network, NetworkSettings, Sizes
from playmill.agents.network_agent import NetworkAgent
from playmill.checks.bench.cfr import open_spiel_table
from playmill.engine.contract import CHANCE, NOBODY

GAMES = [
    ("kuhn", {}, "kuhn_poker", 12),
    ("leduc", {}, "leduc_poker", 936),
    ("liars-dice", {}, "liars_dice", 24_576),
    ("liars-dice", {"dice": 2, "sides": 2}, "liars_dice(numdice=2,dice_sides=2)", 768),
]
SEATS = {pyspiel.PlayerId.CHANCE: CHANCE, pyspiel.PlayerId.TERMINAL: NOBODY}


def both(name, options, their_name):
    return playmill.make(name, **options), pyspiel.load_game(their_name)


def require_same(ours, theirs):
    assert ours.player == SEATS.get(theirs.current_player(), theirs.current_player())
    assert ours.legal_actions() == theirs.legal_actions()
    assert ours.returns() == theirs.returns()
    assert ours.chance_outcomes() == (theirs.chance_outcomes() if theirs.is_chance_node() else [])


@pytest.mark.parametrize(("name", "options", "their_name", "information_states"), GAMES)
def test_the_whole_tree_is_open_spiels(name, options, their_name, information_states):
    game, their_game = both(name, options, their_name)
    open_states, ours_by_theirs = [(game.from_history([]), their_game.new_initial_state())], defaultdict(set)
    while open_states:
        ours, theirs = open_states.pop()
        require_same(ours, theirs)
        if theirs.is_player_node():
            key = game.loops.keys(ours.block, np.array([ours.player]), game.loops.masks(ours.block))[0]
            known = key, ours.observation(ours.player).tobytes()
            ours_by_theirs[theirs.information_state_string()].add(known)
        for action in theirs.legal_actions():
            child = ours.clone()
            child.apply(action, sample_chance=False)
            open_states.append((child, theirs.child(action)))
    assert {len(each) for each in ours_by_theirs.values()} == {1}
    keys, features = zip(*itertools.chain(*ours_by_theirs.values()), strict=True)
    assert len(ours_by_theirs) == len(set(keys)) == len(set(features)) == information_states


@given(st.integers(1, 5), st.integers(2, 6), st.randoms(use_true_random=False))
def test_a_history_rebuilds_open_spiels_state_with_any_dice(dice, sides, chance):
    game, their_game = both(
        "liars-dice", {"dice": dice, "sides": sides}, f"liars_dice(numdice={dice},dice_sides={sides})"
    )
    theirs = their_game.new_initial_state()
    while not theirs.is_terminal():
        theirs.apply_action(chance.choice(theirs.legal_actions()))
        require_same(game.from_history(theirs.history()), theirs)


@pytest.mark.parametrize(("name", "options"), [each[:2] for each in GAMES] + [("liars-dice", {"dice": 5})])
def test_the_contract_holds(name, options):
    assert playmill.check_game(playmill.make(name, **options), episodes=30)["moves"] >= 60


def test_views_name_what_a_player_knows():
    state = playmill.make("leduc").from_history([4, 1, "call", "raise", "call", 5, "raise"])
    rounds = [["call", "raise", "call"], ["raise"]]
    assert state.view(1) == {"card": "Jh", "board": "Kh", "rounds": rounds, "stakes": [7, 3]}
    assert playmill.make("kuhn").from_history([2, 0, 0, 1]).view(0) == {"card": "K", "moves": ["pass", "bet"]}
    state = playmill.make("liars-dice", dice=2).from_history([5, 0, 2, 2, "1-4", "3-3"])
    assert state.view(0) == {"dice": [1, 6], "bids": ["1-4", "3-3"]}


def test_play_goes_on_from_a_history_with_chance_sampled():
    boards = set()
    for seed in range(40):
        state = playmill.make("leduc").from_history([0, 3, "call"], seed=seed)
        state.apply("call")
        boards.add(state.view(state.player)["board"])
    assert boards == {"Jh", "Qs", "Ks", "Kh"}


@pytest.mark.parametrize(
    ("history", "message"),
    [
        ([0, 0], r"history\[1\]: chance outcome 0 cannot come"),
        ([-1], "a chance outcome must be"),
        (["call"], "a chance outcome must be"),
        ([0, 1, 0], r"history\[2\]: 'fold' \(id 0\) is illegal"),
        ([0, 1, 2, 0, 1], r"history\[4\]: the game is over"),
        ("0 1", "a history is a list"),
    ],
)
def test_a_wrong_history_is_refused(history, message):
    with pytest.raises(playmill.InputError, match=message):
        playmill.make("leduc").from_history(history)


def test_an_agent_does_not_move_for_chance():
    with pytest.raises(playmill.InputError, match="chance is to move"):
        playmill.load("random", "kuhn").act(playmill.make("kuhn").from_history([1]))


@pytest.mark.parametrize(
    ("name", "nash_conv", "information_states"),
    [("kuhn", 0.9166667, 12), ("leduc", 4.7472222, 936), ("liars-dice", 1.5614886, 24_576)],
)
def test_the_uniform_policys_exploitability(name, nash_conv, information_states):
    result = playmill.evaluate("random", game=name, games=10)
    assert result.nash_conv == pytest.approx(nash_conv, abs=1e-7)
    assert (result.exploitability, result.information_states) == (result.nash_conv / 2, information_states)


@pytest.mark.parametrize("outputs", ["logits", "regrets"])
@pytest.mark.parametrize(("name", "options", "their_name"), [GAMES[index][:3] for index in (0, 1, 3)])
def test_a_networks_exploitability_is_open_spiels(name, options, their_name, outputs):
    game, their_game = both(name, options, their_name)
    network = Network(Sizes.of(game), NetworkSettings(), torch.Generator().manual_seed(0))
    network.group_logits.weight.data *= 300
    agent = NetworkAgent("agent", game, network, None, False, outputs=outputs)
    theirs = pyspiel.exploitability(their_game, pyspiel.TabularPolicy(open_spiel_table(agent, their_game)))
    assert playmill.exploitability(agent) == pytest.approx(theirs, abs=1e-6)


def kuhn_equilibrium(state):
    """Kuhn's own, in which the first player never opens with a bet."""
    view = state.view(state.player)
    by_card = {(): (0, 0, 0), ("pass",): (1 / 3, 0, 1)}.get(tuple(view["moves"]), (0, 1 / 3, 1))
    bet = by_card["JQK".index(view["card"])]
    return [1 - bet, bet]


def test_an_equilibrium_cannot_be_exploited_with_or_without_a_key():
    game = playmill.make("kuhn")
    for each in game, dataclasses.replace(game, rules=dataclasses.replace(game.rules, key=None)):
        assert playmill.exploitability(kuhn_equilibrium, each) == pytest.approx(0, abs=1e-12)


def test_rewards_on_the_way_count():
    # Uniform play gives seat 0 (1 + 0.5) / 2. It can get 1, and seat 1 can hold it to (1 − 2) / 2.
    assert playmill.exploitability("random", BAIT) == pytest.approx((0.25 + 1.25) / 2)


@pytest.mark.parametrize("answer", [0, "bet", [0.5, 0.6], [1.5, -0.5], [float("nan"), 1], [1], None])
def test_a_function_must_give_probabilities(answer):
    with pytest.raises(playmill.InputError, match="a policy is 2 probabilities"):
        playmill.exploitability(lambda state: answer, "kuhn")


@pytest.mark.parametrize(
    ("game", "cause"),
    [
        (playmill.make("lost-cities"), "luck is not a list"),
        (playmill.make("liars-dice", dice=2), "more than 4,194,304 histories"),
        (playmill.make("liars-dice", dice=5), "more than 4,194,304 histories"),
        (DICE, "two players"),
    ],
    ids=str,
)
def test_a_game_out_of_reach_is_refused_but_still_plays(game, cause):
    with pytest.raises(playmill.InputError, match=cause):
        playmill.exploitability("random", game)
    assert "exploitability" not in playmill.evaluate("random", game=game, games=4)
