"""`playmill live doctor`: tries each device and the learner, and gives advice. It also captures templates."""

import statistics
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
import torch

from playmill.agents.dreamer.mind import decide, new_memories
from playmill.agents.dreamer.model import Model
from playmill.engine.contract import FEATURES
from playmill.engine.threads import available_cores
from playmill.errors import InputError, PlaymillError, unknown
from playmill.files import Source
from playmill.learners.dreamer.school import Plan
from playmill.learners.dreamer.settings import DreamerSettings
from playmill.learners.dreamer.sizing import threads_for
from playmill.learners.dreamer.trial import trial_updates
from playmill.live.drive import CAMERA
from playmill.live.guards import interruption
from playmill.live.packets import LAYOUTS
from playmill.live.pads import NEUTRAL, Command
from playmill.live.profile import TICK, TICKS_PER_DECISION, Profile, load_profile
from playmill.live.rig import Clock, Reading, Rig, open_rig
from playmill.live.screens import Screens, save_template
from playmill.live.training import dreamer_settings
from playmill.live.world import RATE, SPACES
from playmill.runs.devices import dreamers_device
from playmill.runs.process import training_process
from playmill.settings import seconds_in

Ask = Callable[[str], None]
_NUDGE = Command(steer=0.3)
_VIDEO_MEMORY_SHARE = 6.5 / 8


class Finding(NamedTuple):
    check: str
    ok: bool | None
    """None where it could not be tried."""
    found: str
    advice: str = ""


def doctor(
    profile: Source | Profile = "forza-horizon",
    *,
    seconds: float | str = 10,
    device: str = "auto",
    settings: Mapping[str, Any] | None = None,
    ask: Ask = lambda _: None,
) -> dict[str, Any]:
    """`ask` hears what the person should do next. They have `seconds` for each thing."""
    own, ticks = load_profile(profile, settings), round(seconds_in("seconds", seconds) / TICK) + 1
    learner = DreamerSettings.parse(dreamer_settings(own, "train"), "dreamer.")
    findings, used = [_templates(own)], dreamers_device(device, SPACES, learner).name
    with ExitStack() as stack:
        stack.enter_context(training_process())
        try:
            rig = stack.enter_context(open_rig(own))
            ask("Switch to the game, and leave the car at rest on a road.")
            readings = _watch(rig, ticks, lambda each: not interruption(each, None, own.guards))
            readings += _watch(rig, min(ticks, round(2 / TICK)))
            findings += [
                _capture(own, readings),
                _layout(rig, own),
                _quiet_scene(readings),
                _pad(rig, own, readings[-1]),
            ]
            findings += _under_load(rig, learner, used, ticks)
            ask("Now pause the game.")
            findings.append(_paused(rig, own, ticks))
        except PlaymillError as error:
            findings.append(Finding("devices", False, str(error), "Mend that, and run the doctor again."))
    checks = [each._asdict() | ({"advice": ""} if each.ok else {}) for each in findings]
    return {"profile": own.name, "ok": all(each.ok is not False for each in findings), "checks": checks}


def capture_screen(
    screen: str,
    profile: Source | Profile = "forza-horizon",
    *,
    seconds: float | str = 10,
    settings: Mapping[str, Any] | None = None,
    ask: Ask = lambda _: None,
) -> dict[str, Any]:
    """After `seconds`, watch the game for two more. What stays the same is the screen's template."""
    own, seconds, screen = load_profile(profile, settings), seconds_in("seconds", seconds), screen.lower()
    if screen not in own.screens:
        raise unknown("screen", screen, own.screens)
    with open_rig(own, drives=False) as rig:
        ask(f"Switch to the game and {own.screens[screen].about or 'show it'}. You have {seconds:g} s.")
        _watch(rig, round(seconds / TICK))
        pictures = [rig.picture if rig.tick(NEUTRAL).focused else None for _ in range(round(2 / TICK))]
    if None in pictures:
        raise InputError(f"no window with the title {own.window!r} was in front for the whole capture")
    return {"screen": screen, "out": str(save_template(own, screen, [each for each in pictures if each]))}


def _watch(
    rig: Rig, ticks: int, until: Callable[[Reading], object] = lambda _: False, command: Command = NEUTRAL
) -> list[Reading]:
    readings: list[Reading] = []
    while len(readings) < ticks and not (readings and until(readings[-1])):
        readings.append(rig.tick(command))
    return readings


def _templates(profile: Profile) -> Finding:
    missing = Screens(profile).missing
    found = f"missing: {', '.join(missing)}" if missing else f"all {len(profile.screens)} are there"
    return Finding(
        "templates", not missing, found, "Capture each with `playmill live doctor --capture NAME`."
    )


def _capture(profile: Profile, readings: list[Reading]) -> Finding:
    last = readings[-1]
    if last.frame_changed is None or not last.focused:
        found = f"no whole window with the title {profile.window!r} is in front"
        return Finding(
            "capture", False, found, "Start the game, click on it, and check `window` in the profile."
        )
    advice = "With two GPUs, use windows-capture, and run the game in a borderless window."
    return Finding(
        "capture",
        bool(last.frame.max() > 8),
        f"frames have a mean brightness of {last.frame.mean():.0f}",
        advice,
    )


def _layout(rig: Rig, profile: Profile) -> Finding:
    heard, own = rig.telemetry, profile.telemetry
    found = f"{heard.packets} packets, {heard.racing_packets} of them racing, {heard.dropped.total()} dropped"
    if heard.newest.packet:
        found = f"{LAYOUTS[len(heard.newest.packet)]}: {found}"
    advice = f"Turn on Data Out in the game, to {own.address}, port {own.port}, and leave its menus."
    return Finding("layout", heard.is_understood(), found, advice)


def _quiet_scene(readings: list[Reading]) -> Finding:
    ages = [each.time - each.frame_changed for each in readings if each.frame_changed is not None]
    if not ages:
        return Finding("frame age", None, "there was no picture", "Mend the capture first.")
    return Finding(
        "frame age",
        True,
        f"up to {max(ages):.2f} s on a quiet scene; it counts as lost only once the car moves",
    )


def _pad(rig: Rig, profile: Profile, last: Reading) -> Finding:
    if interruption(last, None, profile.guards):
        return Finding(
            "pad", None, "it was made, but the game was not being driven", "Leave the game's menus."
        )
    readings = _watch(
        rig,
        round(1 / TICK),
        lambda each: each.heard.sample.steer > 0.05 or interruption(each, None, profile.guards),
        _NUDGE,
    )
    rig.tick(NEUTRAL)
    answered = readings[-1].heard.sample.steer > 0.05
    found = (
        f"the game showed the steering after {len(readings)} ticks" if answered else "the game did not steer"
    )
    return Finding("pad", answered, found, "Unplug other pads, and set the game's dead zones to 0.")


def _under_load(rig: Rig, settings: DreamerSettings, device: str, ticks: int) -> Iterator[Finding]:
    """The learner flat out, beside ticks that decide as the actor does."""
    model, times, done = Model(SPACES, settings.network), list[float](), threading.Event()
    model.initial_weights(0)
    memories = new_memories(model, 0, np.arange(1))
    features = np.zeros((1, *SPACES.vectors[FEATURES]), np.float32)

    def think(reading: Reading) -> None:
        if rig.clock.ticks % TICKS_PER_DECISION == 0:
            decide(
                model,
                {CAMERA: reading.frame[None].copy(), FEATURES: features},
                np.zeros(0),
                memories,
                greedy=False,
            )

    with trial_updates(
        Plan(SPACES, settings, {}, device, 0, threads_for(model, settings, available_cores()))
    ) as update:

        def learn() -> None:
            while not done.is_set():
                times.append(update())

        times.append(update())
        _watch(rig, 2 * TICKS_PER_DECISION, think)
        (thread := threading.Thread(target=learn)).start()
        try:
            rig.clock = Clock()
            _watch(rig, ticks, think)
            yield _video_memory(device)
        finally:
            done.set()
            thread.join()
    clock, ratio = rig.clock, settings.batch_steps / statistics.median(times) / RATE
    found = f"it can replay {ratio:.0f} steps for each decision, and {settings.train_ratio:g} are asked"
    yield Finding(
        "train ratio",
        True if ratio >= settings.train_ratio else None,
        found,
        "It will run flat out. To spare the machine, lower dreamer.train_ratio, not the model.",
    )
    found = f"{clock.overruns} of {clock.ticks} overran; the longest took {1e3 * clock.longest:.0f} ms"
    advice = "Cap the game at 60 frames a second, and close other programs" + (
        "." if sys.platform == "win32" else ", or make its window smaller."
    )
    yield Finding("ticks", clock.overruns <= clock.ticks // 1000, found, advice)


def _video_memory(device: str) -> Finding:
    if device == "cpu":
        return Finding(
            "GPU memory",
            None,
            "the learner is on the CPU",
            "With an NVIDIA GPU, install PyTorch's CUDA build.",
        )
    free, total = torch.cuda.mem_get_info()
    found = f"the game and the learner use {(total - free) / 1e9:.1f} of {total / 1e9:.1f} GB"
    advice = "Lower the game's textures. Then shrink depth, length, batch and recurrent, down to lean."
    return Finding("GPU memory", total - free <= _VIDEO_MEMORY_SHARE * total, found, advice)


def _paused(rig: Rig, profile: Profile, ticks: int) -> Finding:
    # Also where the profile does not look for a frozen state.
    limits = profile.guards.model_copy(update={"frozen_s": profile.guards.frozen_s or 1.0})
    last = _watch(rig, ticks, lambda each: interruption(each, None, limits) in ("paused", "telemetry_lost"))[
        -1
    ]
    kind = interruption(last, None, limits)
    if kind not in ("paused", "telemetry_lost") or not rig.telemetry.racing_packets:
        return Finding(
            "pause",
            None,
            "no pause was seen",
            "If you did pause, this game hides it: do not pause it while an agent drives.",
        )
    frozen = kind == "paused" and last.heard.sample.racing
    found = "its packets freeze" if frozen else "it sends zeros" if kind == "paused" else "it stops sending"
    return Finding("pause", not frozen or profile.guards.frozen_s > 0, found, "Set guards.frozen_s = 0.15.")
