"""The practice game's window: what it shows, and the pointer, keys and gamepad that it reads."""

import os
import sys
from typing import Any

import numpy as np

from playmill.errors import InputError
from playmill.extras import library
from playmill.live.pads import NEUTRAL, Command

SIZE = (320, 240)
_REACH = (150, 100)
_TEXTS = {
    "menu": ("PAUSED", "Escape: drive on", "R: reset the car", "X: restart the lap"),
    "reset": ("RESET THE CAR?", "Return: yes", "Escape: no"),
    "restart": ("BACK TO THE START?", "Return: yes", "Escape: no"),
    "notice": ("NEW CAR FOR SALE!", "Any button buys it"),
}
_PANELS = {"menu": "#18324f", "reset": "#4f3a18", "restart": "#3b184f", "notice": "#7a1626"}


class Window:
    def __init__(self) -> None:
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        # Its one small picture needs no OpenGL, which is slow where there is no GPU.
        os.environ.setdefault("SDL_FRAMEBUFFER_ACCELERATION", "0")
        self._pygame = pygame = library("pygame", "live")
        self._controllers = library("pygame._sdl2.controller", "live")
        if sys.platform == "linux":
            os.environ.setdefault("SDL_VIDEODRIVER", "x11")
        try:
            pygame.display.init()
        except pygame.error as error:
            raise InputError(f"the practice game needs a display: {error}") from None
        pygame.font.init()
        self._controllers.init()
        self._window, self._font = pygame.Window("Playmill practice", SIZE), pygame.font.Font(None, 24)
        self._other: Any = None
        self._pads: list[Any] = []
        self._command = NEUTRAL
        self._keys = {pygame.K_ESCAPE: "start", pygame.K_r: "l3", pygame.K_x: "x", pygame.K_RETURN: "a"}
        names = {"START": "start", "LEFTSTICK": "l3", "X": "x", "A": "a"}
        self._buttons = {getattr(pygame, f"CONTROLLER_BUTTON_{name}"): each for name, each in names.items()}
        self.closed = False
        self._focus(self._window)

    def read(self) -> tuple[Command, list[str]]:
        """The controls, and the buttons that went down since the last call."""
        pygame, pressed = self._pygame, []
        for event in pygame.event.get():
            if event.type in (pygame.QUIT, pygame.WINDOWCLOSE):
                self.closed = True
            elif event.type == pygame.MOUSEMOTION:
                across, down = (np.subtract(event.pos, np.array(SIZE) // 2) / _REACH).tolist()
                self._command = Command(across, -down).bounded()
            elif event.type == pygame.KEYDOWN:
                pressed.append(self._keys.get(event.key, "another key"))
            elif event.type == pygame.CONTROLLERDEVICEADDED:
                self._pads.append(self._controllers.Controller(event.device_index))
            elif event.type == pygame.CONTROLLERBUTTONDOWN:
                pressed.append(self._buttons.get(event.button, "another button"))
            elif event.type == pygame.CONTROLLERAXISMOTION:
                steer, throttle, brake = (
                    sum(
                        pad.get_axis(getattr(pygame, f"CONTROLLER_AXIS_{name}"))
                        for pad in self._pads
                        if pad.attached()
                    )
                    / 32767
                    for name in ("LEFTX", "TRIGGERRIGHT", "TRIGGERLEFT")
                )
                self._command = Command(steer, throttle - brake).bounded()
        return self._command, pressed

    def show(self, picture: np.ndarray, screen: str | None, speed: float) -> None:
        surface, (width, height) = self._window.get_surface(), SIZE
        surface.blit(self._pygame.image.frombuffer(picture, SIZE, "RGB"), (0, 0))
        if screen:
            surface.fill(_PANELS[screen], (width // 8, height // 5, width * 3 // 4, height * 3 // 5))
            for line, text in enumerate(_TEXTS[screen]):
                self._write(text, (width // 5, height // 4 + 8 + 28 * line))
        else:
            surface.fill("#14161a", (0, 0, width, height // 10))
            self._write("PRACTICE", (8, 4))
            self._write(f"{3.6 * speed:.0f} km/h", (width - 90, 4))
        self._window.flip()

    def keep_focus(self, keep: bool) -> None:
        """Otherwise a small window of its own takes it, as another program's would."""
        if not keep and self._other is None:
            self._other = self._pygame.Window("Another program", (40, 20), (0, 0))
            self._focus(self._other)
        elif keep and self._other is not None:
            self._focus(self._window)
            self._other.destroy()
            self._other = None

    def close(self) -> None:
        self._pygame.quit()

    def _focus(self, window: Any) -> None:
        window.focus(input_only=self._pygame.display.get_driver() == "x11")

    def _write(self, text: str, place: tuple[int, int]) -> None:
        self._window.get_surface().blit(self._font.render(text, True, "white"), place)
