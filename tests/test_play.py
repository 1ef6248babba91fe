import json
import random

import httpx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import playmill
from playmill import games
from playmill.arena.table import Table
from playmill.checks.bench.pages import served


def table_against(name, game="lost-cities", **options):
    opponent = playmill.load(name, game, seed=0)
    return Table(opponent, opponent, **options)


def finish_round(table, stream):
    while legal := table.view()["legal"]:
        table.move("draw deck" if "draw deck" in legal else stream.choice(legal))
    return table.view()


def test_the_champion_is_small_and_strong():
    assert games.bundled("lost-cities")["champion"].stat().st_size < 2_000_000
    # Three standard errors under its figures.
    assert playmill.evaluate("champion", "greedy", 2000).win_rate > 0.78
    assert playmill.evaluate("champion", "planner", 2000).win_rate > 0.75


def test_a_folder_called_champion_is_not_mistaken_for_it(tiny_run, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "champion").symlink_to(tiny_run.path)
    state = tiny_run.agent.game.new(1)
    assert playmill.load("champion").policy(state).tolist() == tiny_run.agent.policy(state).tolist()


@given(st.integers(0, 2**32), st.integers(0, 40), st.booleans())
def test_nothing_that_a_table_shows_depends_on_hidden_cards(seed, moves, first):
    table, stream = table_against("champion", seed=seed, first=first), random.Random(seed)
    for _ in range(moves):
        table.move(stream.choice(table.view()["legal"]))
    shown, now = json.dumps([table.view(), table.hint()]), table._moments[-1]
    now.state.block[:] = now.state.redeal(now.seat, seed).block
    assert json.dumps([table.view(), table.hint()]) == shown


@pytest.mark.parametrize("seed", range(4))
def test_a_match_adds_up_its_rounds_and_the_leader_starts(seed):
    table, stream, scores = table_against("random", rounds=3, seed=seed), random.Random(seed), []
    for number in range(3):
        with pytest.raises(playmill.InputError, match="not over"):
            table.next_round()
        end = finish_round(table, stream)
        assert (list(end["earlier"]), end["match_over"]) == (scores, number == 2)
        scores.append(end["scores"])
        if number < 2:
            table.next_round()
            assert table.view()["seat"] == (np.subtract(*np.sum(scores, 0)) < 0)
    with pytest.raises(playmill.InputError, match="match is over"):
        table.next_round()


def test_undo_goes_back_through_every_choice():
    table, stream, seen = table_against("greedy", rounds=2, seed=1, first=False), random.Random(1), []
    while not (view := table.view())["match_over"]:
        seen.append(view)
        table.next_round() if view["round_over"] else table.move(stream.choice(view["legal"]))
    for view in reversed(seen):
        table.undo()
        assert table.view() == view
    with pytest.raises(playmill.InputError, match="no move"):
        table.undo()


def test_the_hints_margin_foretells_the_result():
    expected, got = [], []
    for seed in range(60):
        table = table_against("champion", seed=seed)
        while (view := table.view())["legal"]:
            hint = table.hint()
            if view["view"]["deck"] > 6:
                margin = hint["margin"]
            table.move(hint["moves"][0]["name"])
        expected.append(margin)
        got.append(np.subtract(*view["scores"]))
    assert np.corrcoef(expected, got)[0, 1] > 0.75
    assert 0.7 < np.polyfit(expected, got, 1)[0] < 1.3


@pytest.mark.parametrize("game", ["kuhn", "leduc", "liars-dice"])
def test_seats_change_in_the_other_card_games(game):
    table, stream = table_against("random", game, rounds=3, seed=2), random.Random(2)
    assert table.hint()["margin"] is None
    for seat in 0, 1:
        end = finish_round(table, stream)
        assert (end["seat"], sum(end["scores"]), end["round_over"]) == (seat, 0, True)
        table.next_round()


def test_the_server_offers_agents_by_name_and_refuses_bad_moves(tiny_run):
    with served("play", "lost-cities", "--set=game.colours=6", f"--against={tiny_run.path}") as link:
        client = httpx.Client(base_url=f"{link}api/", trust_env=False)
        assert client.get("setup").json()["opponents"][:2] == [str(tiny_run.path), "champion"]
        table = client.post("tables").json()
        assert len(table["view"]["piles"]) == 6
        for path, body, cause in [
            (f"tables/{table['id']}/move", {"action": "draw deck"}, "is illegal"),
            (f"tables/{table['id']}/move", {"action": 3}, "action"),
            (f"tables/{table['id']}/move", [], "JSON object"),
            ("tables", {"opponent": str(tiny_run.path / "agent.safetensors")}, "unknown opponent"),
            ("tables", {"rounds": 0}, "rounds"),
            ("tables/nothing/undo", {}, "no longer"),
        ]:
            assert cause in client.post(path, json=body).json()["error"]
        assert client.post("tables", content=b" " * 20_000).status_code == 413
        assert client.get(f"tables/{table['id']}").json() == table


def test_a_game_for_one_is_refused():
    with pytest.raises(playmill.InputError, match="two players"):
        playmill.play("cartpole")
