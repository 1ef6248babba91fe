"""`playmill.check`: the reference cases on every device, and a receipt that another machine can compare."""

import gzip
import hashlib
import json
import os
import platform
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite.binding import get_host_cpu_name

from playmill import games
from playmill.engine import cache, cuda, gpu
from playmill.engine.device import CPU, Device
from playmill.engine.game import Game
from playmill.engine.threads import available_cores
from playmill.errors import InputError
from playmill.files import Source, read_input, write_output
from playmill.games.racing import tracks_of
from playmill.games.racing.documents import parsed, unpacked
from playmill.games.racing.evolution_file import Racer, read_racer, written_racer
from playmill.games.racing.options import Options
from playmill.games.racing.vehicles import VEHICLES
from playmill.runs.reference import cases, networks
from playmill.runs.reference.build import source_digest, versions

Receipt = dict[str, Any]
_FORMAT, _VERSION = "playmill check", 1
_MUST_AGREE = ("source_sha256", "settings", "network_json_sha256", "track_sha256")
_SCOPE = {
    "establishes": "If they match: on these inputs and this build, the devices bred the same networks and "
    "drove the same trajectories, bit for bit.",
    "does_not_establish": "That other inputs match; that PyTorch's training matches; that the simulator "
    "equals the game; that the game imports the candidate; or any speed.",
}


def check(
    *,
    network: Source | None = None,
    track: Source = "oval",
    vehicle: str | None = None,
    thorough: bool = False,
    receipt: Source | None = None,
    devices: Sequence[Device] | None = None,
) -> Receipt:
    """The receipt, which is also saved if `receipt` names a file. By default every device runs."""
    course, given = (
        games.make("racing", track=track),
        None if network is None else read_input(os.fspath(network)),
    )
    racers = _racers(given, str(network), vehicle)
    source, missing = given or networks.fixture(racers[0].options.vehicle), gpu.why_no_gpu()
    used = devices or [CPU, *([] if missing else [gpu.the_gpu()])]
    reports: list[Receipt] = [{"name": _name_of(each), "kind": each.name, "cases": {}} for each in used]
    candidates, differences, notes = (
        [],
        [],
        [f"only the CPU ran, since {missing}"] * (len(used) == 1 and bool(missing)),
    )
    for name, run in _cases(racers, course, thorough):
        outcomes = [run(each) for each in used]
        for report, outcome in zip(reports, outcomes, strict=True):
            report["cases"][name] = _summary(outcome)
        differences += [
            f"{name}, {found}"
            for each in outcomes[1:]
            if (found := cases.first_difference(outcomes[0], each))
        ]
        if name.startswith("network"):
            candidates.append(outcomes[0].at_end["network"][0].astype(float))
    for report in reports:
        report["sha256"] = _sha256(
            json.dumps({name: each["sha256"] for name, each in report["cases"].items()}).encode()
        )
    candidate, validates = _candidate(racers[0]._replace(genome=candidates[0]), source)
    result = {
        "format": _FORMAT,
        "format_version": _VERSION,
        "version": versions().get("playmill"),
        "source_sha256": source_digest(),
        "compiled": {"cpu": cache.loaded(), "cuda": dict(cuda.loaded)},
        "libraries": versions(),
        "settings": _settings([each.options.vehicle for each in racers], thorough),
        "network_json_sha256": _sha256(unpacked(source)),
        "network_gzip_sha256": _sha256(gzip.compress(unpacked(source), mtime=0)),
        "track": os.fspath(track),
        "track_sha256": _track_digest(course),
        "candidate_sha256": _sha256(candidate),
        "candidate_validates": validates,
        "devices": reports,
        "match": not differences if len(used) > 1 else None,
        "difference": next(iter(differences), None),
        "sound": validates,
        "notes": notes + list(_idle_drivers(reports[0])),
        **_SCOPE,
    }
    if receipt is not None:
        write_output(Path(receipt), json.dumps(result, indent=1).encode())
    return result


def _racers(given: bytes | None, name: str, vehicle: str | None) -> list[Racer]:
    chosen = [] if vehicle is None else [Options.parse({"vehicle": vehicle}).vehicle]
    if given is None:
        return [read_racer(networks.fixture(each)) for each in chosen or VEHICLES]
    try:
        racer = read_racer(given)
        return [
            racer._replace(options=Options.parse(racer.options.plain() | {"vehicle": each}))
            for each in chosen
        ] or [racer]
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _cases(
    racers: list[Racer], course: Game, thorough: bool
) -> Iterator[tuple[str, Callable[[Device], cases.Outcome]]]:
    for racer in racers:
        vehicle = racer.options.vehicle
        drive = partial(cases.race, read_racer(networks.driver(vehicle)), course, cases.DRIVER_TICKS)
        yield f"network, {vehicle}", partial(cases.race, racer, course, cases.TICKS)
        yield f"driver, {vehicle}", drive
        if thorough:
            yield f"crowd, {vehicle}", partial(drive, threads=available_cores(), cars=cases.CROWD)
    for name in games.names() if thorough else ():
        yield f"random play, {name}", partial(cases.random_play, games.make(name))


def _settings(vehicles: list[str], thorough: bool) -> Receipt:
    fixed = {
        "population": 1,
        "generations": 1,
        "ticks": cases.TICKS,
        "mutation": cases.MUTATION,
        "seed": cases.SEED,
    }
    return fixed | {
        "workers": 1,
        "elites": 0,
        "reward": "score",
        "vehicles": vehicles,
        "thorough": bool(thorough),
    }


def _summary(outcome: cases.Outcome) -> Receipt:
    """Short hashes of each field and each tick let two machines find where they part."""
    fields = {name: cases.bits_of(array) for name, array in outcome.over_time.items()}
    ticks = np.hstack([each.reshape(len(each), -1) for each in fields.values()])
    hashes = {name: _sha256(each.tobytes())[:16] for name, each in fields.items()}
    hashes |= {name: _sha256(cases.bits_of(each).tobytes())[:16] for name, each in outcome.at_end.items()}
    summary: Receipt = {"sha256": _sha256(json.dumps(hashes).encode())}
    if "velocity" in fields:
        right, end = outcome.over_time["right"] @ (1, 1j), outcome.at_end
        summary |= {
            "score": float(end["score"][0]),
            "top_speed": float(np.linalg.norm(outcome.over_time["velocity"], axis=1).max()),
            "degrees_turned": float(np.abs(np.angle(right[1:] * right[:-1].conj(), deg=True)).sum()),
            "wall_hits": int(end["collisions"].sum()),
        }
    return summary | {"fields": hashes, "ticks": " ".join(_sha256(each.tobytes())[:4] for each in ticks)}


def _idle_drivers(report: Receipt) -> Iterator[str]:
    for name, case in report["cases"].items():
        if name.startswith("driver") and not case["wall_hits"]:
            yield f"the {name} hit no wall on this track, so contact went unchecked for it"


def _candidate(racer: Racer, source: bytes) -> tuple[bytes, bool]:
    """Its file, and whether that reads back as the same network."""
    written = written_racer(racer, "candidate", source)
    try:
        return written, np.array_equal(read_racer(written).genome, racer.genome)
    except InputError:
        return written, False


def _track_digest(course: Game) -> str:
    """Of a file's bytes as given, or of a built-in track's walls."""
    assert isinstance(course.options, Options)
    return _sha256(
        next(iter(course.files.values()), None)
        or np.float32(tracks_of(course.options, {})[0][1].walls).tobytes()
    )


def _name_of(device: Device) -> str:
    return f"{platform.machine()} {get_host_cpu_name()}" if device is CPU else device.description


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def compare_receipts(first: Source, second: Source) -> Receipt:
    """Every device of both. Receipts of different inputs or builds are refused."""
    ours, theirs = map(_read, (first, second))
    for key in _MUST_AGREE:
        if ours[key] != theirs[key]:
            raise InputError(f"{first} and {second} are of different inputs or builds: their {key} differs")
    devices = ours["devices"] + theirs["devices"]
    try:
        found = [each for other in devices[1:] for each in _differences(devices[0], other)]
        named = [{"name": str(each["name"]), "sha256": str(each["sha256"])} for each in devices]
    except (KeyError, TypeError, AttributeError, ValueError):
        raise InputError(f"{first} or {second} is damaged: a device's report is not whole") from None
    return {"devices": named, "match": not found, "difference": next(iter(found), None)}


def _differences(ours: Receipt, theirs: Receipt) -> Iterator[str]:
    for name in ours["cases"] | theirs["cases"]:
        own, other = ours["cases"][name], theirs["cases"][name]
        if own["sha256"] != other["sha256"] or own["fields"] != other["fields"]:
            pairs = zip(own["ticks"].split(), other["ticks"].split(), strict=True)
            when = next(
                (f"first at tick {tick}" for tick, (a, b) in enumerate(pairs, 1) if a != b), "at the end"
            )
            fields = [field for field, digest in own["fields"].items() if digest != other["fields"][field]]
            yield f"{name}, {when}; the fields that ever differ are {', '.join(fields)}"


def _read(path: Source) -> Receipt:
    data = read_input(os.fspath(path))
    try:
        receipt = parsed(data)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if not isinstance(receipt, dict) or receipt.get("format") != _FORMAT:
        raise InputError(f"{path} is not a receipt of `playmill check`")
    if receipt.get("format_version") != _VERSION:
        raise InputError(
            f"{path} has format version {receipt.get('format_version')}, and this Playmill reads {_VERSION}"
        )
    if (
        set(_MUST_AGREE) - receipt.keys()
        or not isinstance(receipt.get("devices"), list)
        or not receipt["devices"]
    ):
        raise InputError(f"{path} is damaged: parts of it are missing")
    return receipt
