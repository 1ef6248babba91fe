"""A user's own game, from its file to a trained agent."""

import json
import os
import random
import runpy
import shutil
from importlib import resources
from pathlib import Path

import numpy as np
import pyspiel
import pytest
import toy_games
from conftest import cli

import playmill
from playmill.engine.faults import GameError

EXAMPLES = Path(__file__).parent.parent / "examples"
STARTER = (resources.files(playmill) / "starter.py").read_text("utf-8")
QUICK = {"evaluation.games": 2000, "evaluation.quick_games": 0}
COUNTER = """
import helpers
from playmill.kit import *

class Options(Settings):
    length: int = 3

@rule
def reset(state, params): pass
@rule
def player(state, params): return NOBODY if state.moves == params.length else 0
@rule
def step(state, params, action, rewards):
    state.moves += 1
    rewards[0] += 1 * helpers.Worth.HIGH * helpers.bonus(action)
@rule
def observe(state, params, seat, out): out[0] = state.moves

def define(options):
    return Game(
        name="counter", players=1, state_dtype=state_of(moves=int), params=params_of(length=options.length),
        rules=Rules(reset=reset, player=player, step=step), actions=Discrete(("rest", "work")),
        observations={FEATURES: Observation(observe, (1,))}, return_range=(0, 99),
    )

SETTINGS = {"evaluation": {"games": 7}}
"""
HELPERS = """
import enum
from playmill.kit import rule
class Worth(enum.IntEnum):
    HIGH = 2
@rule
def bonus(action): return 1 * action
"""


@pytest.fixture
def counter(tmp_path):
    (tmp_path / "helpers.py").write_text(HELPERS)
    (tmp_path / "counter.py").write_text(COUNTER)
    return tmp_path / "counter.py"


def test_connect_four_is_openspiels():
    game, theirs, stream = (
        playmill.make(EXAMPLES / "connect_four.py"),
        pyspiel.load_game("connect_four"),
        random.Random(1),
    )
    for _ in range(300):
        own, other = game.new(0), theirs.new_initial_state()
        while not other.is_terminal():
            assert (own.player, own.legal_actions()) == (other.current_player(), other.legal_actions())
            wins = [each for each in own.legal_actions() if any(other.child(each).returns())]
            assert np.flatnonzero(own.observation(own.player)[96:104]).tolist() == wins
            own.apply(action := stream.choice(own.legal_actions()))
            other.apply_action(action)
        assert (own.done, own.returns()) == (True, other.returns())


def test_the_rollout_search_beats_the_bot_that_it_rolls_out():
    search = runpy.run_path(str(EXAMPLES / "rollout_search.py"))["Search"](deals=60)
    assert playmill.evaluate(search, "planner", 30, game="lost-cities").margin > 0


def test_a_new_game_trains_and_its_code_runs_only_when_it_is_named(tmp_path):
    assert cli("games", "--new", "My Tricks", cwd=tmp_path).returncode == 0
    file = tmp_path / "My Tricks.py"
    file.write_text(file.read_text() + "open('ran', 'w').close()\n")
    assert "exists" in cli("games", "--new", "My Tricks", cwd=tmp_path).stderr
    done = cli(
        "train", file.name, "--steps=200k", "--seed=1", "--set=ppo.minibatch=512", "--json", cwd=tmp_path
    )
    report = json.loads(done.stdout)
    assert (report["run"], report["results"][0]["margin"] > 0.05) == (f"runs{os.sep}my-tricks-1", True)

    (tmp_path / "ran").unlink()
    config = shutil.copytree(tmp_path / report["run"], tmp_path / "foreign") / "config.toml"
    config.write_text(config.read_text().replace('"my-tricks"', '"My Tricks.py"'))
    for words in ("eval", report["run"]), ("resume", "foreign"):
        refused = cli(*words, cwd=tmp_path)
        assert (refused.returncode, "--game FILE.py" in refused.stderr) == (2, True)
    assert not (tmp_path / "ran").exists()
    resumed = cli("resume", report["run"], "--game", file.name, "--steps=250k", cwd=tmp_path)
    assert "--game 'My Tricks.py'" in resumed.stdout


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("state.moves += 1", "state.moves +=", None, "SyntaxError"),
        ("state.moves += 1", "state.moves += len([card, 1])", None, "cannot make lists"),
        ("state.moves += 1", "state.move += 1", None, "no field 'move'"),
        (
            "@rule\ndef unseen(state: Record, seat: int, card: int",
            "def unseen(state, seat, card=0",
            "if unseen(",
            "needs @rule",
        ),
        ("state.place[card] = LAID", "state.place[card + 1] = LAID", None, "index 9 is out of bounds"),
        ("== state.seat\n", "== state.seat and state.moves < 4\n", "def legal(", "no action is legal"),
        ("= state.place[card] == LAID", "= state.place[card] != UNDEALT", None, "something hidden"),
        ("return_range=(-HAND, HAND)", "return_range=(3, 3)", "GAME = Game(", "from low to high"),
    ],
)
def test_a_mistake_is_shown_in_the_users_own_line(tmp_path, old, new, line, cause):
    text = STARTER.replace(old, new)
    (file := tmp_path / "mistaken.py").write_text(text)
    number = next(at for at, each in enumerate(text.splitlines(), 1) if (line or new) in each)
    with pytest.raises(GameError, match=cause) as caught:
        playmill.check_game(file)
    assert f"mistaken.py, line {number}:" in str(caught.value)
    assert len(str(caught.value).splitlines()) == 2


def test_an_edit_is_never_missed_even_within_the_same_second(counter):
    def total():
        state = playmill.make(counter).new(0)
        state.apply("work")
        return state.returns()[0]

    assert total() == 2
    for name, old, new, expected in [
        ("counter.py", "+= 1 * h", "+= 5 * h", 10),
        ("helpers.py", "1 * action", "3 * action", 30),
        ("helpers.py", "HIGH = 2", "HIGH = 4", 60),
    ]:
        before = (path := counter.with_name(name)).stat()
        path.write_text(path.read_text().replace(old, new))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert total() == expected


@pytest.mark.parametrize(("learner", "steps"), [("ppo", 80_000), ("evolve", 20_000)])
def test_a_file_brings_its_options_and_settings(counter, learner, steps):
    out, settings = counter.with_name("run"), {"game.length": 5}
    run = playmill.train(counter, learner=learner, steps=steps, out=out, seed=1, settings=settings)
    assert (run.results[0]["games"], run.results[0]["return"]) == (7, 10)


def test_a_small_game_with_secrets_is_solved_by_default(tmp_path):
    run = playmill.train(EXAMPLES / "forehead_poker.py", generations=60, out=tmp_path, seed=1, settings=QUICK)
    assert run.config.learner == "cfr"
    assert run.results[0].exploitability < playmill.exploitability("random", run.agent.game) / 8


def test_a_game_built_in_a_program_trains_too(tmp_path):
    run = playmill.train(
        toy_games.SLIDER, learner="evolve", generations=40, out=tmp_path, seed=1, settings=QUICK
    )
    state = run.agent.game.new(0)
    assert run.agent.act(state)[1] > 1.5


def test_a_file_that_holds_no_game_or_takes_a_built_in_name_is_refused(tmp_path):
    for text, cause in ("x = 1", "must hold one Game"), (STARTER.replace('"hunch"', '"kuhn"'), "built-in"):
        (tmp_path / "odd.py").write_text(text)
        with pytest.raises(playmill.InputError, match=cause):
            playmill.make(tmp_path / "odd.py")
