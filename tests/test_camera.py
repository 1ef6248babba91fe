import numpy as np
import pytest
from PIL import Image

import playmill
from playmill.games.racing import camera, tracks_of
from playmill.games.racing.camera import chase_view


def states_on(track, driver, every=7, **options):
    game = playmill.make("racing", track=track, decide_every=6, **options)
    state = game.new(seed=0)
    for move in range(10 * every):
        if move % every == 0:
            yield state
        state.apply(driver.act(state))


def seen_ground(state, width, height):
    """Where each pixel's middle meets the ground, by a plain pinhole."""
    view = state.view(0)
    right = complex(*view["right"])
    front, focus = right * -1j, 0.62 * height
    rows, columns = np.mgrid[:height, :width] + 0.5
    depth = focus * 100 / np.maximum(rows - 0.2 * height, 1e-9)
    eye = complex(*view["position"]) - front * (95 + state.game.params.race["half_length"])
    return eye + depth * (front + right * (columns - width / 2) / focus), depth


@pytest.mark.parametrize(("track", "precision"), [("oval", "float32"), ("generated:3", "float64")])
def test_pixels_show_what_is_on_the_ground_there(racer_run, track, precision):
    totals = np.zeros(3, int)
    for state in states_on(track, racer_run.agent, precision=precision):
        ((_, own),) = tracks_of(state.game.options, {})
        picture, (ground, depth) = chase_view(state, 96, 72).astype(int), seen_ground(state, 96, 72)
        picture, ground = picture[depth < 350], ground[depth < 350]
        starts, ends = ((own.walls @ (1, 1j))[:, end] - ground[:, None] for end in (0, 1))
        on_road = np.abs(np.angle(ends / starts).sum(1)) > np.pi
        from_line = np.abs(own.points @ (1, 1j) - ground[:, None]).min(1)
        grass, asphalt, line = (
            np.abs(picture - each).max(1) < 14 for each in (camera._GRASS, camera._ASPHALT, camera._LINE)
        )
        assert (grass & on_road).sum() + (asphalt & ~on_road).sum() <= 3
        assert from_line[line].max(initial=0) < 8
        assert from_line[asphalt].min() > 4
        totals += grass.sum(), asphalt.sum(), line.sum()
    assert totals.min() > 200


def test_the_observation_is_the_same_view_at_64_pixels(racer_run):
    for state in states_on("oval", racer_run.agent):
        small, large = state.observation(0, "camera"), chase_view(state, 256, 256)
        assert np.array_equal(small, chase_view(state, 64, 64))
        assert np.abs(large.reshape(64, 4, 64, 4, 3).mean((1, 3)) - small).mean() < 5


@pytest.mark.parametrize("size", [(1, 1), (3, 500), (500, 3)])
def test_any_size_is_filled(size):
    picture = chase_view(playmill.make("racing").new(0), *size)
    assert picture.shape == (*size[::-1], 3)
    assert picture.max(2).min() > 10


def test_bad_input_is_refused():
    with pytest.raises(playmill.InputError, match="width must be"):
        chase_view(playmill.make("racing").new(0), 0)
    with pytest.raises(playmill.InputError, match="racing"):
        chase_view(playmill.make("cartpole").new(0))


def test_a_film_runs_in_real_time(racer_run, tmp_path):
    playmill.evaluate(racer_run.agent, games=1, settings={"ticks": 121}, plot=tmp_path / "lap.gif")
    with Image.open(tmp_path / "lap.gif") as film:
        lengths = [film.seek(frame) or film.info["duration"] for frame in range(film.n_frames)]
    assert sum(lengths) == 2000 + 1000
