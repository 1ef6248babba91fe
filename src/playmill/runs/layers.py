"""Builds a configuration from layers: the game's tuned settings, a preset, a file, then the caller's own."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from playmill import games
from playmill.agents.agent import Bot, bot_names
from playmill.agents.dense_agent import DenseAgent
from playmill.agents.dreamer.agent import DreamerAgent
from playmill.agents.loading import load
from playmill.agents.network_agent import NetworkAgent
from playmill.engine.game import Game
from playmill.engine.streams import checked_seed
from playmill.engine.threads import available_cores
from playmill.errors import InputError, unknown
from playmill.learners.dreamer.settings import presets_for
from playmill.runs.config import LEARNERS, RunConfig

Layer = dict[str, Any]
MAX_FILE_BYTES, MAX_DEPTH = 2**16, 8
_BUDGET = ("time", "steps", "generations")
# The noise that suits a new network would undo a trained one.
_GENTLE_MUTATION = 0.2


def read_toml(path: Path) -> Layer:
    try:
        with path.expanduser().open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise ValueError(f"a configuration may have at most {MAX_FILE_BYTES:,} bytes")
        return nested(tomllib.loads(data.decode("utf-8-sig")))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"{path}: TOML must be saved as UTF-8") from None
    except RecursionError:
        raise InputError(f"{path}: it is nested too deeply") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def nested(values: Mapping[str, Any], depth: int = 0) -> Layer:
    """Dotted keys as tables, and all keys in lower case."""
    if depth > MAX_DEPTH:
        raise InputError(f"settings may be nested at most {MAX_DEPTH} deep")
    layer: Layer = {}
    for key, value in values.items():
        head, dot, rest = str(key).lower().partition(".")
        value = {rest: value} if dot else value
        layer = _merged(layer, {head: nested(value, depth + 1) if isinstance(value, Mapping) else value})
    return layer


def _merged(below: Layer, above: Layer) -> Layer:
    """Tables merge key by key, but an empty one clears the table below it."""
    layer = dict(below)
    for key, value in above.items():
        both_tables = value and isinstance(value, dict) and isinstance(below.get(key), dict)
        layer[key] = _merged(below[key], value) if both_tables else value
    return layer


def stack(*layers: Layer) -> Layer:
    """Later layers win. One that sets a budget replaces the whole budget below it."""
    total: Layer = {}
    for layer in layers:
        replaced = _BUDGET if any(key in layer for key in _BUDGET) else ()
        total = _merged({key: value for key, value in total.items() if key not in replaced}, layer)
    return total


def configure(game: Game | str, preset: str | None, file: Path | None, own: Mapping[str, Any]) -> RunConfig:
    game = games.as_game(game)
    if game.rules != games.make(game.name).rules:
        raise InputError(f"only built-in games can be trained, and this {game.name} has other rules")
    tuned = games.tuned_settings(game.name)
    presets, by_learner = tuned.pop("presets", {}) | presets_for(game.players), tuned.pop("with", {})
    if preset is not None and preset not in presets:
        raise unknown(f"{game.name} preset", preset, presets)
    named = {"game": {"name": game.name, **game.options.model_dump(exclude_defaults=True)}}
    chosen = stack(named, presets.get(preset, {}), read_toml(file) if file else {}, nested(own))
    if not isinstance(chosen["game"], dict) or chosen["game"].get("name", game.name) != game.name:
        raise InputError(f"game: these settings are for {chosen['game']!r:.80}, not for {game.name}")
    learner = _learner(chosen, tuned)
    fresh = {"seed": checked_seed(None), "threads": available_cores()}
    below = stack(fresh, tuned, by_learner.get(learner, {}))
    # A rule that the user chose also holds while training.
    below["practice"] = {
        key: each for key, each in below.get("practice", {}).items() if key not in chosen["game"]
    }
    if isinstance(chosen.get("init"), str):
        below = stack(below, _brought_by(chosen["init"], learner, game))
    config = _parsed(stack(below, chosen, {"game": {"name": game.name}}), game, file)
    return config.model_copy(update={"game": {"name": game.name, **config.true_game.options.plain()}})


def _brought_by(source: str, learner: str, game: Game) -> Layer:
    """A trained agent brings its own network, senses and vehicle, and needs no easy start."""
    agent = load(source, game if source in bot_names(game) else None)
    if isinstance(agent, DenseAgent) and learner == "evolve":
        network: Layer = {"hidden": agent.shape[1:-1], "mutation": _GENTLE_MUTATION}
    elif isinstance(agent, DreamerAgent) and learner == "dreamer":
        network = {"network": agent.model.settings.plain(), "observations": agent.model.spaces.names}
    elif isinstance(agent, NetworkAgent) and learner in ("ppo", "cfr"):
        settings = agent.network.settings
        network = {"network": settings.model_dump(exclude=set() if settings.critic else {"critic"})}
    else:
        cause = "a bot, and has no weights" if isinstance(agent, Bot) else f"not a network for {learner}"
        raise InputError(f"init: {source} is {cause} to start from")
    own, options = agent.game, {"name": game.name}
    if own.name == game.name:
        options |= {**own.senses, **{key: getattr(own.options, key) for key in own.inherited}}
    return {learner: network, "curriculum": {}, "game": options}


def _learner(chosen: Layer, tuned: Layer) -> str:
    learner = chosen.get("learner", tuned.get("learner", LEARNERS[0]))
    if learner not in LEARNERS:
        raise unknown("learner", str(learner), LEARNERS)
    for other in chosen.keys() & set(LEARNERS) - {learner}:
        raise InputError(f"{other}: these settings would be ignored, since the learner is {learner}")
    return learner


def _parsed(layer: Layer, game: Game, file: Path | None) -> RunConfig:
    try:
        options = [f"game.{option}" for option in type(game.options).model_fields]
        return RunConfig.parse(layer, also=options, context=game.files)
    except InputError as error:
        raise InputError(f"{error} (settings were also read from {file})" if file else str(error)) from None
