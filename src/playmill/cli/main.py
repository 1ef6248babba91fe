"""The commands. Each imports what it needs when it runs, so that `--help` is instant."""

import json
import signal
import sys
import tomllib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

import playmill
from playmill.cli import reports
from playmill.errors import InputError, PlaymillError

if TYPE_CHECKING:
    from playmill.runs.api import Run


def _assignments(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> dict[str, Any]:
    """A value is read as TOML; anything else, such as `5m`, is a string."""
    values = {}
    for text in texts:
        key, equals, value = map(str.strip, text.partition("="))
        if not key or not equals:
            raise InputError(f"--set takes KEY=VALUE, not {text!r}")
        try:
            values[key] = tomllib.loads(f"value = {value}")["value"]
        except (ValueError, RecursionError):
            values[key] = value
    return values


def _set_option(example: str) -> Callable[..., Any]:
    return click.option(
        "--set",
        "settings",
        multiple=True,
        metavar="KEY=VALUE",
        callback=_assignments,
        help=f"As in {example}.",
    )


_json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
_device_option = click.option("--device", metavar="auto|cpu|cuda", help="Only the CPU is supported so far.")


def _print(report: dict[str, Any], as_json: bool, as_text: Callable[[Any], str]) -> None:
    click.echo(json.dumps(report) if as_json else as_text(report))


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="playmill")
def cli() -> None:
    """Train game-playing agents in minutes. Start with: playmill train lost-cities"""


@cli.command()
@click.argument("game")
@click.option("--learner", metavar="ppo|cfr", help="The algorithm. Each game has its default.")
@click.option("--time", metavar="90s|5m|2h", help="Training time. Each game has its default.")
@click.option("--steps", metavar="N", help="Decisions to train on, as in 500k. Such a run repeats exactly.")
@click.option("--out", metavar="RUN", help="The run's folder. Default: a new one under runs/.")
@click.option("--seed", type=int, help="Default: a fresh one, which config.toml records.")
@click.option("--threads", type=int, help="Default: every core.")
@_device_option
@click.option("--preset", metavar="NAME", help="One of the game's presets; see `playmill games`.")
@click.option("--config", metavar="FILE.toml", help="Settings, such as another run's config.toml.")
@click.option("--init", metavar="AGENT", help="Start from this agent's weights.")
@_set_option("game.colours=6")
@_json_option
def train(game: str, as_json: bool, **options: Any) -> None:
    """Train an agent for GAME."""
    _watch(playmill.train, game, options, as_json)


@cli.command()
@click.argument("run")
@click.option("--time", metavar="90s|5m|2h", help="The run's new total time.")
@click.option("--steps", metavar="N", help="The run's new total of steps.")
@_json_option
def resume(run: str, as_json: bool, **options: Any) -> None:
    """Go on with RUN from its newest checkpoint."""
    _watch(playmill.resume, run, options, as_json)


def _watch(start: Callable[..., "Run"], subject: str, options: dict[str, Any], as_json: bool) -> None:
    from playmill.cli.progress import ProgressView

    with ProgressView() as view:
        run = start(subject, on_progress=view.update, **options)
    report = {"run": str(run.path), "game": run.agent.game.name, "steps": run.steps, "seconds": run.seconds}
    _print(report | {"seed": run.config.seed, "results": run.results}, as_json, reports.run_text)


@cli.command("eval")
@click.argument("agent")
@click.option("--game", metavar="GAME", help="Default: the game that the agents play.")
@click.option("--against", metavar="AGENT", help="Default: the game's strongest bot.")
@click.option("--games", "count", type=int, default=10_000, show_default=True, help="Games to play.")
@click.option("--seed", type=int, default=0, show_default=True, help="Fixes the deals.")
@_set_option("game.colours=6")
@click.option("--greedy/--sample", default=None, help="How AGENT picks. Default: as its file says.")
@_json_option
def evaluate(
    agent: str,
    game: str | None,
    against: str | None,
    count: int,
    settings: dict[str, Any],
    as_json: bool,
    **how: Any,
) -> None:
    """Measure AGENT: a run folder, an agent file or a bot's name."""
    from playmill.arena.evaluation import game_of
    from playmill.games import from_options

    own = game_of(agent, against, named=game)
    options = own.options.model_dump() | {
        key.lower().removeprefix("game."): each for key, each in settings.items()
    }
    played = from_options(own.name, options, prefix="game.")
    if played.options != own.options:
        click.echo(f"Playing {played} in place of {own}.", err=True)
    _print(playmill.evaluate(agent, against, count, game=played, **how), as_json, reports.result_text)


@cli.command()
@_json_option
def games(as_json: bool) -> None:
    """List the games, with their options, bots and presets."""
    _print(reports.games_report(), as_json, reports.games_text)


@cli.command()
@click.argument("suite", required=False)
@_device_option
@_set_option("seconds=3")
@_json_option
def bench(suite: str | None, device: str | None, settings: dict[str, Any], as_json: bool) -> None:
    """Measure speed beside the installed peers. SUITE is engine, start, ppo, traversal or cfr."""
    from playmill.checks.bench import run_benchmarks

    report = run_benchmarks(suite, device, settings, lambda row: click.echo(f"measured: {row}", err=True))
    _print(report, as_json, reports.bench_text)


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
