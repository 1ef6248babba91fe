"""Every reader of documents, on whole ones with a part replaced or cut: it reads them, or says why not."""

import copy
import json
import tomllib
from contextlib import suppress
from importlib import resources
from pathlib import Path

import numpy as np
import pytest
import tomli_w
from hypothesis import given, settings
from hypothesis import strategies as st

import playmill
from playmill.files import load_arrays, save_arrays
from playmill.live.profile import load_profile
from playmill.live.route import load_route
from playmill.live.route_making import route_along
from playmill.runs.layers import configure
from playmill.runs.reference import networks

STORED = Path(__file__).parent / "stored/format-1"
ODD = [
    True,
    -1,
    0,
    3,
    2**62,
    1e300,
    0.5,
    float("nan"),
    "",
    "x",
    "../x.py",
    "\0",
    [],
    [[]],
    [1, "a"],
    {},
    {"a": {}},
]
RING = np.exp(2j * np.pi * np.arange(41) / 40)


def as_json(read):
    return lambda document, path: (path.write_text(json.dumps(document)), read(path))


def as_toml(read):
    return lambda document, path: (path.write_text(tomli_w.dumps(document)), read(path))


def as_agent(run):
    header, arrays = load_arrays(STORED / run / "agent.safetensors", "agent", 1)
    return (
        "a.safetensors",
        header,
        lambda each, path: (save_arrays(path, "agent", 1, each, arrays), playmill.load(path)),
    )


def as_config(run, game):
    document = tomllib.loads((STORED / run / "config.toml").read_text())
    return "a.toml", document, as_toml(lambda path: configure(game, None, path, {}))


READERS = {
    "evolution": ("a.evolution", json.loads(networks.driver("formula")), as_json(playmill.load)),
    "geojson": (
        "a.geojson",
        {
            "type": "Feature",
            "geometry": {"type": "LineString", "coordinates": [[z.real / 99, z.imag / 99] for z in RING]},
        },
        as_json(playmill.track),
    ),
    "route": (
        "a.json",
        json.loads(route_along(99 * np.column_stack([RING.real, 0 * RING.real, RING.imag])).encoded()),
        as_json(load_route),
    ),
    "profile": (
        "a.toml",
        tomllib.loads((resources.files("playmill.live") / "profiles/forza-horizon.toml").read_text("utf-8")),
        as_toml(load_profile),
    ),
    "ppo config": as_config("lost-cities", "lost-cities"),
    "cfr config": as_config("kuhn", "kuhn"),
    **{f"{run} agent": as_agent(run) for run in ("lost-cities", "racing", "dreamer")},
}


@pytest.mark.parametrize("name", READERS)
@settings(max_examples=40)
@given(data=st.data())
def test_a_document_with_an_odd_part_is_read_or_refused(name, data, tmp_path_factory):
    file, whole, read = READERS[name]
    read(whole, path := tmp_path_factory.getbasetemp() / file)
    part = document = copy.deepcopy(whole)
    while True:
        key = data.draw(st.sampled_from(list(part) if isinstance(part, dict) else range(len(part))))
        if not isinstance(part[key], dict | list) or not part[key] or data.draw(st.integers(0, 3)) == 3:
            break
        part = part[key]
    if (odd := data.draw(st.sampled_from([*ODD, None]))) is None:
        del part[key]
    else:
        part[key] = odd
    with suppress(playmill.InputError):
        read(document, path)


@pytest.mark.parametrize(
    ("file", "text", "repeats", "read", "cause"),
    [
        ("a.csv", b"1," * 4900 + b"\n", 1300, playmill.track, "6,000,000 cells"),
        ("a.json", b"[],", 1_200_000, playmill.track, "lists and objects"),
        ("a.json", b"[],", 1_200_000, load_route, "lists and objects"),
        ("a.toml", b"a.", 30_000, load_profile, "500 dots"),
    ],
    ids=["cells", "track", "route", "dots"],
)
def test_a_small_file_that_would_take_gigabytes_is_refused(file, text, repeats, read, cause, tmp_path):
    (tmp_path / file).write_bytes(text * repeats)
    with pytest.raises(playmill.InputError, match=cause):
        read(tmp_path / file)
