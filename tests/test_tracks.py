"""Tracks: their geometry, their files as people save them, and bad files."""

import gzip
import io
import itertools
import json
import math

import numpy as np
import pytest
import slow_racing
from conftest import cli
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from racing_tools import track_of

import playmill
from playmill import InputError
from playmill.games.racing.tracks.built_in import BUILT_IN, generated
from playmill.games.racing.tracks.line_track import Line, line_track
from playmill.games.racing.tracks.loading import load_track
from playmill.games.racing.tracks.tile_shapes import SHAPES, geometry
from playmill.games.racing.tracks.tile_track import Block, tile_track

ANGLES = np.linspace(0, math.tau, 60, endpoint=False)
ELLIPSE = np.column_stack(
    [90 * np.cos(ANGLES), 50 * np.sin(ANGLES), np.full(60, 7.5), 4.5 + 0 * ANGLES]
).round(3)


def read(contents, name="track.csv"):
    return load_track(name, contents.encode() if isinstance(contents, str) else contents, 12.0, None)


def table(rows=ELLIPSE, header="# x_m,y_m,w_tr_right_m,w_tr_left_m", mark=","):
    return "\n".join([header.replace(",", mark), *(mark.join(map(str, row)) for row in rows)]) + "\n"


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def tile_file(tiles=((0, 0, 2, 3), (1, 0, 2, 2), (1, 1, 2, 0), (0, 1, 2, 1)), **changes):
    described = {
        f"Vector2i({x}, {y})": {"Block": {"TileSetId": {"AtlasId": atlas, "AlternativeId": alternative}}}
        for x, y, atlas, alternative in tiles
    }
    start = {"StartTileCoords": "Vector2i(1, 0)", "StartTileConnection": {"Side": 2, "Index": 1}}
    return json.dumps({"Tiles": described, **start, **changes}).encode()


def assert_sound(track, clearance=30):
    """The walls join up, and leave the centre line on the road and free."""
    assert track.juts.shape == (len(track.walls), 2)
    for point in track.points[:: max(1, len(track.points) // 300)] @ (1, 1j):
        assert slow_racing.on_road(track, point)
        assert slow_racing.wall_distance(track, point) > clearance


@pytest.mark.parametrize("shape", SHAPES)
def test_every_tile_shapes_walls_join_up_and_face_the_road(shape):
    for alternative in range(len(SHAPES[shape].maps)):
        ports, walls = geometry(shape, alternative)
        starts, ends = (
            sorted(each for each in map(tuple, walls[:, n]) if 384 not in np.abs(each)) for n in range(2)
        )
        assert starts == ends
        for port in ports:
            # Along a port's side, walls come in and go out by turns, and keep the road on their right.
            crossings = sorted(
                (slow_racing.cross(complex(*port.outward), complex(*wall[n])), n)
                for wall, n in itertools.product(walls, range(2))
                if wall[n] @ port.outward == 384
            )
            assert [n for _, n in crossings] == [1, 0] * (2 if port.type == 2 else 1)


def test_slanted_ports_give_a_smooth_line():
    corners = {(0, 0): 3, (1, 0): 2, (1, 1): 0, (0, 1): 1}
    blocks = {cell: Block(22, alternative) for cell, alternative in corners.items()}
    track = tile_track(blocks, (1, 1), geometry(22, 0)[0][0])
    assert track.length == pytest.approx(4 * 384 * math.sqrt(2))
    assert abs(track.tangents) == pytest.approx(math.sqrt(0.5), abs=0.3)
    assert_sound(track)


def test_a_ledge_at_a_seam_faces_the_wider_tile():
    track = BUILT_IN["oval"]()
    (ledge,) = track.walls[(track.walls[..., 0] == 768).all(1) & (track.walls[..., 1] < 768).all(1)]
    assert ledge.tolist() == [[768, 384 + 96], [768, 384 + 112]]


def test_real_tracks(data):
    for path in (data / "ald" / "tracks").iterdir():
        document = json.loads(gzip.decompress(raw) if (raw := path.read_bytes())[0] == 0x1F else raw)
        assert playmill.track(path)["length_px"] * 5 / 384 == pytest.approx(document["LapScore"], rel=0.06)
    metres = {"Monza.csv": 5793, "Suzuka.csv": 5807, "mc-1929.geojson": 3337, "de-1927.geojson": 5148}
    for path in (data / "tracks").glob("*/*.*"):
        if "LICENSE" in path.name or "raceline" in path.name:
            continue
        found = playmill.track(path)
        assert found["closed"] == ("Straight" not in path.name)
        if path.name in metres:
            assert found["length_px"] / found["scale"] == pytest.approx(metres[path.name], rel=0.01)
        if "Suzuka" not in path.name and "mc-" not in path.name:
            assert_sound(track_of(playmill.make("racing", track=path)))
    with pytest.raises(InputError, match="race line"):
        playmill.track(data / "tracks" / "f1tenth" / "Spielberg_raceline.csv")


@given(st.integers(0, 10**9))
def test_generated_tracks_are_sound_and_repeat(seed):
    assert_sound(track := generated(seed), clearance=50)
    assert track.closed
    assert np.array_equal(generated.__wrapped__(seed).walls, track.walls)


def test_widths_are_on_their_own_sides_and_the_median_becomes_192():
    track = read(table())
    point, tangent = complex(*track.points[0]), complex(*track.tangents[0])
    sides = [500 * (1 - slow_racing.ray(track, point, tangent * turn, 500)) for turn in (1j, -1j)]
    assert (track.scale, sides) == (16, pytest.approx([120, 72], abs=1.5))
    # Anticlockwise with y up stays anticlockwise on the screen.
    assert tangent == pytest.approx(-1j, abs=0.01)


@pytest.mark.parametrize("inner_first", [True, False])
def test_deepracers_inner_edge_may_be_on_either_side(inner_first):
    points = ELLIPSE[:, :2] @ (1, 1j)
    left = 1j * (chords := np.roll(points, -1) - np.roll(points, 1)) / abs(chords)
    edges = [points + 4.5 * left, points - 7.5 * left][:: 1 if inner_first else -1]
    rows = np.column_stack([points, *edges]).view(float)
    assert read(npy(rows[[0, 0, *range(60), 0]])).walls == pytest.approx(read(table()).walls)


def test_corners_tighter_than_the_road_keep_their_width_and_hairpins_a_wall():
    assert_sound(
        line_track(Line(np.array([(0, 0), (90, 0), (90, 90), (0, 90), (0, 0)], float))), clearance=85
    )
    hairpin = line_track(Line(np.array([(0, 0), (99, 0), (104, 5), (99, 10), (50, 10), (0, 60)], float)))
    assert_sound(hairpin, clearance=50)
    assert not slow_racing.on_road(hairpin, complex(*hairpin.points[0]) + 16 * (65 - 5j))


def test_a_recording_that_overshoots_its_start_still_closes():
    fine = np.linspace(0, math.tau * 1.01, 400)
    track = line_track(Line(100 * np.column_stack([np.cos(fine), np.sin(fine)])))
    assert (track.closed, track.length) == (True, pytest.approx(1600 * math.tau, rel=1e-3))


@pytest.mark.parametrize(
    "text",
    [
        table(header=""),
        table(mark=";").replace(".", ","),
        table(mark="\t"),
        table(mark=" "),
        table(mark=", "),
        "\ufeff" + table().replace("\n", "\r\n"),
        'My "track, 2026, v2\n\n' + table().replace("\n", "\n,,,\n", 3),
        table(header="X (m),Y (m),Right width,Left width"),
        table(ELLIPSE[:, ::-1], "W_TR_LEFT_M,W_TR_RIGHT_M,Y_M,X_M"),
        table(np.column_stack([np.arange(60), ELLIPSE]), ",x,y,right,left"),
        table(ELLIPSE.repeat(2, 0)),
        table(ELLIPSE[[*range(60), 0]]),
        table([[f'"{each}"'.replace(".", ",") for each in row] for row in ELLIPSE]),
        gzip.compress(table().encode()),
        npy(ELLIPSE),
    ],
)
def test_a_table_as_people_save_it_gives_the_same_track(text):
    assert np.array_equal(read(text).walls, read(table()).walls)


def test_geojson_and_a_missing_width(tmp_path):
    ring = (np.vstack([ELLIPSE, ELLIPSE[:1]])[:, :2] / (55_800, 111_412) + (179.9999, 60) + 180) % 360 - 180
    (tmp_path / "plain.csv").write_text(table(ELLIPSE[:, :2], "x,y"))
    plain = playmill.track(tmp_path / "plain.csv", width=8)
    line = {"type": "LineString", "coordinates": ring.tolist()}
    features = [{"type": "Feature", "geometry": each} for each in ({"type": "Point"}, None, line)]
    for document in line, {"type": "FeatureCollection", "features": features}:
        (tmp_path / "map.geojson").write_text(json.dumps(document))
        assert playmill.track(tmp_path / "map.geojson", width=8)["length_px"] == pytest.approx(
            plain["length_px"], rel=1e-3
        )
    assert plain["scale"] == 24


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (gzip.compress(tile_file())[:-20], "truncated"),
        (gzip.compress(b" " * 2**26, 1), "unpacks to more than"),
        (tile_file()[:-5], "not valid JSON"),
        (b'{"a":' * 100_000, "nested too deeply"),
        (
            tile_file(((0, 0, 2, 3), (1, 0, 2, 2), (1, 1, 2, 0))),
            r"does not close: tile \(1, 1\) leads to \(0, 1\)",
        ),
        (tile_file(((0, 0, 2, 3), (1, 0, 2, 2), (1, 1, 5, 0))), "does not close.*meets no port"),
        (tile_file(((0, 0, 29, 0),)), "shape 29 is unknown"),
        (tile_file(((0, 0, 2, 4),)), "AlternativeId must be"),
        (tile_file(StartTileConnection=None), "StartTileConnection is missing"),
        (b'{"NeuralNetwork": {}}', "a network, not a track"),
        (b'{"type": "FeatureCollection", "features": []}', "has 0"),
        (b'{"type": "LineString", "coordinates": [[500000, 4000000], [1, 2]]}', "not longitudes"),
        (b"", "not a track"),
        (b"\n" * 2_000_000, "may have 1,000,000 lines"),
        (b"1," * 9000, "10,000 characters"),
        (table().replace("7.5", "wide", 9).replace("wide", "7.5", 8), "line 10, column 3: 'wide'"),
        (table(ELLIPSE * (1, 1, -1, 1)), "not positive"),
        (table(mark=";").replace("7.5", "7,5"), "a comma on line"),
        (table(np.ones((9, 7)), "s_m,x_m,y_m,psi_rad,kappa_radpm,vx_mps,ax_mps2"), "race line"),
        (table(ELLIPSE[:, :3], ""), "3 columns"),
        (table([("#DIV/0!", 1), *ELLIPSE[:, :2]], "x,y"), "line 2, column 1: '#DIV/0!'"),
        (table(ELLIPSE[:1]), "from 2"),
        (table(ELLIPSE[:, :2] * 1000, "x,y"), "times as long"),
        (table([(0, 0), (99, 0), (99, 1), (40, 1), (40, 90)], "x,y"), "runs into itself"),
        (npy(ELLIPSE)[:-8], "not a whole NumPy array"),
        (npy(ELLIPSE * np.nan), "not finite"),
        (npy(np.array([{}], object)), "not a whole NumPy array"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_bad_file_names_itself_and_the_cause(contents, cause):
    with pytest.raises(InputError, match=f"^given: .*{cause}"):
        read(contents, "given")


@given(st.sampled_from([tile_file(), table().encode(), npy(ELLIPSE)]), st.data())
def test_a_damaged_file_gives_a_track_or_a_message(whole, data):
    place = data.draw(st.integers(0, len(whole)))
    damaged = whole[:place] + data.draw(st.binary(max_size=4)) + whole[place + data.draw(st.integers(0, 9)) :]
    try:
        found = read(damaged).length > 0
    except InputError as error:
        found = str(error).startswith("track.csv: ")
    assert found


def test_whole_numbers_may_have_a_point():
    assert read(tile_file(StartTileConnection={"side": 2.0, "INDEX": 1.0})).length == read(tile_file()).length


def test_a_changed_file_is_read_again(tmp_path):
    lengths = []
    for size in 1, 2:
        (tmp_path / "a.csv").write_text(table(ELLIPSE[:, :2] * size, "x,y"))
        lengths.append(playmill.track(tmp_path / "a.csv")["length_px"])
    assert lengths[1] == pytest.approx(2 * lengths[0], rel=0.01)


def test_the_command_describes_and_draws(tmp_path):
    done = cli("track", "grand-prix", "--plot", tmp_path / "out.png", "--json")
    found = json.loads(done.stdout)
    assert (found["closed"], found["length_px"] / found["scale"]) == (True, pytest.approx(7000, rel=0.02))
    assert len(Image.open(tmp_path / "out.png").getcolors(2**16)) > 3
    wrong = cli("track", "ovall")
    assert (wrong.returncode, wrong.stderr) == (2, "Error: unknown track 'ovall'; did you mean 'oval'?\n")
