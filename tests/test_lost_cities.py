import json
import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st
from slow_lost_cities import SlowRound

import playmill
from playmill.engine.streams import choice_streams

OPTIONS = st.fixed_dictionaries(
    {
        "colours": st.integers(2, 6),
        "ranks": st.integers(1, 12),
        "wagers": st.integers(0, 4),
        "hand_size": st.integers(1, 12),
        "cost": st.integers(0, 30),
        "bonus": st.integers(0, 50),
        "bonus_cards": st.integers(1, 8),
        "max_turns": st.sampled_from([1, 7, 200]),
        "rounds": st.integers(1, 3),
    }
)
LARGEST = {"colours": 6, "ranks": 12, "wagers": 4}


def make(options):
    size = {"colours": 5, "ranks": 9, "wagers": 3, "hand_size": 8} | options
    assume(size["colours"] * (size["ranks"] + size["wagers"]) > 2 * size["hand_size"])
    return playmill.make("lost-cities", **options)


def assert_same_view(state, slow, banked):
    for seat in range(2):
        view = json.loads(json.dumps(state.view(seat)))
        assert sorted(view["hand"]) == sorted(slow.hands[seat])
        assert sorted(view["known"]) == sorted(slow.shown[1 - seat])
        assert (view["expeditions"], view["piles"]) == (slow.expeditions, slow.piles)
        assert (view["deck"], view["phase"]) == (len(slow.deck), slow.phase)
        assert [sum(each.values()) for each in view["expedition_scores"]] == [*map(slow.score, range(2))]
        assert view["scores"] == [banked[each] + slow.score(each) for each in range(2)]


@given(OPTIONS, st.integers(0, 2**32), st.sampled_from(["random", "greedy", "planner", "passive"]))
@example({}, 0, "greedy")
@example({"rounds": 3}, 1, "random")
@example(LARGEST, 2, "random")
@example(LARGEST, 3, "passive")
@example(LARGEST | {"hand_size": 40}, 4, "greedy")
def test_rules_match_the_rule_book(options, seed, style):
    game, chooser = make(options), random.Random(seed)
    state, bot = game.new(seed), playmill.load(style, game, seed=seed)
    banked, starter, capped = [0, 0], 0, False
    for round_number in range(game.options.rounds):
        slow = SlowRound(game.options, [state.view(seat)["hand"] for seat in range(2)], starter)
        while not slow.over:
            assert state.player == slow.player
            assert {game.action_name(action) for action in state.legal_actions()} == slow.legal()
            assert_same_view(state, slow, banked)
            action = game.action_name(bot.act(state) if chooser.random() < 0.9 else state.legal_actions()[0])
            state.apply(action)
            view = state.view(slow.player)
            gained = Counter(view["hand"]) - Counter(slow.hands[slow.player])
            slow.apply(action, next(iter(gained), None) if view["round"] == round_number + 1 else None)
        banked, capped = [banked[seat] + slow.score(seat) for seat in range(2)], capped or bool(slow.deck)
        starter = 1 - starter if banked[0] == banked[1] else int(banked[1] > banked[0])
        assert state.returns() == [banked[0] - banked[1], banked[1] - banked[0]]
    assert (state.done, state.capped, state.view(0)["scores"]) == (True, capped, banked)


@given(OPTIONS, st.integers(0, 2**32))
@example({}, 0)
@example(LARGEST | {"max_turns": 60}, 1)
def test_the_contract_holds_for_any_options(options, seed):
    assert playmill.check_game(make(options), episodes=1, seed=seed)["moves"] > 0


def test_deals_are_uniform():
    game, deals = playmill.make("lost-cities"), 3000
    counts = Counter(card for seed in range(deals) for card in game.new(seed).view(1)["hand"])
    expected = {card: deals * 8 / 60 * (3 if "X" in card else 1) for card in counts}
    assert len(counts) == 50
    # The 99.9% point of chi-squared with 49 degrees of freedom.
    assert sum((counts[card] - expected[card]) ** 2 / expected[card] for card in counts) < 85.4


def test_a_deal_fixes_the_deck_whatever_is_played():
    def cards_drawn(bot_name):
        game = playmill.make("lost-cities")
        state, bot, drawn = game.new(5), playmill.load(bot_name, game, seed=1), []
        while not state.done:
            seat, action = state.player, bot.act(state)
            before = Counter(state.view(seat)["hand"])
            state.apply(action)
            if game.action_name(action) == "draw deck":
                drawn += Counter(state.view(seat)["hand"]) - before
        return drawn

    assert cards_drawn("greedy") == cards_drawn("passive")


def test_a_redeal_keeps_known_cards_and_changes_the_rest():
    game = playmill.make("lost-cities")
    state, bot = game.new(3), playmill.load("random", game, seed=3)
    while len(state.view(0)["known"]) < 2:
        state.apply(bot.act(state))
    hands = [Counter(state.redeal(0, seed).view(1)["hand"]) for seed in range(20)]
    assert all(hand >= Counter(state.view(0)["known"]) for hand in hands)
    assert {hand.total() for hand in hands} == {len(state.view(1)["hand"])}
    assert len({tuple(hand) for hand in hands}) > 15


def test_a_capped_round_is_a_termination():
    game = playmill.make("lost-cities", max_turns=1)
    batch = game.batch(4, seed=0)
    for _ in range(2):
        batch.step(batch.masks.argmax(1))
    assert batch.terminated.all()
    assert not batch.truncated.any()


def test_the_random_bot_is_uniform_over_legal_actions():
    game = playmill.make("lost-cities", colours=6)
    state, trials = game.new(2), 20_000
    for move in range(30):
        legal = state.legal_actions()
        chosen = game.loops.choose(
            "random", state.block.repeat(trials), choice_streams(move, np.arange(trials))
        )
        shares = np.bincount(chosen, minlength=len(game.action_names))[legal] / trials
        assert shares == pytest.approx(1 / len(legal), abs=0.015)
        state.apply(chosen[0])


def own_score(bot):
    game, indices = playmill.make("lost-cities"), np.arange(6000)
    states, _ = game.loops.start(0, indices)
    game.loops.playout(bot, states, choice_streams(0, indices))
    return np.mean([game.view(state, game.params, 0)["scores"] for state in states.view(np.recarray)])


def test_the_bots_are_no_weaker_than_the_public_ones():
    assert playmill.evaluate("passive", "random").win_rate > 0.99
    assert playmill.evaluate("greedy", "passive", 40_000).margin > 71.7 - 0.6
    assert playmill.evaluate("planner", "greedy", 40_000).win_rate > 0.575
    assert own_score("greedy") > -1.7 - 0.6
    assert own_score("planner") > 7.8 - 0.6


def test_a_state_fits_256_bytes():
    assert playmill.make("lost-cities", **LARGEST).state_dtype.itemsize <= 256


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"colors": 6}, "did you mean 'colours'"),
        ({"colours": 7}, "colours: input should be less than or equal to 6"),
        ({"colours": "many"}, "colours: input should be a valid integer"),
        ({"colours": 2, "ranks": 2, "wagers": 0}, "leave no deck"),
    ],
)
def test_bad_options_name_the_cause(options, message):
    with pytest.raises(playmill.InputError, match=message):
        playmill.make("lost-cities", **options)


def test_the_surprise_names_the_card_drawn_and_averages_zero():
    game, trials = playmill.make("lost-cities"), 40_000
    state, bot = game.new(1), playmill.load("greedy", game)
    for _ in range(41):
        state.apply(bot.act(state))
    assert not state.observation(0, "surprise").any()
    futures = state.block.repeat(trials)
    futures["stream"] = choice_streams(0, np.arange(trials))["stream"]
    game.loops.step(futures, np.full(trials, game.action_id("draw deck")))
    assert game.loops.observe(futures, np.zeros(trials, np.int64), "surprise").mean(0) == pytest.approx(
        0, abs=0.005
    )
    seat, hand = state.player, Counter(state.view(state.player)["hand"])
    state.apply("draw deck")
    colour, kind = divmod(state.observation(seat, "surprise").argmax(), 10)
    assert list(Counter(state.view(seat)["hand"]) - hand) == [
        "RGBYW"[colour] + (str(kind + 1) if kind else "X")
    ]
