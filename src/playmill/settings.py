"""Validated settings: the base of every game's options and every learner's configuration."""

import re
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, create_model

from playmill.errors import InputError, unknown

_SECONDS = {"": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}
DECIMAL = r"(\d+\.?\d*|\.\d+)"


def _seconds(duration: Any) -> Any:
    if not isinstance(duration, str):
        return duration
    part = rf"{DECIMAL}(sec|s|min|m|h)"
    text = duration.lower().replace(" ", "")
    if len(text) > 30 or not re.fullmatch(rf"({part})+|{DECIMAL}", text):
        raise ValueError("should be a duration such as 90s, 5m or 1h30m")
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(part + "?", text))


Lower = BeforeValidator(lambda name: name.lower() if isinstance(name, str) else name)
Duration = Annotated[float, BeforeValidator(_seconds), Field(gt=0, le=1e9)]


def seconds_in(name: str, duration: Any) -> float:
    return _checked(Duration, name, duration)


def positive(name: str, number: Any) -> float:
    return _checked(Annotated[float, Field(gt=0, le=1e9)], name, number)


def _checked(kind: Any, name: str, value: Any) -> Any:
    fields: dict[str, Any] = {name: (kind, ...)}
    return getattr(create_model("Argument", __base__=Settings, **fields).parse({name: value}), name)


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    def __hash__(self) -> int:
        # Pydantic's own fails on a list or a table.
        return hash(repr(self))

    @classmethod
    def parse(
        cls, values: Mapping[str, Any], prefix: str = "", also: Iterable[str] = (), context: Any = None
    ) -> Self:
        """Validate `values`. An error names the first wrong key, after `prefix`, and the cause.

        For an unknown key it suggests one of its own, or one from `also`.
        """
        try:
            return cls.model_validate(values, context=context)
        except ValidationError as invalid:
            error = invalid.errors()[0]
        key = prefix + ".".join(map(str, error["loc"]))
        if error["type"] == "extra_forbidden":
            raise unknown("option", key, [*cls.dotted_keys(prefix), *also])
        cause = error["msg"].removeprefix("Value error, ")
        if not error["loc"]:
            raise InputError(cause)
        raise InputError(f"{key}: {cause[0].lower()}{cause[1:]} (got {error['input']!r:.60})")

    def plain(self) -> dict[str, Any]:
        """As TOML and JSON hold them."""
        return self.model_dump(mode="json", exclude_none=True)

    def files(self, kept: Container[str]) -> list[str]:
        """For a game's options: the files that they name. Those in `kept` need not exist any more."""
        return []

    @classmethod
    def dotted_keys(cls, prefix: str = "") -> Iterator[str]:
        for name, field in cls.model_fields.items():
            if isinstance(field.annotation, type) and issubclass(field.annotation, Settings):
                yield from field.annotation.dotted_keys(f"{prefix}{name}.")
            yield prefix + name
