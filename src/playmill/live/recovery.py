"""Gets a crashed car back on the road, by the profile's ladder. Between presses the pad is neutral."""

import logging
import math
from collections.abc import Callable

from playmill.live.pads import NEUTRAL, Command
from playmill.live.profile import DRIVING, Press, Profile, Rung
from playmill.live.referee import Referee
from playmill.live.rig import Reading, Ticks

_HOLD_TICKS, _PRESS_TRIES = 2, 3
_STILL_M_S, _STILL_S = 0.3, 0.5
_LONGEST_REST_S = 30.0
# Or a menu can open in time to see the stick, or the pointer, go back to the centre.
_LET_GO_S = 0.25
_MOVED_M = 3.0


class _TakenOverError(Exception):
    """The person has the car, and will leave it where they like."""


class Waiter:
    """All that happens between episodes, where nothing may be pressed."""

    def __init__(self, ticks: Ticks, referee: Referee, profile: Profile) -> None:
        self._ticks, self._referee, self._profile = ticks, referee, profile
        self.reading: Reading
        self.interruption: str | None = None

    def tick(self, command: Command = NEUTRAL) -> None:
        self.reading = self._ticks.tick(command)
        self.interruption = self._referee.look(self.reading)

    def wait(self, condition: Callable[[], bool], held_s: float = 0, within_s: float = math.inf) -> bool:
        """Until it has held for so long. Time without the focus does not count against `within_s`."""
        self.tick()
        since = None
        while True:
            now = self.reading.time
            since = (now if since is None else since) if condition() else None
            if since is not None and now - since >= held_s - 1e-6:
                return True
            if within_s <= 0:
                return False
            self.tick()
            within_s -= (self.reading.time - now) * self.reading.focused

    def is_ready(self) -> bool:
        return not self.interruption and self._referee.is_ready

    def recover(self, restart: bool) -> str:
        """Gives what brought the car back."""
        self._referee.forget_place()
        self.wait(self.is_ready, self._profile.recovery.settled_s)
        return "waiting"


class Ladder(Waiter):
    def __init__(
        self, ticks: Ticks, referee: Referee, profile: Profile, showing: Callable[[], set[str]]
    ) -> None:
        """`showing` gives the templates that match just now."""
        super().__init__(ticks, referee, profile)
        self._showing, self._settings, self._climbing = showing, profile.recovery, False

    def tick(self, command: Command = NEUTRAL) -> None:
        super().tick(command)
        if self._climbing and self.reading.handed_over:
            raise _TakenOverError

    def recover(self, restart: bool) -> str:
        """With `restart`, only by rungs that go back to the route's start."""
        rungs = [rung for rung in self._settings.ladder if rung.restarts or not restart]
        self._climbing = True
        try:
            if rungs and (name := self._climb(rungs)):
                return name
        except _TakenOverError:
            return "the person"
        finally:
            self._climbing = False
        logging.getLogger("playmill").warning(
            "Waiting in neutral until someone puts the car back on the route."
        )
        self.tick()
        place = self.reading.heard.sample.position
        self.wait(
            lambda: not self.interruption and math.dist(place, self.reading.heard.sample.position) > _MOVED_M
        )
        return super().recover(restart)

    def _climb(self, rungs: list[Rung]) -> str | None:
        left, rest = self._settings.give_up_s, 1.0
        while left > 0:
            # A menu that someone else opened is theirs for as long as they like.
            self.wait(lambda: self._shows(DRIVING), _LET_GO_S)
            start = self.reading.time
            for rung in rungs:
                if self._try(rung):
                    return rung.name
            self.wait(lambda: False, within_s=rest)
            left, rest = left - (self.reading.time - start), min(2 * rest, _LONGEST_REST_S)
        return None

    def _try(self, rung: Rung) -> bool:
        if not all(self._press(step) for step in rung.steps):
            return False
        prompts, still_since = rung.prompts, None

        def is_back() -> bool:
            nonlocal prompts, still_since
            sample, now = self.reading.heard.sample, self.reading.time
            still_since = (now if still_since is None else still_since) if sample.speed < _STILL_M_S else None
            if (
                rung.prompt
                and prompts
                and still_since is not None
                and now - still_since >= _STILL_S
                and self._shows(rung.prompt.screen)
            ):
                self._tap(rung.prompt)
                prompts, still_since = prompts - 1, None
            if not self.interruption and not self._referee.is_ready:
                self._referee.forget_place()
            return self.is_ready() and self._shows(DRIVING)

        self._referee.forget_place()
        back = self.wait(is_back, self._settings.settled_s, rung.seconds)
        end = self.reading.time + rung.brake_s
        while self.reading.time < end and self._shows(DRIVING):
            self.tick(Command(pedal=-1))
        return back

    def _press(self, step: Press) -> bool:
        """Again if the screen stays, since games lose presses."""
        patience = self._settings.patience_s
        for _ in range(_PRESS_TRIES):
            if not self.wait(lambda: self._shows(step.screen), within_s=patience):
                return False
            self._tap(step)
            if self.wait(lambda: self.reading.focused and not self._shows(step.screen), within_s=patience):
                return True
        return False

    def _tap(self, step: Press) -> None:
        for _ in range(_HOLD_TICKS):
            self.tick(Command(button=step.press))
        self.wait(lambda: False, within_s=step.wait)

    def _shows(self, screen: str) -> bool:
        """A picture that has frozen confirms nothing. Driving also needs live packets, and no menu on top."""
        if self.interruption in ("focus_lost", "frame_lost") or self.reading.frame_changed is None:
            return False
        showing = self._showing()
        if screen != DRIVING:
            return screen in showing
        return not self.interruption and showing == {DRIVING} & self._profile.screens.keys()
