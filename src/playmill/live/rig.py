"""The devices together, on a fixed clock."""

import _thread
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import NamedTuple, Protocol

import numpy as np

from playmill.errors import PlaymillError
from playmill.live.capture import FRAME, Capture, Picture, open_capture
from playmill.live.desktop import Desktop, open_desktop
from playmill.live.pads import NEUTRAL, Command, Pad
from playmill.live.profile import TICK, Profile
from playmill.live.telemetry import Heard, Telemetry
from playmill.live.watchdog import GuardedPad

_BLACK = np.zeros(FRAME, np.uint8)


class Reading(NamedTuple):
    """All that is known at one tick."""

    time: float
    heard: Heard
    frame: np.ndarray = _BLACK
    frame_changed: float | None = None
    """None while there is no picture."""
    focused: bool = True
    handed_over: bool = False


class HaltedError(PlaymillError):
    """There are no more ticks."""


class Ticks(Protocol):
    """A game in progress, or a recording of one."""

    def tick(self, command: Command) -> Reading:
        """Hold the command until the next tick."""

    def applied(self, command: Command, readings: Sequence[Reading]) -> Command:
        """What drove the car during these ticks."""


class Clock:
    """A tick overruns if its work is not done when the next is due. Missed ticks are not made up for."""

    def __init__(self) -> None:
        self.ticks = self.overruns = 0
        self.longest = 0.0
        self._due: float | None = None

    def wait(self) -> None:
        now = time.perf_counter()
        if self._due is None:
            self._due = now
            return
        self.ticks, self.longest = self.ticks + 1, max(self.longest, now - self._due)
        self.overruns += now > self._due + TICK
        self._due = max(self._due + TICK, now)
        time.sleep(self._due - now)

    def pause(self) -> None:
        """The time until the next wait is not a tick's work."""
        self._due = None


class Rig:
    def __init__(
        self, profile: Profile, telemetry: Telemetry, desktop: Desktop, capture: Capture, pad: Pad | None
    ) -> None:
        self._profile = profile
        self.telemetry = telemetry
        self._desktop = desktop
        self._capture = capture
        self._pad = pad
        self.clock, self.halted = Clock(), False
        self.deadline = math.inf
        self.picture: Picture | None = None
        self._understood = False
        self._reading = Reading(0, Heard(), focused=False)

    def tick(self, command: Command) -> Reading:
        if self._reading.time >= self.deadline:
            self.halted = True
        if self._pad:
            # Whatever a caller asks, nothing goes to another window, or against the person.
            allowed = self._reading.focused and not self._reading.handed_over and not self.halted
            self._pad.send(command.bounded() if allowed else NEUTRAL)
        if self.halted:
            raise HaltedError("driving has stopped")
        self.clock.wait()
        self._reading = self._read()
        return self._reading

    def applied(self, command: Command, readings: Sequence[Reading]) -> Command:
        """An episode ends at the first tick after which the pad would be held neutral."""
        return command.bounded()

    def heartbeat(self) -> dict[str, float]:
        return {
            "live/ticks": self.clock.ticks,
            "live/overruns": self.clock.overruns,
            "live/longest_tick_ms": 1e3 * self.clock.longest,
            "live/dropped": self.telemetry.dropped.copy().total(),
        }

    def _read(self) -> Reading:
        hotkeys, pressed, before = self._profile.hotkeys, self._desktop.pressed(), self.picture
        if hotkeys.stop in pressed:
            # As Ctrl-C does, which saves.
            self.halted = True
            _thread.interrupt_main()
        window = self._desktop.window()
        self.picture = picture = self._capture.grab(window) if window else None
        frame = (
            self._reading.frame
            if picture is before or not picture
            else picture.part(self._profile.capture.crop, FRAME[:2])
        )
        self._understood = self._understood or self.telemetry.is_understood()
        heard = self.telemetry.newest if self._understood else Heard()
        return Reading(
            time.perf_counter(),
            heard,
            frame,
            picture.changed if picture else None,
            self._desktop.has_focus(),
            self._reading.handed_over != (hotkeys.hand_over in pressed),
        )


@contextmanager
def open_rig(profile: Profile, drives: bool = True) -> Iterator[Rig]:
    """However the block ends, the pad is then neutral."""
    with ExitStack() as stack:
        telemetry = stack.enter_context(closing(Telemetry(profile.telemetry)))
        desktop = stack.enter_context(
            closing(open_desktop(profile.window, (profile.hotkeys.stop, profile.hotkeys.hand_over)))
        )
        capture = stack.enter_context(closing(open_capture(profile.capture)))
        pad = stack.enter_context(closing(GuardedPad(profile))) if drives else None
        rig = Rig(profile, telemetry, desktop, capture, pad)
        # The first tick opens the capture, which takes a while.
        rig.tick(NEUTRAL)
        rig.clock.pause()
        yield rig
