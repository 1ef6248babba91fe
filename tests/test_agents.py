import numpy as np
import pytest
import safetensors.numpy
import torch

import playmill
from playmill.agents.network import Network, NetworkSettings, Sizes
from playmill.files import load_arrays, save_arrays

CITIES = playmill.make("lost-cities")


def state_after(moves, game=CITIES):
    state, bot = game.new(1), playmill.load("greedy", game)
    for _ in range(moves):
        state.apply(bot.act(state))
    return state


def test_only_the_critic_sees_the_other_hand(tiny_run):
    agent, state = tiny_run.agent, state_after(20)
    states = [state, state.redeal(state.player, seed=1)]
    assert np.array_equal(*map(agent.policy, states))
    features, hidden = (
        torch.tensor(np.array([each.observation(state.player, name) for each in states]))
        for name in ("features", "hidden")
    )
    first, second = agent.network.value(agent.network.encode(features), hidden)
    assert first != second


def test_swapping_colours_swaps_their_logits():
    generator = torch.Generator().manual_seed(0)
    network, order = Network(Sizes.of(CITIES), NetworkSettings(), generator), [2, 0, 1, 4, 3]
    features = torch.from_numpy(state_after(20).observation(0))[None]
    plain, swapped = (
        network.logits(network.encode(each))[0]
        for each in (features, features.view(5, -1)[order].view(1, -1))
    )
    assert torch.allclose(swapped[:-1].view(5, -1), plain[:-1].view(5, -1)[order], atol=1e-6)
    assert torch.isclose(swapped[-1], plain[-1], atol=1e-6)


def test_act_follows_the_policy(tiny_run):
    agent, state = playmill.load(tiny_run.path, seed=0), state_after(10)
    policy = agent.policy(state)
    assert policy.sum() == pytest.approx(1)
    assert np.flatnonzero(policy).tolist() == state.legal_actions()
    assert agent.act(state) == policy.argmax()
    sampler = agent.acting(greedy=False)
    shares = np.bincount([sampler.act(state) for _ in range(2000)], minlength=len(policy)) / 2000
    assert shares == pytest.approx(policy, abs=0.03)


def test_a_bots_policy_is_exact():
    state = state_after(0)
    discards = [CITIES.action_id(f"discard {card}") for card in set(state.view(0)["hand"])]
    assert playmill.load("passive", CITIES).policy(state)[discards] == pytest.approx(1 / len(discards))
    assert playmill.load("random", "cartpole").policy(playmill.make("cartpole").new(0)).tolist() == [0.5, 0.5]


def test_an_agent_plays_any_number_of_colours_but_no_other_game(tiny_run):
    state = state_after(4, playmill.make("lost-cities", colours=6))
    assert tiny_run.agent.act(state) in state.legal_actions()
    assert len(tiny_run.agent.policy(state_after(4))) == 106
    for game in playmill.make("cartpole"), playmill.make("lost-cities", ranks=7):
        with pytest.raises(playmill.InputError, match="was trained on lost-cities, and cannot play"):
            playmill.load(tiny_run.path, game)
        with pytest.raises(playmill.InputError, match="cannot play"):
            tiny_run.agent.act(game.new(0))


def rewritten(version=1, header=None, weights=None):
    def change(path):
        old_header, old_weights = load_arrays(path, "agent", 1)
        save_arrays(path, "agent", version, old_header | (header or {}), old_weights | (weights or {}))

    return change


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(b""), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-100]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-4] + b"1234"), "checksum"),
        (
            lambda path: path.write_bytes(path.read_bytes().replace(b'cost\\": 20', b'cost\\": 21')),
            "checksum",
        ),
        (lambda path: safetensors.numpy.save_file({"x": np.ones(1)}, path), "not a Playmill agent"),
        (lambda path: torch.save({"x": 1}, path), "not a Playmill agent"),
        (rewritten(version=2), "format version 2"),
        (rewritten(header={"game": "chess"}), "'chess', is not built in"),
        (rewritten(header={"game_version": 9}), "version 9 of lost-cities"),
        (rewritten(header={"network": {"width": 8}}), "do not fit"),
        (rewritten(weights={"network.critic_value.bias": np.full(1, np.nan, np.float32)}), "not finite"),
    ],
)
def test_a_bad_agent_file_names_itself_and_the_cause(tiny_run, tmp_path, spoil, message):
    path = tmp_path / "copy.safetensors"
    path.write_bytes((tiny_run.path / "agent.safetensors").read_bytes())
    spoil(path)
    with pytest.raises(playmill.InputError, match=rf"copy\.safetensors.*{message}"):
        playmill.load(path)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("planer", "did you mean 'planner'"),
        ("no/such/run", "no such run"),
        ("random", "name the game"),
        (3, "int"),
    ],
)
def test_unknown_agents(source, message):
    with pytest.raises(playmill.InputError, match=message):
        playmill.load(source)


def test_a_function_is_judged_on_the_same_deals_as_a_bot():
    bot = playmill.load("greedy", CITIES)
    by_name = playmill.evaluate(lambda state: CITIES.action_name(bot.act(state)), "planner", 40)
    assert {**by_name, "agent": "greedy"} == playmill.evaluate(bot, "planner", 40)
    with pytest.raises(playmill.InputError, match=r"returned 'draw deck'.*illegal"):
        playmill.evaluate("planner", lambda state: "draw deck", 2)


def test_swapping_seats_cancels_the_deal():
    result = playmill.evaluate("planner", "planner", 5000)
    assert (result.games, result.win_rate, result.margin, result.capped) == (5000, 0.5, 0, 0)
    assert playmill.evaluate("planner", "greedy", 9).games == 9


def test_the_margin_is_that_of_games_played_by_hand():
    players, margins = [playmill.load(name, CITIES) for name in ("planner", "greedy")], []
    for seat in range(2):
        state = CITIES.new(seed=3)
        while not state.done:
            state.apply(players[state.player != seat].act(state))
        margins.append(state.returns()[seat])
    assert playmill.evaluate(*players, games=2, seed=3).margin == np.mean(margins)


def test_capped_games_are_counted():
    assert (
        playmill.evaluate("greedy", "planner", 10, game=playmill.make("lost-cities", max_turns=9)).capped == 1
    )


def test_one_player_results():
    result = playmill.evaluate("random", game="cartpole")
    assert result["return_ci"][0] < result["return"] < result["return_ci"][1]
    assert result["return"] == pytest.approx(22.2, abs=0.6)
    with pytest.raises(playmill.InputError, match="nobody to play against"):
        playmill.evaluate("random", "random", game="cartpole")
