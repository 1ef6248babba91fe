"""The libraries of the extras, which are imported only when they are needed."""

from importlib import import_module
from typing import Any

from playmill.errors import InputError


def library(name: str, extra: str) -> Any:
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        raise InputError(
            f'{error.name} is missing: in the Playmill clone, run: pip install ".[{extra}]"'
        ) from None
