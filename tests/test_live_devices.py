"""The Windows back ends, on fakes that behave as vgamepad 0.2.0, windows-capture 2.0.1 and user32 do."""

import ctypes
import enum
import math
import os
import sys
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest
from live_tools import FORZA, car

import playmill
from playmill.live import rig as rig_module
from playmill.live.capture import Picture, WindowsCapture
from playmill.live.desktop import Window, WindowsDesktop
from playmill.live.pads import NEUTRAL, Command, VirtualPad
from playmill.live.profile import load_profile
from playmill.live.rig import Clock, HaltedError, Rig
from playmill.live.screens import Screens, save_template
from playmill.live.telemetry import Heard
from playmill.live.watchdog import guard

WINDOW = Window(77, 0, 0, 640, 480)
BITS = """DPAD_UP DPAD_DOWN DPAD_LEFT DPAD_RIGHT START BACK LEFT_THUMB RIGHT_THUMB
LEFT_SHOULDER RIGHT_SHOULDER GUIDE _ A B X Y"""


class Report(ctypes.Structure):
    _fields_ = [
        ("buttons", ctypes.c_ushort),
        ("brake", ctypes.c_byte),
        ("throttle", ctypes.c_byte),
        ("x", ctypes.c_short),
    ]


def fake_vgamepad(monkeypatch, failures=0):
    """Gives the reports that reached the driver. Only `update` sends one; values wrap, and NaN raises."""
    sent, left = [], [failures]

    class VX360Gamepad:
        def __init__(self):
            if left[0]:
                left[0] -= 1
                raise RuntimeError("The virtual device could not connect to ViGEmBus.")
            self.reset()

        def reset(self):
            self.report = Report()

        def left_joystick_float(self, x_value_float, y_value_float):
            self.report.x = round(x_value_float * 32767)

        def left_trigger_float(self, value_float):
            self.report.brake = round(value_float * 255)

        def right_trigger_float(self, value_float):
            self.report.throttle = round(value_float * 255)

        def press_button(self, button):
            self.report.buttons |= button

        def update(self):
            sent.append(
                (self.report.x, self.report.throttle % 256, self.report.brake % 256, self.report.buttons)
            )

    buttons = enum.IntFlag(
        "XUSB_BUTTON", {f"XUSB_GAMEPAD_{name}": 1 << bit for bit, name in enumerate(BITS.split())}
    )
    monkeypatch.setitem(
        sys.modules, "vgamepad", SimpleNamespace(VX360Gamepad=VX360Gamepad, XUSB_BUTTON=buttons)
    )
    return sent


def test_the_virtual_pad_gets_bounded_values_and_ends_neutral(monkeypatch):
    sent = fake_vgamepad(monkeypatch, failures=1)
    guard(
        VirtualPad(),
        [b"[1.5, 2, null]", b'[NaN, -0.2, "l3"]', b'[NaN, -0.2, "l3"]', b'[-1, 0, "down"]', b'[0, 0, "a"]'],
    )
    assert sent == [(32767, 255, 0, 0), (0, 0, 51, 0x40), (-32767, 0, 0, 2), (0, 0, 0, 0x1000), (0, 0, 0, 0)]


def test_a_missing_driver_or_library_is_named(monkeypatch):
    fake_vgamepad(monkeypatch, failures=9)
    with pytest.raises(playmill.PlaymillError, match=r"ViGEmBus driver|uinput"):
        VirtualPad()
    monkeypatch.setitem(sys.modules, "vgamepad", None)
    with pytest.raises(playmill.InputError, match=r'pip install "\.\[live\]"'):
        VirtualPad()


def test_the_watchdog_lets_go_when_the_loop_goes_quiet():
    sent, (out, into) = [], os.pipe()
    with os.fdopen(out, "rb") as lines:
        (thread := threading.Thread(target=guard, args=(SimpleNamespace(send=sent.append), lines))).start()
        os.write(into, b"[0.5, 1, null]\n")
        deadline = time.monotonic() + 30
        while len(sent) < 2 and time.monotonic() < deadline:
            time.sleep(0.01)
        assert sent == [Command(0.5, 1), NEUTRAL]
        os.close(into)
        thread.join()


class FakeWindowsCapture:
    made = []

    def __init__(
        self, cursor_capture=True, draw_border=None, monitor_index=None, window_name=None, window_hwnd=None
    ):
        assert draw_border is None, "Windows 10 cannot toggle the border"
        assert not self.made, "a second capture can crash"
        self.made.append(self)
        self.handlers, self.hwnd, self.stopped = {}, window_hwnd, False

    def event(self, handler):
        if handler.__name__ not in ("on_frame_arrived", "on_closed"):
            raise ValueError("Invalid Event Handler")
        self.handlers[handler.__name__] = handler
        return handler

    def start_free_threaded(self):
        assert len(self.handlers) == 2
        return SimpleNamespace(is_finished=lambda: self.stopped, stop=lambda: vars(self).update(stopped=True))

    def arrive(self, blue, green, red):
        """A view of rows with padding, which is then overwritten."""
        rows = np.zeros((1080, 4 * 1900 + 80), np.uint8)
        view = rows[:, : 4 * 1900].reshape(1080, 1900, 4)
        view[:] = blue, green, red, 255
        self.handlers["on_frame_arrived"](SimpleNamespace(frame_buffer=view), None)
        rows[:] = 0


def test_windows_capture_copies_each_frame_and_starts_once(monkeypatch):
    monkeypatch.setattr(FakeWindowsCapture, "made", [])
    monkeypatch.setitem(sys.modules, "windows_capture", SimpleNamespace(WindowsCapture=FakeWindowsCapture))
    capture = WindowsCapture()
    assert capture.grab(WINDOW) is None
    (native,) = FakeWindowsCapture.made
    native.arrive(1, 2, 3)
    first = capture.grab(WINDOW)
    assert (native.hwnd, first.part((0.1, 0.1, 0.9, 0.9), (4, 2)).tolist()) == (77, [[[3, 2, 1]] * 4] * 2)
    native.arrive(1, 2, 3)
    assert capture.grab(WINDOW).changed == first.changed
    native.arrive(9, 9, 9)
    assert capture.grab(WINDOW).changed > first.changed
    native.handlers["on_closed"]()
    with pytest.raises(playmill.PlaymillError, match="has closed"):
        capture.grab(WINDOW)
    capture.close()
    assert native.stopped


def fake_user32(state):
    def text(handle, buffer, size):
        buffer.value = state["titles"][handle.value][: size - 1]
        return len(buffer.value)

    def client(handle, box):
        box[0].right, box[0].bottom = state["size"]
        return handle.value in state["titles"]

    def corner(handle, point):
        point[0].x, point[0].y = 10, 30

    return SimpleNamespace(
        GetForegroundWindow=lambda: state["front"],
        GetWindowTextW=text,
        GetClientRect=client,
        ClientToScreen=corner,
        GetAsyncKeyState=lambda code: ctypes.c_short(state["keys"].get(code, 0)).value,
        SetProcessDPIAware=lambda: 1,
    )


def test_the_windows_desktop_knows_the_game_by_its_whole_title():
    state = {
        "titles": {1: "Forza Horizon 5 - Wiki - Browser", 2: "Forza Horizon 5"},
        "size": (800, 600),
        "keys": {},
        "front": 1,
    }
    desktop = WindowsDesktop(FORZA.window, ["f8", "f9"], fake_user32(state))
    for front, focused, known in (1, False, False), (2, True, True), (None, False, True), (1, False, True):
        state["front"] = front
        assert (desktop.has_focus(), desktop.window()) == (
            focused,
            Window(2, 10, 30, 800, 600) if known else None,
        )
    state["size"] = 0, 0
    assert desktop.window() is None
    for keys, pressed in ({0x77: 0x8001}, {"f8"}), ({0x77: 0x8001}, set()), ({0x78: 1}, {"f9"}), ({}, set()):
        state["keys"] = keys
        assert desktop.pressed() == pressed


def test_the_clock_counts_overruns_and_never_hurries(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(
        rig_module,
        "time",
        SimpleNamespace(perf_counter=lambda: now[0], sleep=lambda s: now.append(now.pop() + s)),
    )
    clock, starts = Clock(), []
    for work in 0.01, 0.049, 0.3, 0.01, 0.01, 0:
        clock.wait()
        starts.append(now[0])
        now[0] += work
    assert starts == pytest.approx([0, 0.05, 0.1, 0.4, 0.45, 0.5])
    assert (clock.ticks, clock.overruns) == (5, 1)


def test_the_rig_sends_nothing_to_another_window_or_against_the_person(monkeypatch):
    sent, state, stops = [], {"focus": True, "keys": set()}, []
    monkeypatch.setattr(rig_module._thread, "interrupt_main", lambda: stops.append(1))
    desktop = SimpleNamespace(
        window=lambda: None, has_focus=lambda: state["focus"], pressed=lambda: state["keys"]
    )
    telemetry = SimpleNamespace(is_understood=lambda: True, newest=Heard(b"", car()))
    rig, go = (
        Rig(FORZA, telemetry, desktop, None, SimpleNamespace(send=sent.append)),
        Command(math.inf, 7, "a"),
    )
    for focus, keys in (True, ()), (False, ()), (True, ["f8"]), (True, ()), (True, ["f8"]), (True, ["f9"]):
        state |= {"focus": focus, "keys": set(keys)}
        rig.tick(go)
    with pytest.raises(HaltedError):
        rig.tick(go)
    assert [each != NEUTRAL for each in sent] == [False, True, False, False, False, True, False]
    assert (sent[1], stops) == (Command(0, 1, "a"), [1])


def picture(seed, word=0, dial=True):
    """A road that changes, with a dial on it, and a word beside that."""
    pixels = (
        np.random.default_rng(seed)
        .integers(256, size=(12, 16, 4), dtype=np.uint8)
        .repeat(20, 0)
        .repeat(20, 1)
    )
    if dial:
        pixels[40:200, 40:160], pixels[100:140, 80:120] = 30, 220
        pixels[60:68, 50 + word : 70 + word] = 255
    return Picture(pixels.view(np.uint32)[..., 0], 0)


def test_a_template_knows_its_screen_on_any_background_and_no_other(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    whole = {"region": [0, 0, 1, 1]}
    profile = load_profile("practice", {"name": "mine", "screens.menu": whole, "screens.reset": whole})
    save_template(profile, "menu", [picture(seed) for seed in range(20)])
    screens = Screens(profile)
    assert screens.missing == ["driving", "reset", "restart"]
    assert [
        screens.showing(each) for each in (picture(99), picture(99, word=60), picture(99, dial=False))
    ] == [{"menu"}, set(), set()]
    with pytest.raises(playmill.InputError, match="nothing steady"):
        save_template(profile, "reset", [picture(seed, dial=False) for seed in range(20)])
    (tmp_path / "screens/mine/menu.png").write_text("no picture")
    with pytest.raises(playmill.InputError, match=r"menu\.png"):
        Screens(profile)
