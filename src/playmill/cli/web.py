"""The commands that open a page."""

from collections.abc import Callable
from typing import Any

import click

import playmill
from playmill.cli.options import set_option


def _server_options(command: Callable[..., None]) -> Callable[..., None]:
    host = click.option(
        "--host", default="127.0.0.1", metavar="ADDRESS", help="Default: loopback. Any other needs the token."
    )
    port = click.option("--port", type=int, help="Default: the command's usual one, or any that is free.")
    token = click.option(
        "--token", envvar="PLAYMILL_TOKEN", help="Or PLAYMILL_TOKEN. Off loopback, the default is a new one."
    )
    browser = click.option("--browser/--no-browser", default=True, help="Whether to open the page.")
    return host(port(token(browser(command))))


@click.command()
@click.argument("runs", default="runs")
@_server_options
def watch(**options: Any) -> None:
    """Chart the runs in the folder RUNS (default: runs), live."""
    playmill.watch(**options)


@click.command()
@click.argument("game")
@click.option("--against", multiple=True, metavar="AGENT", help="Default: the strongest that is at hand.")
@click.option("--seed", type=int, help="Fixes the deals.")
@set_option("game.colours=6")
@_server_options
def play(**options: Any) -> None:
    """Play GAME against an agent or a bot."""
    playmill.play(**options)


@click.command()
@click.option("--jobs", default="jobs", metavar="FOLDER", show_default=True, help="Where jobs are kept.")
@set_option("max_time=2m; also max_queue, max_jobs and keep")
@_server_options
def serve(**options: Any) -> None:
    """Train racers from uploads, through a page and an HTTP API."""
    playmill.serve(**options)
