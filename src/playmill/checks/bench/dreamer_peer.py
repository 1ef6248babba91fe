"""SheepRL's DreamerV3, at the sizes of one of Playmill's presets."""

import statistics
import time
from collections.abc import Callable

import numpy as np
import torch

from playmill.agents.dreamer.spaces import Spaces
from playmill.learners.dreamer.settings import DreamerSettings


def sheeprl_times(spaces: Spaces, settings: DreamerSettings, precision: str) -> tuple[float, float]:
    """Seconds for an update, on a batch that is already in memory; and for a decision."""
    import gymnasium
    import hydra
    from lightning import Fabric
    from omegaconf import OmegaConf
    from sheeprl.algos.dreamer_v3.agent import build_agent
    from sheeprl.algos.dreamer_v3.dreamer_v3 import train
    from sheeprl.algos.dreamer_v3.utils import Moments
    from sheeprl.utils.utils import dotdict

    torch.set_num_threads(1)
    with hydra.initialize_config_module("sheeprl.configs", version_base="1.3"):
        config = dotdict(OmegaConf.to_container(hydra.compose("config", _overrides(settings)), resolve=True))
    config.env.frame_stack, config.env.num_envs = -1, 1
    height, width, channels = spaces.images["camera"]
    shapes = {"camera": (channels, height, width), "features": spaces.vectors["features"]}
    seen = gymnasium.spaces.Dict(
        {name: gymnasium.spaces.Box(0, 255, each, np.float32) for name, each in shapes.items()}
    )
    fabric = Fabric(accelerator="cpu", devices=1, precision=precision)
    *networks, player = build_agent(fabric, (spaces.actions,), True, config, seen)
    optimisers = [
        fabric.setup_optimizers(torch.optim.Adam(each.parameters(), 1e-4, fused=True))
        for each in networks[:3]
    ]
    rows, moments = (settings.length, settings.batch), Moments()
    batch = {
        name: torch.rand(*rows, *each)
        for name, each in (shapes | {"actions": (spaces.actions,), "rewards": (1,)}).items()
    }
    batch |= {flag: torch.zeros(*rows, 1) for flag in ("is_first", "terminated", "truncated")}
    update = _median(
        lambda: train(
            fabric, *networks, *optimisers, dict(batch), None, config, True, (spaces.actions,), moments
        ),
        2,
    )
    player.init_states()
    with torch.inference_mode():
        return update, _median(
            lambda: player.get_actions({name: batch[name][:1, :1] for name in shapes}), 200
        )


def _overrides(settings: DreamerSettings) -> list[str]:
    network, model = settings.network, "world_model."
    sizes = {
        "per_rank_batch_size": settings.batch,
        "per_rank_sequence_length": settings.length,
        "horizon": settings.horizon,
        "dense_units": network.hidden,
        "mlp_layers": network.layers,
        "cnn_keys.encoder": "[camera]",
        "cnn_keys.decoder": "[camera]",
        "mlp_keys.encoder": "[features]",
        "mlp_keys.decoder": "[features]",
        # As here: REINFORCE, which needs no gradient through the dream, and one layer for each of two heads.
        "actor.objective_mix": 1,
        model + "reward_model.mlp_layers": 1,
        model + "discount_model.mlp_layers": 1,
        model + "stochastic_size": network.latents,
        model + "discrete_size": network.classes,
        model + "encoder.cnn_channels_multiplier": network.depth,
        model + "recurrent_model.recurrent_state_size": network.recurrent,
        model + "transition_model.hidden_size": network.hidden,
        model + "representation_model.hidden_size": network.hidden,
    }
    return ["exp=dreamer_v3", "env=dummy", *(f"algo.{key}={each}" for key, each in sizes.items())]


def _median(work: Callable[[], object], count: int) -> float:
    """After one call that is not timed."""
    marks = []
    for _ in range(count + 1):
        work()
        marks.append(time.perf_counter())
    return statistics.median(np.diff(marks).tolist())
