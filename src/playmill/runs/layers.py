"""Builds a configuration from layers: the game's tuned settings, a preset, a file, then the caller's own."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from playmill import games
from playmill.agents.agent import Bot, bot_names
from playmill.agents.dense_agent import DenseAgent
from playmill.agents.dreamer.agent import DreamerAgent
from playmill.agents.loading import load
from playmill.agents.network_agent import NetworkAgent
from playmill.arena.game_check import check_game
from playmill.engine.game import Game
from playmill.engine.streams import checked_seed
from playmill.engine.threads import available_cores
from playmill.errors import InputError, unknown
from playmill.files import Source
from playmill.layering import Layer, nested, read_toml, stack
from playmill.learners.dreamer.settings import presets_for
from playmill.runs.config import LEARNERS, RunConfig
from playmill.runs.torchrun import processes_here
from playmill.runs.usual_settings import usual_settings

# The noise that suits a new network would undo a trained one.
_GENTLE_MUTATION = 0.2


def configure(
    game: Game | Source, preset: str | None, file: Path | None, own: Mapping[str, Any]
) -> RunConfig:
    game = games.as_game(game)
    family, built_in = games.family_of(game), game.name in games.names()
    if built_in and game.rules != games.make(game.name).rules:
        raise InputError(f"this {game.name} has other rules than the built-in one, so it needs another name")
    if family.sources:
        check_game(game)
    shipped = [{} if built_in else usual_settings(game), dict(family.settings)]
    presets = shipped[-1].pop("presets", {}) | presets_for(game.players)
    if preset is not None and preset not in presets:
        raise unknown(f"{game.name} preset", preset, presets)
    named = {"game": {"name": game.name, **game.options.model_dump(exclude_defaults=True)}}
    chosen = stack(named, presets.get(preset, {}), read_toml(file) if file else {}, nested(own))
    if not isinstance(chosen["game"], dict) or chosen["game"].get("name", game.name) != game.name:
        raise InputError(f"game: these settings are for {chosen['game']!r:.80}, not for {game.name}")
    learner = _learner(chosen, stack(*shipped))
    fresh = {"seed": checked_seed(None), "threads": max(1, available_cores() // processes_here())}
    below = stack(fresh, *(stack(each, each.pop("with", {}).get(learner, {})) for each in shipped))
    # A rule that the user chose also holds while training.
    below["practice"] = {
        key: each for key, each in below.get("practice", {}).items() if key not in chosen["game"]
    }
    if isinstance(chosen.get("init"), str):
        below = stack(below, _brought_by(chosen["init"], learner, game))
    config = _parsed(stack(below, chosen, {"game": {"name": game.name}}), game, file)
    if family.sources:
        check_game(config.true_game)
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
