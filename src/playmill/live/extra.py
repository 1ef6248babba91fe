"""The libraries of the `live` extra, which are imported only when a device needs them."""

from importlib import import_module
from typing import Any

from playmill.errors import InputError


def library(name: str) -> Any:
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        raise InputError(
            f'{error.name} is missing: in the Playmill clone, run: pip install ".[live]"'
        ) from None
