"""The commands. Each imports what it needs when it runs, so that `--help` is instant."""

import signal
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

import playmill
import playmill.live
from playmill.cli import games, live, reports, web
from playmill.cli.options import assignments, device_option, json_option, print_report, set_option
from playmill.errors import InputError, PlaymillError

if TYPE_CHECKING:
    from playmill.runs.api import Run


_SHORT_FOR = {
    "track": "game.track",
    "vehicle": "game.vehicle",
    "ticks": "game.ticks",
    "width": "game.width",
    "report_on": "evaluation.tracks",
    "population": "evolve.population",
    "mutation": "evolve.mutation",
    "reward": "evolve.rewards",
}
_width_option = click.option(
    "--width", type=float, metavar="METRES", help="Of a track file that has none. Default: 12."
)
_cluster_option = click.option("--cluster", metavar="local|ADDRESS", help="Share the work out with Ray.")
_own_game_option = click.option("--game", metavar="FILE.py", help="Its game, if that is not built in.")
_plot_option = click.option(
    "--plot", metavar="OUT.png", help="Racing: draw it here. eval also films OUT.gif."
)


def _race_options(command: Callable[..., None]) -> Callable[..., None]:
    track = click.option("--track", multiple=True, metavar="FILE|NAME", help="Racing: one or more tracks.")
    vehicle = click.option("--vehicle", metavar="formula|rally|snowmobile|truck")
    ticks = click.option(
        "--ticks", type=int, help="An episode's length, at 60 a second. Default: by the track's."
    )
    return track(vehicle(ticks(_width_option(command))))


def _expanded(options: dict[str, Any]) -> dict[str, Any]:
    """With the options that are short for a setting moved into `settings`."""
    given = {
        _SHORT_FOR[name]: each
        for name, each in options.items()
        if name in _SHORT_FOR and each not in (None, (), {})
    }
    rest = {name: each for name, each in options.items() if name not in _SHORT_FOR}
    return rest | {"settings": options["settings"] | given}


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="playmill")
def cli() -> None:
    """Train game-playing agents in minutes. Start with: playmill train lost-cities"""


@cli.command()
@click.argument("game")
@click.option("--learner", metavar="ppo|cfr|evolve|dreamer", help="The algorithm. Each game has its default.")
@click.option("--time", metavar="90s|5m|2h", help="Training time. Each game has its default.")
@click.option("--steps", metavar="N", help="Decisions to train on, as in 500k. Such a run repeats exactly.")
@click.option("--out", metavar="RUN", help="The run's folder. Default: a new one under runs/.")
@click.option("--seed", type=int, help="Default: a fresh one, which config.toml records.")
@click.option("--threads", type=int, help="Default: every core.")
@device_option
@_cluster_option
@click.option("--preset", metavar="NAME", help="One of the game's presets; see `playmill games`.")
@click.option("--config", metavar="FILE.toml", help="Settings, such as another run's config.toml.")
@click.option("--init", "--network", metavar="AGENT", help="Start from this agent, or .evolution file.")
@_race_options
@click.option(
    "--report-on", multiple=True, metavar="FILE|NAME", help="Other tracks to drive when training ends."
)
@click.option("--population", type=int, help="Evolution: networks in a generation.")
@click.option("--generations", metavar="N", help="A budget in generations. Such a run repeats exactly.")
@click.option("--mutation", type=float, help="The noise on a child, as a share of that in a new network.")
@click.option("--reward", multiple=True, metavar="NAME=WEIGHT", callback=assignments, help="As in score=3.")
@set_option("game.colours=6")
@json_option
def train(game: str, as_json: bool, **options: Any) -> None:
    """Train an agent for GAME: a name from `playmill games`, your own FILE.py, or gym:ID."""
    _watch(playmill.train, game, game, _expanded(options), as_json)


@cli.command()
@click.argument("run")
@click.option("--time", metavar="90s|5m|2h", help="The run's new total time.")
@click.option("--steps", metavar="N", help="The run's new total of steps.")
@click.option("--generations", metavar="N", help="The run's new total of generations.")
@device_option
@_own_game_option
@_cluster_option
@json_option
def resume(run: str, game: str | None, cluster: str | None, as_json: bool, **options: Any) -> None:
    """Go on with RUN from its newest checkpoint."""
    if live.is_live_run(run):
        live.watch(playmill.live.resume, as_json, run, **options)
    else:
        _watch(playmill.resume, run, game, options | {"game": game, "cluster": cluster}, as_json)


def _watch(
    start: Callable[..., "Run"], subject: str, game: str | None, options: dict[str, Any], as_json: bool
) -> None:
    from playmill.cli.progress import ProgressView

    naming = reports.naming(game, options.get("settings", {}))
    with ProgressView(naming=naming) as view:
        run = start(subject, on_progress=view.update, **options)
    report = {"run": str(run.path), "game": run.agent.game.name, "steps": run.steps, "seconds": run.seconds}
    print_report(
        report | {"learner": run.config.learner, "seed": run.config.seed, "results": run.results},
        as_json,
        lambda report: reports.run_text(report, naming),
    )


@cli.command("eval")
@click.argument("agent")
@click.option("--game", metavar="GAME", help="Default: the game that the agents play.")
@click.option("--against", metavar="AGENT", help="Default: the game's strongest bot.")
@click.option("--games", type=int, help="Games to play. Default: 10,000, or 20 tries on each track.")
@click.option("--seed", type=int, default=0, show_default=True, help="Fixes the deals.")
@set_option("game.colours=6")
@click.option("--greedy/--sample", default=None, help="How AGENT picks. Default: as its file says.")
@_race_options
@_plot_option
@json_option
def evaluate(as_json: bool, **options: Any) -> None:
    """Measure AGENT: a run folder, an agent file, a .evolution file or a bot's name."""
    result = playmill.evaluate(**_expanded(options))
    for key, each in options["settings"].items():
        click.echo(f"Played with {key}={each}.", err=True)
    print_report(result, as_json, reports.result_text)


@cli.command()
@click.argument("agent")
@click.argument("out")
@click.option(
    "--winner", metavar="fittest|fastest|clean", default="fittest", help="Which of a run's winners."
)
@_own_game_option
@click.option("--gzip", is_flag=True, help="Compress the file.")
@json_option
def export(as_json: bool, **options: Any) -> None:
    """Write AGENT to OUT.onnx, or a racer to OUT.evolution for AI Learns To Drive."""
    print_report({"out": str(playmill.export(**options))}, as_json, "Wrote {out}.".format_map)


@cli.command()
@click.argument("name", metavar="FILE|NAME")
@_width_option
@click.option("--scale", type=float, help="Pixels for each unit. Default: the median width becomes 192 px.")
@_plot_option
@json_option
def track(as_json: bool, **options: Any) -> None:
    """Describe a track: a file, oval, terrains, eight, grand-prix or generated:SEED."""
    print_report(playmill.track(**options), as_json, reports.track_text)


@cli.command()
@click.option("--network", metavar="FILE", help="A .evolution file, in place of the built-in fixture.")
@click.option("--track", metavar="FILE|NAME", default="oval", show_default=True)
@click.option("--vehicle", metavar="V", help="Default: all four, or the network's own.")
@click.option("--thorough", is_flag=True, help="Add hundreds of cars, and random play of the other games.")
@click.option("--receipt", metavar="OUT.json", help="Save the receipt here.")
@click.option("--compare", nargs=2, metavar="A.json B.json", help="Compare two receipts, and run nothing.")
@json_option
def check(compare: tuple[str, str] | None, as_json: bool, **options: Any) -> None:
    """Run a short reference race on every device, and compare the results bit for bit."""
    report = playmill.compare_receipts(*compare) if compare else playmill.check(**options)
    print_report(report, as_json, reports.check_text)
    if report["match"] is False or not report.get("sound", True):
        sys.exit(1)


@cli.command()
@click.argument("game")
@click.option(
    "--try",
    "ranges",
    multiple=True,
    metavar="KEY=LOW..HIGH|[A,B]",
    callback=assignments,
    help="Default: the learner's main settings, from a quarter to four times.",
)
@click.option("--trials", type=int, default=20, show_default=True, help="The sweep's total.")
@click.option("--out", metavar="FOLDER", help="Default: a new one under runs/. An old one goes on.")
@click.option("--learner", metavar="ppo|cfr|evolve|dreamer")
@click.option("--time", metavar="90s|5m|2h", help="Of each trial. Default: the game's.")
@click.option("--steps", metavar="N", help="Of each trial.")
@click.option("--seed", type=int)
@click.option("--preset", metavar="NAME")
@click.option("--config", metavar="FILE.toml", help="Settings for every trial.")
@set_option("game.colours=6")
@_cluster_option
@json_option
def sweep(game: str, as_json: bool, **options: Any) -> None:
    """Search for the best settings for GAME, and print them as a config file."""
    report = playmill.sweep(
        game, on_trial=lambda row: click.echo(reports.trial_text(row), err=True), **options
    )
    print_report(report, as_json, reports.sweep_text)


@cli.command()
@click.argument("suite", required=False)
@device_option
@set_option("seconds=3")
@json_option
def bench(suite: str | None, device: str | None, settings: dict[str, Any], as_json: bool) -> None:
    """Measure speed beside peers. SUITE is one of:

    engine, start, ppo, traversal, cfr, racing, dreamer, calls, pages, own, gym, cluster.
    """
    from playmill.checks.bench import run_benchmarks

    report = run_benchmarks(suite, device, settings, lambda row: click.echo(f"measured: {row}", err=True))
    print_report(report, as_json, reports.bench_text)


for command in games.games, live.live, web.watch, web.play, web.serve:
    cli.add_command(command)


def main() -> None:
    # Both as exceptions, even in a shell's background job, which starts with Ctrl-C ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        sys.exit(cli.main(prog_name="playmill", standalone_mode=False))
    except click.Abort:
        sys.exit(128 + signal.SIGINT)
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except PlaymillError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except OSError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(1)
