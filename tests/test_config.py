import pytest

import playmill
from playmill.runs.layers import configure


def configured(own=None, file=None, preset=None):
    return configure("lost-cities", preset, file, own or {})


@pytest.mark.parametrize(
    ("text", "seconds"), [("90s", 90), ("5M", 300), ("1h 30m", 5400), ("1.5min", 90), ("7", 7)]
)
def test_durations(text, seconds):
    assert configured({"time": text}).time == seconds


@pytest.mark.parametrize(
    ("text", "steps"), [("500k", 500_000), ("1.5M", 1_500_000), ("2e6", 2_000_000), ("1_000", 1000)]
)
def test_step_counts(text, steps):
    config = configured({"steps": text})
    assert (config.steps, config.time) == (steps, None)


def test_later_layers_win(tmp_path):
    file = tmp_path / "my settings.toml"
    file.write_bytes("\ufeffSteps = 9\r\n[PPO]\r\ngames = 3\r\nhorizon = 4\r\n".encode())
    config = configured({"ppo.games": 5}, file, preset="quick")
    assert (config.time, config.steps, config.ppo.games, config.ppo.horizon) == (None, 9, 5, 4)
    assert config.ppo.reward.win_bonus > 0
    assert configured({"ppo.reward.action_costs": {}}).ppo.reward.action_costs == {}


@pytest.mark.parametrize(
    ("own", "message"),
    [
        ({"ppo.learning_rat": 1}, "did you mean 'ppo.learning_rate'"),
        ({"learning_rate": 1}, "did you mean 'ppo.learning_rate'"),
        ({"game.colors": 6}, "did you mean 'game.colours'"),
        ({"colours": 6}, "did you mean 'game.colours'"),
        ({"game.colours": 9}, "game.colours: input should be less"),
        ({"game.name": "cartpole"}, "not for lost-cities"),
        ({"time": "soon"}, "time: should be a duration"),
        ({"time": 0}, "time: input should be greater than 0"),
        ({"ppo.clip": float("nan")}, "ppo.clip"),
        ({"learner": "evolv"}, "did you mean 'evolve'"),
        ({"device": "gpu"}, "device: input should be"),
        ({"curriculum.start.ranks": 0.5}, "unknown option in curriculum.start 'ranks'"),
        ({"evaluation.against": ["planer"]}, "did you mean 'planner'"),
        ({"ppo.reward.action_costs": {"fold": 1}}, "no action's name matches 'fold'"),
        ({"ppo.games": 10**6, "ppo.horizon": 10**4}, "the limit is 16"),
        ({"init": "greedy"}, "is a bot"),
        ({"a." * 50 + "b": 1}, "nested at most"),
    ],
)
def test_bad_settings_name_the_cause_and_write_nothing(tmp_path, own, message):
    with pytest.raises(playmill.InputError, match=message):
        playmill.train("lost-cities", out=tmp_path / "run", settings=own)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"time = 5m", "line 1"),
        ("time = 5".encode("utf-16"), "UTF-8"),
        (b"a = " + b"[" * 9000, "nested too deeply"),
        (b"#" * 100_000, "limit of 65,536 bytes"),
        (b"format_version = 2", "format_version"),
    ],
    ids=["syntax", "encoding", "nesting", "size", "version"],
)
def test_bad_files_name_themselves(tmp_path, data, message):
    (file := tmp_path / "bad.toml").write_bytes(data)
    with pytest.raises(playmill.InputError, match=message) as error:
        configured(file=file)
    assert "bad.toml" in str(error.value)
