"""Listens to the game's packets, and keeps the newest good one."""

import socket
import threading
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import closing, suppress
from typing import Any, NamedTuple

from playmill.errors import InputError
from playmill.files import Source
from playmill.live.packets import LAYOUTS, SLED, BadPacketError, Sample, decode
from playmill.live.profile import Profile, TelemetrySettings, load_profile
from playmill.settings import seconds_in

_PROBE = 10
"""Packets that settle whether the layout is understood."""
_TIMESTAMP = slice(4, 8)


class Heard(NamedTuple):
    packet: bytes = b""
    sample: Sample = Sample(racing=False)
    arrival: float = -1e9
    """By this machine's clock. The packet's own timestamp wraps, repeats and steps coarsely."""
    changed: float = -1e9
    """When a packet last differed from the one before in more than its timestamp."""


class Telemetry:
    def __init__(self, settings: TelemetrySettings) -> None:
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        try:
            self._socket.bind((settings.address, settings.port))
        except (OSError, TypeError) as error:
            self._socket.close()
            cause = getattr(error, "strerror", error)
            raise InputError(f"cannot listen on {settings.address}, port {settings.port}: {cause}") from None
        self._socket.settimeout(0.1)
        self.newest, self.newest_racing = Heard(), Heard()
        self.packets = self.racing_packets = self.packet_bytes = 0
        self.dropped = Counter[str]()
        self._open = True
        self._thread = threading.Thread(target=self._listen, name="playmill-telemetry", daemon=True)
        self._thread.start()

    def is_understood(self) -> bool:
        """False until enough has come. It raises if what comes cannot be driven by."""
        if len(self.newest.packet) == SLED:
            raise InputError(
                'the packets are in the Sled layout, which has no position: choose "Dash" in the game'
            )
        dropped = self.dropped.copy()
        if dropped.total() >= _PROBE and dropped.total() > self.racing_packets:
            raise InputError(
                f"the packets are in no known layout: {dropped.total()} of {self.packets} have "
                f"{dropped.most_common(1)[0][0]} (the last had {self.packet_bytes} bytes)"
            )
        return self.racing_packets >= _PROBE

    def close(self) -> None:
        self._open = False
        self._thread.join()
        self._socket.close()

    def _listen(self) -> None:
        while self._open:
            with suppress(TimeoutError):
                # As large as any datagram: Windows raises if one does not fit.
                self._take(self._socket.recv(65536), time.perf_counter())

    def _take(self, packet: bytes, now: float) -> None:
        self.packets, self.packet_bytes = self.packets + 1, len(packet)
        try:
            sample = decode(packet)
        except BadPacketError as error:
            self.dropped[str(error)] += 1
            return
        before = self.newest.packet
        same = packet[_TIMESTAMP.stop :] == before[_TIMESTAMP.stop :] and packet[:4] == before[:4]
        self.newest = Heard(packet, sample, now, self.newest.changed if same else now)
        if sample.racing:
            self.racing_packets, self.newest_racing = self.racing_packets + 1, self.newest


def probe(
    profile: Source | Profile = "forza-horizon",
    seconds: float | str = 5,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Listen for a while, and say what came."""
    own, seconds = load_profile(profile, settings).telemetry, seconds_in("seconds", seconds)
    with closing(Telemetry(own)) as heard:
        time.sleep(seconds)
    packet, sample = heard.newest_racing[:2]
    last = {
        "speed": sample.speed,
        "position": None if len(packet) == SLED else list(sample.position),
        "world_velocity": list(sample.world_velocity),
        **{name: getattr(sample, name) for name in ("yaw", "pitch", "roll", "steer", "throttle", "brake")},
    }
    size = len(heard.newest.packet) or heard.packet_bytes or None
    return {
        "address": own.address,
        "port": own.port,
        "packets": heard.packets,
        "racing_packets": heard.racing_packets,
        "packets_per_second": heard.packets / seconds,
        "packet_bytes": size,
        "layout": LAYOUTS.get(size or 0),
        "dropped": dict(heard.dropped),
        "last": last if packet else None,
    }
