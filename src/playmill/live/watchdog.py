"""The pad lives in a process of its own, which makes it neutral when the loop goes quiet or dies."""

import json
import os
import queue
import signal
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress

from playmill.children import start_child
from playmill.errors import InputError, PlaymillError
from playmill.live.pads import NEUTRAL, Command, Pad, open_pad
from playmill.live.profile import Profile

QUIET_S = 0.3


class GuardedPad:
    """A command must be repeated at each tick to hold."""

    def __init__(self, profile: Profile) -> None:
        # In a session of its own, so that it outlives a kill of the whole group.
        self._process = start_child(__name__, start_new_session=True)
        assert self._process.stdout
        self._write(profile.plain())
        bad_input, failure = json.loads(self._process.stdout.readline() or '[false, "its process ended"]')
        if failure:
            self.close()
            raise (InputError if bad_input else PlaymillError)(f"pad: {failure}")

    def send(self, command: Command) -> None:
        self._write(command)

    def close(self) -> None:
        """The pad is neutral once this returns."""
        with suppress(OSError), self._process:
            pass

    def _write(self, message: object) -> None:
        assert self._process.stdin
        try:
            self._process.stdin.write(json.dumps(message).encode() + b"\n")
            self._process.stdin.flush()
        except OSError:
            raise PlaymillError("the pad's process has ended, so driving has stopped") from None


def guard(pad: Pad, lines: Iterable[bytes]) -> None:
    """Only changes are sent, so that a neutral pad leaves the pointer to its owner."""
    commands: queue.SimpleQueue[Command | None] = queue.SimpleQueue()

    def read() -> None:
        try:
            for line in lines:
                commands.put(Command(*json.loads(line)).bounded())
        finally:
            commands.put(None)

    threading.Thread(target=read, daemon=True).start()
    held = NEUTRAL
    try:
        while True:
            try:
                command = commands.get(timeout=QUIET_S)
            except queue.Empty:
                command = NEUTRAL
            if command is None:
                return
            if command != held:
                pad.send(held := command)
    finally:
        if held != NEUTRAL:
            pad.send(NEUTRAL)


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    # Not `sys.stdin`, whose lock the reading thread would still hold when Python shuts down.
    lines = os.fdopen(os.dup(0), "rb")
    try:
        pad = open_pad(Profile.parse(json.loads(lines.readline())))
    except PlaymillError as error:
        print(json.dumps([isinstance(error, InputError), str(error)]))
        return
    print(json.dumps([False, None]), flush=True)
    guard(pad, lines)


if __name__ == "__main__":
    _serve()
