"""Pictures of the game's window, with the time at which each last changed."""

import sys
import time
from typing import Any, NamedTuple, Protocol

import numpy as np
from PIL import Image

from playmill.errors import PlaymillError
from playmill.extras import library
from playmill.live.desktop import Window
from playmill.live.profile import CaptureSettings, Region

Array = np.ndarray
FRAME = (64, 64, 3)
_KEPT_ROWS = 240


class Picture(NamedTuple):
    pixels: Array
    """[height, width] of BGRA words."""
    changed: float

    def part(self, region: Region, size: tuple[int, int]) -> Array:
        """RGB bytes. `size` is a width and a height."""
        height, width = self.pixels.shape
        image = Image.frombuffer("RGB", (width, height), self.pixels.tobytes(), "raw", "BGRX", 0, 1)
        box = region[0] * width, region[1] * height, region[2] * width, region[3] * height
        return np.asarray(image.resize(size, Image.Resampling.BOX, box))


class Capture(Protocol):
    def grab(self, window: Window) -> Picture | None: ...

    def close(self) -> None: ...


def open_capture(settings: CaptureSettings) -> Capture:
    windows = settings.method == "windows-capture" or (settings.method == "auto" and sys.platform == "win32")
    return WindowsCapture() if windows else MssCapture()


def _thinned(bgra: Array) -> Array:
    """A copy of every so-many-th pixel. Averaging all of a large screen would take most of a tick."""
    step = max(1, len(bgra) // _KEPT_ROWS)
    return bgra.view(np.uint32)[::step, ::step, 0].copy()


def _after(before: Picture | None, pixels: Array) -> Picture:
    if before is not None and np.array_equal(before.pixels, pixels):
        return before
    return Picture(pixels, time.perf_counter())


class MssCapture:
    """mss always gives a picture, so a freeze shows only in its contents."""

    def __init__(self) -> None:
        self._mss = library("mss", "live")
        self._screen: Any = None
        self._newest: Picture | None = None

    def grab(self, window: Window) -> Picture | None:
        self._screen = self._screen or self._mss.MSS()
        try:
            shot = self._screen.grab(
                {name: getattr(window, name) for name in ("left", "top", "width", "height")}
            )
        except self._mss.ScreenShotError:  # as when part of the window is off the screen
            return None
        self._newest = _after(self._newest, _thinned(np.asarray(shot)))
        return self._newest

    def close(self) -> None:
        if self._screen:
            self._screen.close()


class WindowsCapture:
    """Frames come on the library's thread, and only when the window changes."""

    def __init__(self) -> None:
        self._library = library("windows_capture", "live")
        self._control: Any = None
        self._newest: Picture | None = None
        self._closed = False

    def grab(self, window: Window) -> Picture | None:
        # A second capture in one process can crash, so there is never another.
        if self._closed:
            raise PlaymillError("the game's window has closed")
        self._control = self._control or self._start(window)
        return self._newest

    def close(self) -> None:
        if self._control and not self._control.is_finished():
            self._control.stop()

    def _start(self, window: Window) -> Any:
        # Windows 10 refuses any choice of `draw_border`.
        capture = self._library.WindowsCapture(
            cursor_capture=False, draw_border=None, window_hwnd=window.handle
        )

        # The library tells these two by their names.
        @capture.event
        def on_frame_arrived(frame: Any, _control: Any) -> None:
            self._newest = _after(self._newest, _thinned(frame.frame_buffer))

        @capture.event
        def on_closed() -> None:
            self._closed = True

        return capture.start_free_threaded()
