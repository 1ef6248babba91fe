"""Chooses a run's device. `auto` trusts a GPU only once it has given the CPU's bits."""

import hashlib
import logging
from contextlib import suppress

import torch

from playmill.agents.dreamer.spaces import Spaces
from playmill.agents.network import Network, Sizes
from playmill.engine import gpu
from playmill.engine.cache import cache_folder
from playmill.engine.device import CPU, Device, device_named
from playmill.engine.game import Game
from playmill.engine.plain_pack import fused_of
from playmill.games import make
from playmill.games.racing.evolution_file import read_racer
from playmill.learners.dreamer.settings import DreamerSettings
from playmill.learners.learner import threads_worth
from playmill.runs.config import RunConfig
from playmill.runs.reference import cases, networks
from playmill.runs.reference.build import source_digest, versions

# A GPU gives each episode one slow thread.
_EPISODES_FOR_A_GPU = 2048
_STATE_FOR_A_GPU = 512
_QUICK_GAMES, _QUICK_MOVES = 64, 100


def device_for(config: RunConfig) -> Device:
    if config.learner == "dreamer":
        return dreamers_device(
            config.device, Spaces.of(config.true_game, config.dreamer.observations), config.dreamer
        )
    if config.device != "auto":
        return device_named(config.device)
    if not config.true_game.compiled or gpu.why_no_gpu() or not _is_large(config):
        return CPU
    device = gpu.the_gpu()
    if fault := quick_check(device, config.practice_game):
        logging.getLogger("playmill").warning(
            "Using the CPU, since %s failed its check: %s", device.description, fault
        )
        return CPU
    return device


def dreamers_device(asked: str, spaces: Spaces, settings: DreamerSettings) -> Device:
    """Its games stay on the CPU, so PyTorch is all that it needs of a GPU."""
    large = spaces.images or settings.network.recurrent >= _STATE_FOR_A_GPU
    if torch.cuda.is_available() and (asked == "cuda" or (asked == "auto" and large)):
        return gpu.Gpu()
    return CPU if asked == "auto" else device_named(asked)


def _is_large(config: RunConfig) -> bool:
    """Small work is done sooner on the CPU."""
    game, evolve = config.practice_game, config.evolve
    if config.learner == "evolve":
        tracks = min(evolve.tracks, len(fused_of(game).scenarios))
        return evolve.population * tracks * evolve.tries >= _EPISODES_FOR_A_GPU
    settings = config.ppo if config.learner == "ppo" else config.cfr
    rows = config.ppo.minibatch if config.learner == "ppo" else config.cfr.advantage.minibatch
    return threads_worth(rows, Network(Sizes.of(game), settings.network, None)) > 1


def quick_check(device: Device, game: Game) -> str | None:
    """What is wrong, if anything. A match is remembered for this GPU, build and game."""
    key = repr([device.description, source_digest(), versions(), game.name, game.state_dtype])
    mark = cache_folder() / f"matched-{hashlib.sha256(key.encode()).hexdigest()[:20]}"
    if mark.exists():
        return None
    try:
        fault = cases.first_difference(
            *(cases.random_play(game, each, _QUICK_GAMES, _QUICK_MOVES) for each in (CPU, device))
        )
        if not fault and game.name == "racing":
            racer = read_racer(networks.driver("formula"))
            fault = cases.first_difference(
                *(cases.race(racer, make("racing"), cases.DRIVER_TICKS, each) for each in (CPU, device))
            )
    except Exception as error:  # whatever a driver or a compiler raises, the CPU still works
        return f"{type(error).__name__}: {error}"
    if not fault:
        with suppress(OSError):
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.touch()
    return fault
