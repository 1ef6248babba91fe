"""What moves the car: a virtual Xbox pad, or X11's pointer and keys."""

import math
import sys
import time
from typing import NamedTuple, Protocol

from playmill.errors import InputError, PlaymillError
from playmill.extras import library
from playmill.live.desktop import X11Desktop
from playmill.live.profile import Profile

_XUSB = {
    **{name: f"DPAD_{name.upper()}" for name in ("up", "down", "left", "right")},
    **{name: name.upper() for name in ("a", "b", "x", "y", "start", "back")},
    **{"l3": "LEFT_THUMB", "r3": "RIGHT_THUMB", "lb": "LEFT_SHOULDER", "rb": "RIGHT_SHOULDER"},
}
_CREATION_TRIES = 3


class Command(NamedTuple):
    steer: float = 0.0
    """From −1, full left, to 1."""
    pedal: float = 0.0
    """From −1, full brake, to 1."""
    button: str | None = None

    def bounded(self) -> "Command":
        """vgamepad wraps a value that is too large, and raises on NaN."""
        steer, pedal = (min(max(float(each), -1.0), 1.0) if math.isfinite(each) else 0.0 for each in self[:2])
        return Command(steer, pedal, self.button)


NEUTRAL = Command()


class Pad(Protocol):
    def send(self, command: Command) -> None:
        """It holds until the next."""


def open_pad(profile: Profile) -> Pad:
    method = profile.pad.method
    return (
        VirtualPad()
        if method == "vgamepad" or (method == "auto" and sys.platform == "win32")
        else X11Pad(profile)
    )


class VirtualPad:
    def __init__(self) -> None:
        # Importing connects to the driver; and creating can fail once, and then work.
        for attempt in range(1, _CREATION_TRIES + 1):
            try:
                vgamepad = library("vgamepad", "live")
                self._pad, self._buttons = vgamepad.VX360Gamepad(), vgamepad.XUSB_BUTTON
                return
            except (RuntimeError, OSError) as error:
                if attempt == _CREATION_TRIES:
                    needs = "the ViGEmBus driver" if sys.platform == "win32" else "a writable /dev/uinput"
                    raise PlaymillError(
                        f"cannot make a virtual gamepad, which needs {needs}: {error}"
                    ) from None
                time.sleep(0.3)

    def send(self, command: Command) -> None:
        pad = self._pad
        pad.reset()
        pad.left_joystick_float(command.steer, 0.0)
        pad.right_trigger_float(max(command.pedal, 0.0))
        pad.left_trigger_float(max(-command.pedal, 0.0))
        if command.button:
            pad.press_button(self._buttons[f"XUSB_GAMEPAD_{_XUSB[command.button]}"])
        pad.update()


class X11Pad:
    """The pointer steers and pedals, from the centre of the game's window."""

    def __init__(self, profile: Profile) -> None:
        self._desktop = X11Desktop(profile.window, ())
        self._reach = profile.pad.reach
        self._x = library("Xlib.X", "live")
        for button in {each.press for each in profile.presses} - profile.pad.keys.keys():
            raise InputError(f"pad.keys: the recovery ladder presses {button}, and no key stands for it")
        self._codes: dict[str, int] = {
            button: self._desktop.key_code(key) for button, key in profile.pad.keys.items()
        }
        self._held = NEUTRAL

    def send(self, command: Command) -> None:
        display, x = self._desktop.display, self._x
        # Even a move of no length can change which of a menu's items is chosen.
        if command[:2] != self._held[:2] and (window := self._desktop.window()):
            across = window.left + window.width // 2 + round(command.steer * self._reach[0])
            down = window.top + window.height // 2 - round(command.pedal * self._reach[1])
            display.xtest_fake_input(x.MotionNotify, x=across, y=down)
        if command.button != self._held.button:
            for event, button in (x.KeyRelease, self._held.button), (x.KeyPress, command.button):
                if button:
                    display.xtest_fake_input(event, self._codes[button])
        self._held = command
        display.sync()
