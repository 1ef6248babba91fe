"""Recordings of someone's driving: at each tick, the cropped frame and the newest raw packet."""

import logging
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numpy as np

from playmill.errors import InputError
from playmill.files import Source, numbered_folder
from playmill.learners.dreamer.replay import Replay, catalogue_of, read
from playmill.live.capture import FRAME
from playmill.live.guards import interruption
from playmill.live.line_follower import LineFollower
from playmill.live.packets import LARGEST, Sample, decode
from playmill.live.pads import NEUTRAL, Command
from playmill.live.profile import TICK, Profile, load_profile
from playmill.live.rig import HaltedError, Reading, open_rig
from playmill.live.telemetry import Heard
from playmill.settings import positive, seconds_in

_TIMES = ("time", "arrival", "changed", "frame_changed")
_TICK = np.dtype(
    [
        ("checksum", "<u4"),
        ("size", "<u4"),
        *((name, "<f8") for name in _TIMES),
        ("packet", "u1", (LARGEST,)),
        ("frame", "u1", FRAME),
        ("focused", "?"),
        ("last", "?"),
    ],
    align=True,
)
_KIND = {"game": "a live recording", "tick": TICK}
_KEYBOARD_SHARE = 0.5


def record(
    profile: Source | Profile = "forza-horizon",
    *,
    time: float | str = "10m",
    out: Source | None = None,
    budget_gb: float = 2,
    follow: float | None = None,
    settings: Mapping[str, Any] | None = None,
    on_heartbeat: Callable[[dict[str, float]], None] | None = None,
) -> dict[str, Any]:
    """Until `time` has been driven, the disk budget is spent, or Ctrl-C or the stop key comes.

    With `follow`, a script drives along the game's driving line, at about so many metres a second.
    """
    own, seconds = load_profile(profile, settings), seconds_in("time", time)
    room = positive("budget_gb", budget_gb) * 1e9 // _TICK.itemsize
    driver = None if follow is None else LineFollower(positive("follow", follow))
    named = None if out is None else Path(out).expanduser()
    if named and named.exists() and (named.is_file() or any(named.iterdir())):
        raise InputError(f"{out} already exists: a recording needs a new folder")
    driven = kept = steered = locked = 0
    with open_rig(own, drives=driver is not None) as rig:
        folder = named or numbered_folder(Path("recordings"), own.name)
        with (
            closing(Replay(folder, _TICK, _source(own), math.inf)) as ticks,
            suppress(KeyboardInterrupt, HaltedError),
        ):
            command, was_driving = NEUTRAL, False
            while driven * TICK < seconds and kept < room:
                reading = rig.tick(command)
                sample = reading.heard.sample
                driving = not interruption(reading._replace(handed_over=False), None, own.guards)
                command = driver.command(sample, reading.time) if driver and driving else NEUTRAL
                # Of a pause only its first tick is kept; and of another window, never a picture.
                if driving or was_driving:
                    blind = Reading(reading.time, reading.heard, focused=reading.focused)
                    ticks.add(_encoded(reading if driving else blind))
                    kept += 1
                driven, was_driving = driven + driving, driving
                steered += driving and abs(sample.steer) > 0.1
                locked += driving and abs(sample.steer) > 0.98
                if on_heartbeat:
                    on_heartbeat(rig.heartbeat() | {"seconds": driven * TICK})
    if locked > _KEYBOARD_SHARE * steered:
        logging.getLogger("playmill").warning(
            "Most of this steering is at full lock, as from a keyboard. That clones badly: use a stick."
        )
    return {
        "out": str(folder),
        "seconds": driven * TICK,
        "bytes": kept * _TICK.itemsize,
        "budget_spent": kept >= room,
        **rig.heartbeat(),
    }


def _source(profile: Profile) -> dict[str, Any]:
    return _KIND | {"capture.crop": list(profile.capture.crop)}


def _encoded(reading: Reading) -> np.ndarray:
    tick, heard = np.zeros(1, _TICK), reading.heard
    changed = math.nan if reading.frame_changed is None else reading.frame_changed
    for name, value in zip(_TIMES, (reading.time, heard.arrival, heard.changed, changed), strict=True):
        tick[name] = value
    tick["size"], tick["frame"], tick["focused"] = len(heard.packet), reading.frame, reading.focused
    tick["packet"][0, : len(heard.packet)] = np.frombuffer(heard.packet, np.uint8)
    return tick


def readings_in(folder: Source, profile: Profile | None = None) -> Iterator[Reading]:
    """It must have been cropped as `profile` says. Ticks that a crash damaged are left out."""
    if not any(Path(folder).expanduser().glob("*.steps")):
        raise InputError(f"{folder} is not a recording: make one with `playmill live record`")
    files = catalogue_of(Path(folder).expanduser(), _TICK, _source(profile) if profile else _KIND)
    return (each for path, count in files.items() for each in _readings(path, count))


def _readings(path: Path, count: int) -> Iterator[Reading]:
    for place in range(count):
        if read(path, place, ticks := np.zeros(1, _TICK)):
            tick = ticks[0]
            now, arrival, changed, frame_changed = (float(tick[name]) for name in _TIMES)
            packet = tick["packet"][: tick["size"]].tobytes()
            heard = Heard(packet, decode(packet) if packet else Sample(racing=False), arrival, changed)
            yield Reading(
                now,
                heard,
                tick["frame"],
                None if math.isnan(frame_changed) else frame_changed,
                bool(tick["focused"]),
            )


class Playback:
    """A recording's ticks. The packets tell what the player did."""

    def __init__(self, readings: Iterator[Reading]) -> None:
        self._readings = readings

    def tick(self, command: Command) -> Reading:
        if (reading := next(self._readings, None)) is None:
            raise HaltedError("the recording is over")
        return reading

    def applied(self, command: Command, readings: Sequence[Reading]) -> Command:
        samples = [each.heard.sample for each in readings]
        return Command(*np.mean([(each.steer, each.throttle - each.brake) for each in samples], 0).tolist())
