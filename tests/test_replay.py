import tracemalloc
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import playmill
from playmill.agents.dreamer.spaces import Spaces
from playmill.learners.dreamer.feeder import Feeder
from playmill.learners.dreamer.pacing import Pacer
from playmill.learners.dreamer.recorder import Recorder
from playmill.learners.dreamer.replay import Replay, catalogue_of, fill_sequence, step_dtype
from playmill.learners.dreamer.settings import DreamerSettings

DTYPE = step_dtype(Spaces({"camera": (8, 8, 3)}, {"features": (2,)}, 1, False))


def filled(folder, numbers, capacity=10**6, episode=10):
    """Each step's reward is its number."""
    replay = Replay(folder, DTYPE, {"rate": 10}, capacity * DTYPE.itemsize)
    for number in numbers:
        step = np.zeros(1, DTYPE)
        step["reward"] = step["decisions"] = number
        step["observed.camera"] = number % 256
        step["first"], step["last"] = number % episode == 0, number % episode == episode - 1
        replay.add(step)
    return replay


def sequences(catalogue, count, length):
    out, random = np.zeros((count, length), DTYPE), np.random.default_rng(0)
    for each in out:
        fill_sequence(catalogue, random, each)
    return out


@given(st.lists(st.integers(1, 30), min_size=1, max_size=4), st.integers(2, 12))
def test_steps_follow_each_other_unless_one_is_marked_first(tmp_path_factory, counts, length):
    folder = tmp_path_factory.mktemp("replay")
    for file, count in enumerate(counts):
        (replay := filled(folder, range(100 * file + 3, 100 * file + 3 + count))).close()
    found = sequences(replay.catalogue(), 20, length)
    assert found["first"][:, 0].all()
    assert ((np.diff(found["reward"]) == 1) | found["first"][:, 1:]).all()
    assert (found["observed.camera"][..., 7, 7, 2] == found["reward"] % 256).all()


def test_the_newest_and_oldest_steps_are_replayed_like_the_rest(tmp_path):
    counts = Counter(sequences(filled(tmp_path, range(100)).catalogue(), 4000, 8)["reward"].ravel().tolist())
    assert len(counts) == 100
    assert min(counts.values()) > 0.5 * 320
    assert max(counts.values()) < 2 * 320


@pytest.mark.parametrize("episode", [10, 10**9])
def test_disk_and_memory_stay_flat_over_ten_times_the_budget(tmp_path, episode):
    tracemalloc.start()
    replay, step, sizes = filled(tmp_path, (), 1000), np.zeros(1, DTYPE), []
    for number in range(11_000):
        step["reward"], step["last"] = number, number % episode == episode - 1
        replay.add(step)
        if number % 1000 == 999:
            catalogue = replay.catalogue()
            sizes.append(tracemalloc.get_traced_memory()[0])
            assert (
                850 < sum(each.stat().st_size for each in tmp_path.glob("*.steps")) / DTYPE.itemsize <= 1000
            )
    tracemalloc.stop()
    assert sizes[-1] < sizes[1] + 100 * DTYPE.itemsize
    assert sequences(catalogue, 50, 4)["reward"].min() >= 10_000


@pytest.mark.parametrize("harm", ["cut", "zeros", "flip"])
def test_what_a_crash_damaged_is_left_out(tmp_path, harm):
    filled(tmp_path, range(1, 41)).close()
    (file,) = tmp_path.glob("*.steps")
    data = bytearray(file.read_bytes())
    data[-50] ^= harm == "flip"
    file.write_bytes(
        {"cut": data[:-9], "zeros": data[: -DTYPE.itemsize] + bytes(DTYPE.itemsize)}.get(harm, data)
    )
    replay = filled(tmp_path, ())
    assert set(sequences(replay.catalogue(), 300, 4)["reward"].ravel()) == set(range(1, 40))
    assert replay.decisions() == 39


def test_a_folder_of_ruins_or_of_another_kind_is_named(tmp_path):
    catalogue = filled(tmp_path, range(9)).catalogue()
    with pytest.raises(playmill.InputError, match="recorded with rate = 10, not 20"):
        catalogue_of(tmp_path, DTYPE, {"rate": 20})
    with pytest.raises(playmill.InputError, match="recorded with fields"):
        catalogue_of(tmp_path, step_dtype(Spaces({}, {"features": (2,)}, 1, False)), {"rate": 10})
    next(iter(catalogue)).write_bytes(bytes(9 * DTYPE.itemsize))
    with pytest.raises(playmill.PlaymillError, match="damaged or missing"):
        sequences(catalogue, 1, 4)


@pytest.mark.parametrize("prefetch", [False, True])
def test_demonstrations_have_their_share_of_a_small_batch(tmp_path, prefetch):
    demos, own = (
        filled(tmp_path / "a", range(1000, 1050)).catalogue(),
        filled(tmp_path / "b", range(50)).catalogue(),
    )
    settings = DreamerSettings.parse({"batch": 4, "length": 3, "prefetch": prefetch, "demos": {"share": 0.3}})
    feeder = Feeder(DTYPE, settings, demos, torch.device("cpu"), 0)
    batches = [feeder.next(own) for _ in range(300)]
    assert all(torch.equal(each["demo"], each["reward"] >= 1000) for each in batches)
    assert np.mean([each["demo"].numpy() for each in batches]) == pytest.approx(0.3, abs=0.02)


@pytest.mark.parametrize(("max_steps", "terminal"), [(3, False), (500, True)])
def test_a_recording_replays_in_the_game(tmp_path, max_steps, terminal):
    game = playmill.make("cartpole", max_steps=max_steps)
    batch, replay = game.batch(1, seed=5), Replay(tmp_path, step_dtype(Spaces.of(game, None)), {}, 1e9)
    recorder, state = Recorder(batch, ["features"], replay, 0), game.new(seed=5)
    seen = [state.observation(0)]
    while not state.done:
        batch.step([1])
        recorder.record(np.array([[0, 1]]))
        state.apply(1)
        seen.append(state.observation(0))
    *episode, following = np.fromfile(*replay.catalogue(), replay.dtype)
    assert np.array_equal([step["observed.features"] for step in episode], seen)
    flags = [step[["first", "last", "terminal"]].item() for step in (*episode, following)]
    assert flags == [(1, 0, 0), *[(0, 0, 0)] * (len(seen) - 2), (0, 1, terminal), (1, 0, 0)]
    assert (
        [step["reward"] for step in episode]
        == [step["action"][1] for step in episode]
        == [0] + [1] * (len(seen) - 1)
    )


def pacer(start=0, **own):
    return Pacer(DreamerSettings.parse({"batch": 4, "length": 32, "train_ratio": 4, "games": 1} | own), start)


@pytest.mark.parametrize("ratio", [0.5, 4, 100, 700])
@pytest.mark.parametrize("rate", [None, 10])
def test_a_learner_that_keeps_up_holds_the_ratio(ratio, rate):
    own = pacer(train_ratio=ratio, rate=rate)
    assert sum(own.take(decisions, 1) for decisions in range(2561) for _ in range(7)) == ratio * 2560 / 128


def test_a_backlog_is_never_repaid():
    stalled, resumed = pacer(rate=10), pacer(10**6, rate=10)
    assert sum(stalled.take(10**6, 1) for _ in range(100)) == 2
    assert [resumed.take(10**6 + more, 100) for more in (0, 31, 32)] == [0, 0, 1]
