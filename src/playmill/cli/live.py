"""The commands of `playmill live`."""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import playmill.live
from playmill.cli import reports
from playmill.cli.options import device_option, json_option, print_report, set_option
from playmill.cli.reports import Report
from playmill.layering import read_toml

_SECONDS_BETWEEN_BEATS = 10.0


def _profile_options(default: str | None) -> Callable[..., Any]:
    shown = default or "the agent's own, or forza-horizon"
    profile = click.option("--profile", metavar="NAME|FILE", default=default, help=f"Default: {shown}.")
    port = click.option("--port", type=int, help="Of the telemetry. Short for --set telemetry.port=N.")
    return lambda command: profile(port(set_option("guards.corridor_m=12")(json_option(command))))


def _with_port(options: dict[str, Any]) -> dict[str, Any]:
    port = options.pop("port")
    return options | {"settings": options["settings"] | ({} if port is None else {"telemetry.port": port})}


def _training_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option("--preset", metavar="cpu|lean|full", help="Default: the profile's."),
        device_option,
        click.option("--threads", type=int, help="Default: every core."),
        click.option("--seed", type=int),
        click.option("--out", metavar="RUN", help="Default: a new folder under runs/."),
        click.option("--steps", metavar="N"),
        click.option("--time", metavar="90s|5m|2h", help="Default: 5m to pretrain, 8h to train."),
        click.option(
            "--init", metavar="AGENT", help="Start from this run, with its profile, route and recordings."
        ),
        click.option("--route", metavar="FILE", help="Default: that of --init, or route.json."),
    ):
        command = option(command)
    return _profile_options(None)(command)


def _say(line: str) -> None:
    click.echo(line, err=True)


def _heartbeat() -> Callable[[Report], None]:
    shown = time.monotonic()

    def show(row: Report) -> None:
        nonlocal shown
        if time.monotonic() - shown >= _SECONDS_BETWEEN_BEATS:
            shown = time.monotonic()
            _say(f"{reports.clock(row['seconds'])} | {reports.heartbeat_text(row)}")

    return show


def is_live_run(run: str) -> bool:
    config = Path(run).expanduser() / "config.toml"
    return config.is_file() and "profile" in read_toml(config)


def watch(start: Callable[..., Any], as_json: bool, *subject: Any, **options: Any) -> None:
    from playmill.cli.progress import ProgressView

    with ProgressView("Getting ready. Driving starts once the game is in front and sends packets.") as view:
        run = start(*subject, on_progress=view.update, **options)
    report = {"run": str(run.path), "stage": run.config.stage, "steps": run.steps, "seconds": run.seconds}
    following = ("train", "--init", run.path) if run.config.stage == "pretrain" else ("run", run.path)
    done = f"Trained for {run.steps:,} steps in {reports.clock(run.seconds)}."
    print_report(report, as_json, lambda _: f"{done} Next:\n  {reports.command('live', *following)}")


@click.group()
def live() -> None:
    """Drive a real game from its screen and telemetry. Try it with: playmill live practice"""


@live.command()
@click.option("--seconds", default="5", metavar="S", show_default=True)
@click.option("--address", metavar="IP", help="This machine's, for a console. Default: loopback.")
@_profile_options("forza-horizon")
def probe(as_json: bool, address: str | None, **options: Any) -> None:
    """Listen to the game's telemetry, and say what comes."""
    options["settings"] |= {} if address is None else {"telemetry.address": address}
    print_report(playmill.live.probe(**_with_port(options)), as_json, _probe_text)


@live.command()
@click.option("--capture", metavar="SCREEN", help="Save this screen's template, and check nothing.")
@click.option(
    "--seconds", default="10", metavar="S", show_default=True, help="That you have for each request."
)
@device_option
@_profile_options("forza-horizon")
def doctor(as_json: bool, capture: str | None, device: str | None, **options: Any) -> None:
    """Check the devices, the timing and the learner, with advice."""
    if capture:
        report = playmill.live.capture_screen(capture, ask=_say, **_with_port(options))
        print_report(report, as_json, "Wrote {out}.".format_map)
        return
    report = playmill.live.doctor(device=device or "auto", ask=_say, **_with_port(options))
    print_report(report, as_json, _doctor_text)
    sys.exit(0 if report["ok"] else 1)


@live.command()
@click.option("--track", default="oval", metavar="FILE|NAME", show_default=True)
@click.option("--demo", is_flag=True, help="A script drives, for you to record.")
@click.option("--stage", multiple=True, metavar="all|NAME", help="Strange situations to play, over and over.")
@click.option("--log", metavar="FILE.jsonl", help="Add what was staged, and each wrong press, to this file.")
@click.option("--time", metavar="90s|5m|2h", help="Default: until the window is closed.")
@click.option("--seed", type=int)
@_profile_options("practice")
def practice(as_json: bool, **options: Any) -> None:
    """Open a stand-in game. The pointer steers and pedals; Escape opens its menu."""
    from playmill.live.practice.game import practice as play

    text = "Staged {staged} situations; {resets} resets, {wrong_presses} presses into a wrong screen."
    print_report(play(**_with_port(options)), as_json, text.format_map)


@live.command()
@click.option(
    "--time", default="10m", metavar="90s|5m|2h", show_default=True, help="Of driving; pauses are left out."
)
@click.option("--out", metavar="FOLDER", help="Default: a new one under recordings/.")
@click.option("--budget-gb", type=float, default=2, show_default=True, help="Stop at this size.")
@click.option(
    "--follow", type=float, metavar="M/S", help="A script drives along the game's line, at this speed."
)
@_profile_options("forza-horizon")
def record(as_json: bool, **options: Any) -> None:
    """Record your driving. Ctrl-C or the stop key ends it."""
    _say("Recording starts once the game is in front and sends packets.")
    report = playmill.live.record(on_heartbeat=_heartbeat(), **_with_port(options))
    full = " The disk budget is spent." * report["budget_spent"]
    where = f"{report['out']} ({report['bytes'] / 1e6:,.0f} MB)"
    text = f"Recorded {reports.clock(report['seconds'])} of driving in {where}.{full}"
    print_report(report, as_json, lambda _: text)


@live.command()
@click.argument("source", metavar="RECORDING|FILE.csv")
@click.option(
    "--route", "--out", "out", default="route.json", metavar="FILE", show_default=True, help="To write."
)
@click.option("--closed/--open", default=None, help="Default: closed, if the car came round.")
@click.option("--profile", hidden=True, expose_value=False)
@json_option
def route(as_json: bool, **options: Any) -> None:
    """Make a route from a recording, or from a table of telemetry."""
    report = playmill.live.make_route(**options)
    kind = "a loop" if report["closed"] else "an open route"
    print_report(
        report, as_json, lambda _: f"Wrote {report['route']}: {kind} of {report['length_m']:,.0f} m."
    )


@live.command()
@click.argument("recordings", nargs=-1, required=True)
@_training_options
def pretrain(as_json: bool, **options: Any) -> None:
    """Learn from RECORDINGS, with the game closed."""
    watch(playmill.live.pretrain, as_json, **_with_port(options))


@live.command()
@click.argument("recordings", nargs=-1)
@_training_options
def train(as_json: bool, **options: Any) -> None:
    """Drive, and learn meanwhile. RECORDINGS are mixed in as demonstrations."""
    watch(playmill.live.train, as_json, **_with_port(options))


@live.command()
@click.argument("agent")
@click.option("--route", metavar="FILE", help="Default: the agent's own.")
@click.option("--laps", type=int, help="Stop after so many tries, each a lap or a crash.")
@click.option("--time", metavar="90s|5m|2h", help="Default: until Ctrl-C or the stop key.")
@_profile_options(None)
def run(as_json: bool, **options: Any) -> None:
    """Let AGENT drive, with no learning."""
    _say("Driving starts once the game is in front and sends packets.")
    print_report(playmill.live.run(on_heartbeat=_heartbeat(), **_with_port(options)), as_json, _run_text)


def _probe_text(report: Report) -> str:
    where, last = f"{report['address']}, port {report['port']}", report["last"]
    if not report["packets"]:
        return f"No packets came to {where}. Turn on Data Out in the game, and send it there."
    layout = report["layout"] or "no known layout"
    packets = f"{report['packets']:,} packets of {report['packet_bytes']} bytes"
    lines = [f"{packets} ({layout}); {report['racing_packets']:,} were racing."]
    lines += [f"{count:,} were dropped for {cause}." for cause, count in report["dropped"].items()]
    if last:
        place = ", ".join(f"{each:.1f}" for each in last["position"] or ())
        lines.append(
            f"The car was at {last['speed']:.1f} m/s"
            + (f", at ({place})." if place else "; this layout has no position.")
        )
    return "\n".join(lines)


def _doctor_text(report: Report) -> str:
    marks = {True: "ok", False: "FAIL", None: "note"}
    return "\n".join(
        f"{marks[each['ok']]:5}{each['check']}: {each['found']}"
        + (f"\n     {each['advice']}" if each["advice"] else "")
        for each in report["checks"]
    )


def _run_text(report: Report) -> str:
    median = f"; the median took {report['median_lap_s']:.2f} s" if report["laps"] else ""
    return f"Finished {report['laps']} of {report['tries']} laps, {report['in_a_row']} in a row{median}."
