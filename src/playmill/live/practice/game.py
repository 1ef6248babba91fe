"""The practice game's loop, menus and staging."""

import json
import math
import random
import socket
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

from playmill.errors import unknown
from playmill.files import Source
from playmill.games.racing.layout import TICKS_PER_SECOND
from playmill.live.line_follower import LineFollower
from playmill.live.packets import decode
from playmill.live.pads import NEUTRAL, Command
from playmill.live.practice.car import Car
from playmill.live.practice.situations import SITUATIONS, Frame, zeros_pause
from playmill.live.practice.window import SIZE, Window
from playmill.live.profile import Profile, load_profile
from playmill.settings import seconds_in

_DEMO_SPEED, _FRAMES_PER_PICTURE = 12.0, 2
_CALM_S = 1.0
_MENUS: dict[tuple[str | None, str], str | None] = {
    (None, "start"): "menu",
    ("menu", "start"): None,
    ("menu", "l3"): "reset",
    ("menu", "x"): "restart",
    **{
        (question, answer): after
        for question in ("reset", "restart")
        for answer, after in (("a", None), ("start", "menu"))
    },
}


def practice(
    profile: Source | Profile = "practice",
    *,
    track: str = "oval",
    demo: bool = False,
    stage: Sequence[str] = (),
    time: float | str | None = None,
    log: Source | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, int]:
    """Until the window is closed or `time` is up. With `demo` a script drives.

    `stage` names situations, or `all`, to play over and over while something else holds the controls. The
    script then drives too, so that nothing happens but what is staged.
    """
    port = load_profile(profile, settings).telemetry.port
    seconds = math.inf if time is None else seconds_in("time", time)
    names = list(SITUATIONS) if "all" in stage else [each.lower().replace("_", " ") for each in stage]
    for name in set(names) - SITUATIONS.keys():
        raise unknown("situation", name, ["all", *SITUATIONS])
    car = Car(track)
    car.step(NEUTRAL)
    car.picture(*SIZE)
    with ExitStack() as stack:
        window = stack.enter_context(closing(Window()))
        sender = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        file = (
            stack.enter_context(Path(log).expanduser().open("a", encoding="utf-8", buffering=1))
            if log
            else None
        )
        driver = LineFollower(_DEMO_SPEED, 0 if names else 1, seed) if demo or names else None
        game = _Game(car, window, driver, _over_and_over(names, seed), lambda line: file and file.write(line))
        with suppress(KeyboardInterrupt):
            for _ in _frames(seconds):
                if window.closed:
                    break
                for packet in game.frame():
                    sender.sendto(packet, ("127.0.0.1", port))
    return game.counts


def _frames(seconds: float) -> Iterator[None]:
    start = due = time.perf_counter()
    while due - start < seconds:
        yield
        now = time.perf_counter()
        due = max(due + 1 / TICKS_PER_SECOND, now - 0.1)
        time.sleep(max(0, due - now))


def _over_and_over(names: list[str], seed: int | None) -> Iterator[str]:
    chance = random.Random(seed)
    while names:
        yield from chance.sample(names, len(names))


class _Game:
    def __init__(
        self,
        car: Car,
        window: Window,
        driver: LineFollower | None,
        coming: Iterator[str],
        write: Callable[[str], object],
    ) -> None:
        self._car, self._window, self._driver, self._coming, self._write = car, window, driver, coming, write
        self.counts = {"staged": 0, "resets": 0, "wrong_presses": 0, "not_neutral": 0}
        self._menu: str | None = None
        self._next = next(coming, None)
        self._staged: str | None = None
        self._frames = self._began = self._held_since = 0
        self._last = Frame(car, car.packet())

    def frame(self) -> list[bytes]:
        """Gives the packets to send."""
        car, (command, pressed) = self._car, self._window.read()
        self._frames += 1
        for button in pressed:
            self._press(button)
        self._direct(command)
        if self._last.runs and self._menu is None:
            now = self._frames / TICKS_PER_SECOND
            car.step(self._driver.command(decode(car.packet().tobytes()), now) if self._driver else command)
        self._last = frame = self._scripted(command)
        self._window.keep_focus(frame.focused)
        if frame.draws and self._frames % _FRAMES_PER_PICTURE == 0:
            self._window.show(car.picture(*SIZE), frame.screen, car.speed)
        return [frame.packet.tobytes()] * frame.sends + frame.extra_packets

    def _scripted(self, command: Command) -> Frame:
        frame = Frame(
            self._car,
            self._car.packet(),
            (self._frames - self._began) / TICKS_PER_SECOND,
            self._frames == self._began,
        )
        if self._menu:
            zeros_pause(frame)
            frame.screen = self._menu
        elif self._staged:
            situation = SITUATIONS[self._staged]
            situation.script(frame)
            # The end of an interruption is long enough after its start for the pad to have let go.
            if situation.end and frame.seconds >= max(situation.seconds - 0.1, 0.6) and command != NEUTRAL:
                self._note("not_neutral", name=self._staged)
        return frame

    def _direct(self, command: Command) -> None:
        """A situation begins once someone has held the controls for a while."""
        if (
            self._staged
            and (self._frames - self._began) / TICKS_PER_SECOND >= SITUATIONS[self._staged].seconds
        ):
            self._finish()
        if self._staged or self._menu or (command == NEUTRAL and self._frames - self._held_since < 2):
            self._held_since = self._frames
        elif (
            self._next
            and self._frames - self._held_since > _CALM_S * TICKS_PER_SECOND
            and self._car.speed >= SITUATIONS[self._next].speed
        ):
            self._staged, self._next, self._began = self._next, next(self._coming), self._frames
            self._note("staged", name=self._staged, end=SITUATIONS[self._staged].end)

    def _press(self, button: str) -> None:
        shown, theirs = self._last.screen, self._last.screen != self._menu or not self._last.focused
        if theirs or (self._menu, button) not in _MENUS:
            self._note("wrong_presses", button=button, screen=shown)
            return
        if button == "a":
            self._car.put_down(self._car.place if self._menu == "reset" else 0)
            self._note("resets")
            self._finish()
        self._menu = self._last.screen = _MENUS[self._menu, button]

    def _finish(self) -> None:
        if self._staged:
            self._staged = None
            self._write(json.dumps({"time": time.time(), "event": "over"}) + "\n")

    def _note(self, event: str, **facts: object) -> None:
        self.counts[event] += 1
        self._write(json.dumps({"time": time.time(), "event": event, **facts}) + "\n")
