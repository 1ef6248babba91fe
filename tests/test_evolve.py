"""Evolution: its operators, that it learns and repeats, its winners, and the game's network files."""

import gzip
import json
import shutil

import numpy as np
import pytest
import slow_racing
from conftest import cli
from PIL import Image

import playmill
from playmill import InputError
from playmill.engine.lane_network import layers_of
from playmill.learners.evolve.fitness import Fitness, ranks
from playmill.learners.evolve.genes import Genes
from playmill.learners.evolve.genetic import Genetic, adaptive_factor, select
from playmill.learners.evolve.settings import EvolveSettings
from playmill.learners.evolve.strategy import utilities, whitening

SMALL = {"evolve.population": 24, "game.ticks": 200, "evaluation.games": 0}
FUSED = playmill.make("racing").fused


def train(out, generations=4, settings=None, **options):
    options = {"seed": 1, "threads": 1} | options
    return playmill.train(
        "racing", generations=generations, out=out, settings=SMALL | (settings or {}), **options
    )


def network_file(path, **changes):
    random, shape = np.random.default_rng(0), [4, 3, 3, 2]
    document = {
        "Name": "Mine",
        "Future": {"kept": [1, "é"]},
        "Type": 2,
        "Outputs": [1, 0],
        "Sensors": [
            {"$type": "raycast", "Degrees": -40, "Length": 300, "Colour": "red"},
            {"$type": "raycast", "Degrees": 40},
            {"$type": "grip", "PositionOffset": {"Y": -30}},
            {"$type": "speed"},
        ],
        "NeuralNetwork": {
            "Shape": shape,
            "Weights": [random.normal(size=shape[n : n + 2]).tolist() for n in range(3)],
            "Biases": [random.normal(size=size).tolist() for size in shape[1:]],
            "Note": "also kept",
        },
    }
    for key, value in changes.items():
        (document["NeuralNetwork"] if key in document["NeuralNetwork"] else document)[key] = value
    path.write_text(json.dumps(document), "utf-8")
    return document


def test_ranks_and_fitness_are_the_games():
    assert ranks(np.array([5, 1, 5, np.nan, 3])).tolist() == [1, 0, 1, 0, 0.5]
    assert ranks(np.array([2, 2, np.nan])).tolist() == [0.5, 0.5, 0]
    table = np.ones((3, 1, 1, len(FUSED.metrics)))
    for name, values in {"score": [1, 2, 3], "best_lap": [8, 9, np.nan], "collisions": [0, 0, 7]}.items():
        table[:, 0, 0, FUSED.metrics.index(name)] = values
    fitness = Fitness(FUSED, {"score": 4, "Best-Lap": 2, "collisions": -3, "novelty": 1})
    assert fitness.of(lambda: np.array([[0.0], [1], [5]]), table) == pytest.approx([0.25, 0.2, 0.2])


def test_selection():
    fitness, random = np.array([0.2, 0.8, 0.8, 0.4]), np.random.default_rng(0)
    assert select(fitness, "best", 3, random).tolist() == [1, 2, 3]
    shares = {
        method: np.bincount(select(fitness, method, 20_000, random), minlength=4) / 20_000
        for method in ("roulette", "tournament")
    }
    assert shares["roulette"] == pytest.approx([0, 3 / 7, 3 / 7, 1 / 7], abs=0.01)
    assert shares["tournament"] == pytest.approx([1 / 1024, 31 / 64, 31 / 64, 31 / 1024], abs=0.01)
    assert len(set(select(np.ones(4), "roulette", 99, random))) == 4


def bred(parents, **settings):
    genes, settings = Genes((6, 2, 1), (), 0), EvolveSettings.parse({"population": 4000, **settings})
    method, out = Genetic(genes, settings), np.empty((4000, genes.count), np.float32)
    method.learn(np.outer(parents, np.ones(genes.count)), -np.arange(len(parents)), None, None)
    method.breed(out, 0, np.random.default_rng(0))
    return out


def test_mutation_has_the_games_sizes_and_spares_the_elites():
    out = bred([1, 1, 1], mutation=0.2, ga={"decay": 0.1})
    assert (out[:3] == 1).all()
    assert out[3:].mean() == pytest.approx(0.9, abs=0.002)
    spreads = 0.9 * 0.2 * np.repeat([0.5, 0.1, (2 / 3) ** 0.5, 0.1], [12, 2, 2, 1])
    assert out[3:].std(0) == pytest.approx(spreads, rel=0.05)
    assert adaptive_factor([20, 16, 5], 421) == pytest.approx(0.516777 / 0.568254, rel=1e-4)


def test_crossover():
    kinds = ("none", "single-point", "uniform")
    plain, cut, mixed = (
        bred([1, 2], mutation=0, ga={"parents": 2, "elites": 0, "decay": 0, "crossover": kind})
        for kind in kinds
    )
    assert plain[:4, 0].tolist() == [1, 2, 1, 2]
    assert (np.diff(cut) != 0).sum(1).max() == 1
    assert (np.diff(mixed) != 0).mean() == pytest.approx(0.25, abs=0.01)


def test_utilities_favour_the_better_half_and_treat_ties_alike():
    found = utilities(np.array([0.1, 0.9, 0.5, 0.5, 0.2, 0.0]))
    assert found.sum() == pytest.approx(0)
    assert found[1] > found[2] == found[3] > found[4] == found[0] == found[5]
    assert utilities(np.ones(5)) == pytest.approx(0)


def test_whitening_gives_inputs_of_any_mean_and_scale_the_same_spread():
    random = np.random.default_rng(0)
    seen = np.column_stack(
        [random.normal(size=(9000, 3)) @ [[9, 8, 0], [0, 3, 0], [0, 1, 40]] + 50, np.ones(9000)]
    )
    whitened = seen @ whitening(seen.T @ seen)
    assert whitened.T @ whitened / 9000 == pytest.approx(np.diag([0.25, 0.25, 0.25, 1]), abs=2e-3)


def test_a_reward_for_laps_trains_on_whole_episodes(tmp_path):
    lengths = []
    for reward in "score", "best_lap":
        train(
            tmp_path / reward,
            1,
            {"evolve.stint": 9, "evolve.rewards": {reward: 1}},
            on_progress=lambda p: lengths.append(p.row.get("episode/length")),
        )
    assert lengths[1] == 9 < 50 < lengths[3]


def test_the_strategy_learns_a_clean_lap_that_is_no_accident_of_rounding(racer_run):
    (result,) = racer_run.results
    assert (result["laps"] >= 1, result["wall_hits"]) == (True, 0)
    assert playmill.evaluate(racer_run.agent, settings={"precision": "float64"}, seed=5)["lap_rate"] >= 0.95
    for winner in "fastest", "clean":
        assert (
            playmill.evaluate(racer_run.path / f"{winner}.safetensors")["best_lap_s"] <= result["best_lap_s"]
        )


def test_the_games_algorithm_learns(tmp_path):
    assert (
        playmill.train("racing", preset="game", generations=8, seed=1, out=tmp_path / "run").results[0][
            "laps"
        ]
        >= 1
    )


@pytest.mark.parametrize("method", ["es", "ga"])
def test_it_learns_cartpole(method, tmp_path):
    settings = {"evolve.method": method, "evaluation.games": 100}
    run = playmill.train(
        "cartpole", learner="evolve", steps="1M", seed=1, out=tmp_path / "run", settings=settings
    )
    assert run.results[0]["return"] > 475


@pytest.mark.parametrize("method", ["es", "ga"])
def test_a_run_is_the_same_on_any_threads_and_after_a_resume(method, tmp_path):
    settings = {"evolve.method": method, "game.track": "generated:0-4", "evolve.tracks": 2}

    def stop_early(progress):
        if progress.row.get("generation") == 3:
            raise KeyboardInterrupt

    whole = train(tmp_path / "whole", 7, settings)
    with pytest.raises(KeyboardInterrupt):
        train(
            tmp_path / "broken", 7, settings | {"checkpoint_every": 1e-9}, threads=3, on_progress=stop_early
        )
    resumed = playmill.resume(tmp_path / "broken")
    assert resumed.steps == whole.steps
    assert (resumed.path / "agent.safetensors").read_bytes() == (
        whole.path / "agent.safetensors"
    ).read_bytes()


@pytest.mark.parametrize("method", ["es", "ga"])
def test_a_population_of_one(method, tmp_path):
    assert train(tmp_path / "run", 1, {"evolve.population": 1, "evolve.method": method}).steps > 0


def test_a_run_outlives_its_track_and_network_files(tmp_path):
    (inputs := tmp_path / "inputs").mkdir()
    network_file(inputs / "mine.evolution")
    for name in "own.csv", "other.csv":
        (inputs / name).write_text("0,0\n90,0\n90,90\n0,90\n0,0\n")
    settings = {
        "game.track": inputs / "own.csv",
        "evaluation.tracks": [str(inputs / "other.csv")],
        "evaluation.games": 1,
    }
    train(tmp_path / "run", 1, settings, init=inputs / "mine.evolution")
    shutil.rmtree(inputs)
    run = playmill.resume(tmp_path / "run", generations=2)
    assert [each["tracks"][0]["track"] for each in run.results] == [
        str(inputs / "own.csv"),
        str(inputs / "other.csv"),
    ]
    assert json.loads(playmill.export(run.path, tmp_path / "out.evolution").read_bytes())["Name"] == "Mine"
    assert (
        playmill.evaluate(shutil.copy(run.path / "agent.safetensors", tmp_path), games=1)["score"]
        == run.results[0]["score"]
    )


def test_the_last_generation_is_tested_however_short_the_run(tmp_path):
    rows = []
    train(tmp_path / "run", 3, on_progress=lambda progress: rows.append(progress.row))
    assert ["time/test" in row for row in rows[1:]] == [True, False, True]
    assert rows[-1]["winner/score"] > rows[1]["winner/score"]


def test_a_chosen_rule_also_holds_while_training(tmp_path):
    assert train(tmp_path / "usual", 1).config.practice_game.options.walls == "out"
    assert (
        train(tmp_path / "chosen", 1, {"game.walls": "bounce"}).config.practice_game.options.walls == "bounce"
    )


def test_a_users_network_drives_as_its_file_says(tmp_path):
    network = network_file(tmp_path / "mine.evolution")["NeuralNetwork"]
    agent = playmill.load(tmp_path / "mine.evolution")
    inputs = agent.game.new(0).observation(0)
    assert inputs == pytest.approx(
        [1 - 96 / np.sin(np.radians(40)) / length for length in (300, 659.6267)] + [0.9, 0]
    )
    throttle, steering = slow_racing.network(zip(network["Weights"], network["Biases"], strict=True), inputs)
    # In a game with other sensors it still uses its own.
    state = playmill.make("racing", vehicle="snowmobile").new(0)
    assert agent.act(state) == pytest.approx([steering, throttle, 0, 0, 0], abs=1e-5)


@pytest.mark.parametrize("method", ["es", "ga"])
def test_training_keeps_a_files_other_contents_and_its_frozen_layers(method, tmp_path):
    given = network_file(tmp_path / "mine.evolution")
    run = train(
        tmp_path / "run",
        6,
        {"evolve.frozen": [1, 2], "evolve.method": method},
        init=tmp_path / "mine.evolution",
    )
    found = json.loads(
        gzip.decompress(playmill.export(run.path, tmp_path / "out.evolution", gzip=True).read_bytes())
    )
    ours, theirs = found.pop("NeuralNetwork"), given.pop("NeuralNetwork")
    assert {key: found[key] for key in given} == given
    for key in "Weights", "Biases":
        assert (ours[key][:2] == theirs[key][:2], ours[key][2] == theirs[key][2]) == (True, False)
    assert (ours["Note"], ours["NeuronsCount"], ours["TotalParams"]) == ("also kept", 12, 35)
    assert np.array_equal(playmill.load(tmp_path / "out.evolution").genome, run.agent.genome)


def test_the_default_network_fits_the_games_editor(racer_run, tmp_path):
    found = json.loads(playmill.export(racer_run.path, tmp_path / "a.evolution", winner="clean").read_bytes())
    kinds, (_, *hidden, _) = (
        [next(iter(each.items())) for each in found["Sensors"]],
        found["NeuralNetwork"]["Shape"],
    )
    assert (kinds.count(("$type", "raycast")), len(kinds), max(hidden) <= 16, len(hidden) <= 10) == (
        13,
        20,
        True,
        True,
    )
    assert found.keys() >= {"Id", "Name", "Color", "Stats", "Snapshots", "IsUserEditable", "StarsToUnlock"}
    winner = playmill.load(racer_run.path / "clean.safetensors")
    assert found["NeuralNetwork"]["Weights"][0] == next(layers_of(winner.genome, winner.shape))[:-1].tolist()
    assert playmill.evaluate(tmp_path / "a.evolution")["tracks"] == playmill.evaluate(winner)["tracks"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"Outputs": [0, 2]}, "snowmobile has no handbrake"),
        ({"Outputs": [0, 0]}, "same control"),
        ({"Outputs": [0, 4]}, "needs outputs for steering and throttle"),
        ({"Outputs": [0, 1, 3]}, "3 Outputs"),
        ({"Type": 4}, "Type must be"),
        ({"Shape": [4, 3, 2]}, "needs 2 layers"),
        ({"Shape": [4, 5, 3, 2]}, r"Weights\[0\] has the shape \[4, 3\]"),
        ({"Shape": [4, 10**6, 10**6, 2]}, "parameters"),
        ({"Biases": [[0, 0, float("nan")], [0] * 3, [0] * 2]}, r"Biases\[0\].*NaN"),
        ({"Biases": [[0, 0, [0]], [0] * 3, [0] * 2]}, "must be numbers"),
        ({"Sensors": [{"$type": "racyast"}] * 4}, r"Sensors\[0\].*did you mean 'raycast'"),
        ({"Sensors": [{"$type": "raycast", "Length": 0}] * 4}, "greater than 0"),
        ({"Sensors": None}, "Sensors is missing"),
    ],
)
def test_a_bad_network_names_its_file_and_the_cause(changes, cause, tmp_path):
    network_file(tmp_path / "bad.evolution", **changes)
    with pytest.raises(InputError, match=rf"bad\.evolution: .*{cause}"):
        playmill.load(tmp_path / "bad.evolution")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"evolve.rewards": {"scor": 1}}, "did you mean 'score'"),
        ({"evolve.rewards": {"score": 0}}, "every weight is 0"),
        ({"evolve.frozen": [9]}, "a layer must be"),
        ({"evaluation.tracks": ["missing.csv"]}, "missing.csv: No such file"),
        ({"game.track": "generated:0-5000"}, "at most 1,000 tracks"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(settings, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        train(tmp_path / "run", 1, settings)
    assert not (tmp_path / "run").exists()


def test_the_commands(racer_run, tmp_path):
    assert cli("export", racer_run.path, tmp_path / "a.evolution").returncode == 0
    flags = "--track oval --track eight --report-on terrains --vehicle Rally --population 8 --generations 2"
    more = "--ticks 60 --mutation 0.01 --reward score=3 --reward drift=-1 --json"
    done = cli("train", "racing", "--network", "a.evolution", *flags.split(), *more.split(), cwd=tmp_path)
    results = json.loads(done.stdout)["results"]
    assert [[track["track"] for track in each["tracks"]] for each in results] == [
        ["oval", "eight"],
        ["terrains"],
    ]
    assert results[0]["options"]["vehicle"] == "rally"
    assert (
        "no fastest winner"
        in cli("export", "runs/racing-1", "b.evolution", "--winner", "fastest", cwd=tmp_path).stderr
    )
    shown = cli("eval", "a.evolution", "--plot", "line.png", cwd=tmp_path)
    assert f"best {racer_run.results[0]['best_lap_s']:.3f} s, wall hits 0" in shown.stdout
    assert len(Image.open(tmp_path / "line.png").getcolors(2**20)) > 300
