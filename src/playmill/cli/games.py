"""`playmill games`: lists the games, and starts and checks a user's own."""

import re
from importlib import resources
from pathlib import Path

import click

import playmill
from playmill.cli import reports
from playmill.cli.options import json_option, print_report
from playmill.errors import InputError


@click.command()
@click.option("--new", metavar="NAME", help="Write a small game that works to NAME.py, for you to change.")
@click.option("--check", metavar="FILE", help="Play a game's file at random, and report its first fault.")
@json_option
def games(new: str | None, check: str | None, as_json: bool) -> None:
    """List the games, with their options, bots and presets."""
    if new is not None and check is not None:
        raise InputError("give --new or --check, not both")
    if new is not None:
        print_report({"file": str(_started(new))}, as_json, _started_text)
    elif check is not None:
        game = playmill.make(check)
        report = {"game": game.name, **playmill.check_game(game), "secrets": game.rules.redeal is not None}
        print_report(report, as_json, _checked_text)
    else:
        print_report(reports.games_report(), as_json, reports.games_text)


def _started(given: str) -> Path:
    from playmill.games import names

    path = Path(given if given.lower().endswith(".py") else f"{given}.py").expanduser()
    name = "-".join(re.findall(r"[^\W_]+", path.stem.lower()))
    if not name or name in names():
        raise InputError(f"{given!r} is " + ("a built-in game: choose another name" if name else "no name"))
    text = (resources.files(playmill) / "starter.py").read_text("utf-8")
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text.replace('name="hunch"', f'name="{name}"'))
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    return path


def _started_text(report: reports.Report) -> str:
    file = report["file"]
    commands = reports.command("games", "--check", file), reports.command("train", file, "--time", "20s")
    return "\n  ".join([f"Wrote {file}. Next:", *commands])


def _checked_text(report: reports.Report) -> str:
    text = "{game} is sound, over {moves:,} moves in {episodes:,} random games.".format_map(report)
    return text + "\nIt has no redeal rule, so it counts as hiding nothing." * (not report["secrets"])
