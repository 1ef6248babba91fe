"""The game's window, whether it has the focus, and the hotkeys: on Windows and on X11."""

import ctypes
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from ctypes import wintypes
from typing import Any, NamedTuple, Protocol

from playmill.errors import InputError, PlaymillError
from playmill.extras import library


class Window(NamedTuple):
    """Its inside, on the screen."""

    handle: int
    left: int
    top: int
    width: int
    height: int


class Desktop(Protocol):
    def window(self) -> Window | None:
        """The game's, while it shows."""

    def has_focus(self) -> bool: ...

    def pressed(self) -> set[str]:
        """The hotkeys that went down since the last call, whichever window had the focus."""

    def close(self) -> None: ...


def open_desktop(title: str, hotkeys: Sequence[str]) -> Desktop:
    if sys.platform == "win32":
        return WindowsDesktop(title, hotkeys, ctypes.WinDLL("user32"))
    return X11Desktop(title, hotkeys)


def _matcher(title: str) -> Any:
    # The whole title: a browser's page about the game must never count as the game.
    return re.compile(title, re.IGNORECASE).fullmatch


class WindowsDesktop:
    _VK_F1, _DOWN, _TAPPED = 0x70, 0x8000, 0x0001

    def __init__(self, title: str, hotkeys: Sequence[str], user32: Any) -> None:
        self._matches, self._user32, self._handle = _matcher(title), user32, 0
        self._codes = {key: self._VK_F1 + int(key[1:]) - 1 for key in hotkeys}
        self._held: set[str] = set()
        user32.GetForegroundWindow.restype = wintypes.HWND
        # Otherwise a scaled display reports sizes that are not in pixels.
        user32.SetProcessDPIAware()
        self.pressed()

    def window(self) -> Window | None:
        """It is known once it has had the focus."""
        self.has_focus()
        handle, box, corner = wintypes.HWND(self._handle), wintypes.RECT(), wintypes.POINT()
        # A minimised window has no inside.
        if (
            not self._handle
            or not self._user32.GetClientRect(handle, ctypes.pointer(box))
            or not box.right * box.bottom
        ):
            return None
        self._user32.ClientToScreen(handle, ctypes.pointer(corner))
        return Window(self._handle, corner.x, corner.y, box.right, box.bottom)

    def has_focus(self) -> bool:
        handle, title = self._user32.GetForegroundWindow(), ctypes.create_unicode_buffer(512)
        if (
            not handle
            or not self._user32.GetWindowTextW(wintypes.HWND(handle), title, len(title))
            or not self._matches(title.value)
        ):
            return False
        self._handle = handle
        return True

    def pressed(self) -> set[str]:
        states = {key: self._user32.GetAsyncKeyState(code) for key, code in self._codes.items()}
        fresh = {key for key, state in states.items() if state & (self._DOWN | self._TAPPED)} - self._held
        self._held = {key for key, state in states.items() if state & self._DOWN}
        return fresh

    def close(self) -> None:
        """It holds nothing."""


class X11Desktop:
    _DEPTH = 3

    def __init__(self, title: str, hotkeys: Sequence[str]) -> None:
        self._x, errors = library("Xlib.X", "live"), library("Xlib.error", "live")
        try:
            self.display = library("Xlib.display", "live").Display()
        except (errors.DisplayError, OSError, OverflowError) as error:
            raise InputError(f"live games need Windows, or an X11 display: {error}") from None
        # A window can vanish between any two requests.
        self._gone, self._matches, self._root = errors.XError, _matcher(title), self.display.screen().root
        self.display.set_error_handler(lambda *_: None)
        self._game: Any = None
        self._closed = errors.ConnectionClosedError
        self._codes = {self.key_code(key.upper()): key for key in hotkeys}
        self._held: set[int] = set()
        for code in self._codes:
            self._root.grab_key(
                code, self._x.AnyModifier, False, self._x.GrabModeAsync, self._x.GrabModeAsync
            )

    def key_code(self, name: str) -> int:
        symbol = library("Xlib.XK", "live").string_to_keysym(name)
        if not symbol or not (code := self.display.keysym_to_keycode(symbol)):
            raise InputError(f"X11 has no key named {name!r}; names are like Escape, Return, Down and r")
        return code

    def window(self) -> Window | None:
        with suppress(self._gone):
            if self._game is None:
                self._game = next(filter(self._is_game, self._below(self._root, self._DEPTH)), None)
            if self._game is not None and self._game.get_attributes().map_state == self._x.IsViewable:
                size, corner = self._game.get_geometry(), self._root.translate_coords(self._game, 0, 0)
                return Window(self._game.id, corner.x, corner.y, size.width, size.height)
        self._game = None
        return None

    def has_focus(self) -> bool:
        with suppress(self._gone):
            focus = self.display.get_input_focus().focus
            # With no window manager, keys go to the window under the pointer.
            if focus == self._x.PointerRoot:
                focus = self._root.query_pointer().child
            while focus and self._game is not None:
                if focus.id == self._game.id:
                    return True
                focus = focus.query_tree().parent
        return False

    def pressed(self) -> set[str]:
        """The grab catches the shortest tap, and the key map works while a game holds the keyboard."""
        try:
            keymap = self.display.query_keymap()
        except self._closed:
            raise PlaymillError("the X11 display has closed") from None
        events = [self.display.next_event() for _ in range(self.display.pending_events())]
        held = {code for code in self._codes if keymap[code // 8] >> code % 8 & 1}
        tapped = {event.detail for event in events if event.type == self._x.KeyPress}
        fresh, self._held = (held | tapped) - self._held, held
        return {key for code, key in self._codes.items() if code in fresh}

    def close(self) -> None:
        with suppress(Exception):  # the display may have gone first
            self.display.close()

    def _below(self, window: Any, depth: int) -> Iterator[Any]:
        for child in window.query_tree().children if depth else ():
            yield child
            yield from self._below(child, depth - 1)

    def _is_game(self, window: Any) -> bool:
        names = (
            window.get_full_property(self.display.get_atom(each), 0) for each in ("_NET_WM_NAME", "WM_NAME")
        )
        titled = any(self._matches(bytes(each.value).decode("utf-8", "replace")) for each in names if each)
        return titled and window.get_attributes().map_state == self._x.IsViewable
