"""What the commands share."""

import json
import tomllib
from collections.abc import Callable
from typing import Any

import click

from playmill.errors import InputError


def assignments(_context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, Any]:
    """A value is read as TOML; anything else, such as `5m`, is a string."""
    values = {}
    for text in texts:
        key, equals, value = map(str.strip, text.partition("="))
        if not key or not equals:
            raise InputError(f"{option.opts[0]} takes {option.metavar}, not {text!r}")
        try:
            values[key] = tomllib.loads(f"value = {value}")["value"]
        except (ValueError, RecursionError):
            values[key] = value
    return values


def set_option(example: str) -> Callable[..., Any]:
    return click.option(
        "--set",
        "settings",
        multiple=True,
        metavar="KEY=VALUE",
        callback=assignments,
        help=f"As in {example}.",
    )


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
device_option = click.option(
    "--device", metavar="auto|cpu|cuda", help="auto takes a GPU for large work, once it has matched the CPU."
)


def print_report(report: dict[str, Any], as_json: bool, as_text: Callable[[Any], str]) -> None:
    click.echo(json.dumps(report) if as_json else as_text(report))
