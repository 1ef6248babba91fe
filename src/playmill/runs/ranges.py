"""What a sweep may try for each setting."""

from collections.abc import Mapping
from typing import Any

from playmill.errors import InputError
from playmill.layering import nested, stack
from playmill.runs.config import RunConfig

_USUAL = {
    "ppo": ("learning_rate", "entropy", "value_weight", "minibatch"),
    "cfr": ("advantage.learning_rate", "strategy.learning_rate", "advantage.steps", "traversals"),
    "evolve": ("mutation", "population"),
    "dreamer": ("learning_rate", "entropy", "train_ratio"),
}
_REACH = 4


def usual_ranges(base: RunConfig) -> dict[str, str]:
    """From a quarter of each main setting to four times it."""
    values = {key: _value(base, key) for key in (f"{base.learner}.{each}" for each in _USUAL[base.learner])}
    return {
        key: f"{max(2, each // _REACH) if isinstance(each, int) else each / _REACH}..{each * _REACH}"
        for key, each in values.items()
        if each
    }


def ranges_of(given: Mapping[str, Any], base: RunConfig, kinds: Any) -> dict[str, Any]:
    """Optuna's distributions, of its module `kinds`. Each end and choice is checked before any training."""
    space = {}
    for typed, values in given.items():
        key = typed.lower()
        if isinstance(values, list | tuple) and values:
            _require_valid(base, key, values)
            if not all(isinstance(each, str | int | float) for each in values):
                raise InputError(f"{key}: each choice must be one number or word")
            space[key] = kinds.CategoricalDistribution(values)
            continue
        try:
            low, high = sorted(map(float, values.split("..")))
        except (AttributeError, ValueError):
            raise InputError(f"{key}: give LOW..HIGH or a list of choices, not {values!r:.60}") from None
        _require_valid(base, key, (low, high))
        if isinstance(_value(base, key), int):
            space[key] = kinds.IntDistribution(int(low), int(high), log=0 < _REACH * low <= high)
        else:
            space[key] = kinds.FloatDistribution(low, high, log=0 < _REACH * low <= high)
    return space


def first_point(space: Mapping[str, Any], base: RunConfig) -> dict[str, Any]:
    """The settings as they are, where they lie in range: the sweep must beat those."""
    return {
        key: value
        for key, each in space.items()
        if (value := _value(base, key)) is not None
        and (value in each.choices if hasattr(each, "choices") else each.low <= value <= each.high)
    }


def _value(base: RunConfig, key: str) -> Any:
    value: Any = base.stored()
    for name in key.split("."):
        value = (value or {}).get(name)
    return value


def _require_valid(base: RunConfig, key: str, values: Any) -> None:
    if key.partition(".")[0] not in (base.learner, "curriculum", "practice", "game"):
        raise InputError(f"{key}: a sweep varies {base.learner}.*, curriculum.*, practice.* or game.*")
    for value in values:
        RunConfig.parse(stack(base.stored(), nested({key: value})), context=base.inputs)
