"""One decision: fold what is seen into the memory of the episode, and choose."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from playmill.agents.dreamer.distributions import Choice, Normal
from playmill.agents.dreamer.layers import Latent
from playmill.agents.dreamer.model import Model
from playmill.engine.cache import Kernel
from playmill.engine.streams import STREAM, choice_streams, random_unit

Array = np.ndarray
_EPISODE = ["recurrent", "classes", "action"]


@Kernel
def _fill_uniform(streams: Array, out: Array) -> None:
    for row in range(len(out)):
        for column in range(out.shape[1]):
            out[row, column] = random_unit(streams[row])


def new_memories(model: Model, seed: int, indices: Array) -> Array:
    """A record for each episode: its random stream, the model's state, and the last action."""
    settings = model.settings
    fields = [
        ("stream", np.uint64),
        ("classes", np.int64, (settings.latents,)),
        ("recurrent", np.float32, (settings.recurrent,)),
        ("action", np.float32, (model.spaces.actions,)),
    ]
    memories = np.zeros(len(indices), np.dtype(fields, align=True))
    memories["stream"] = choice_streams(seed, indices)["stream"]
    return memories


def forget(memories: Array, rows: Array | slice) -> None:
    for field in _EPISODE:
        memories[field][rows] = 0


@torch.inference_mode()
def decide(
    model: Model, observations: Mapping[str, Array], masks: Array, memories: Array, greedy: bool
) -> Choice | Normal:
    """Leaves the chosen action in each memory's `action`, and gives the policy that it came from."""

    def tensor(array: Array) -> Tensor:
        return torch.from_numpy(array).to(model.weights.device)

    streams = memories["stream"].copy().view(STREAM)
    uniform = np.empty((len(memories), model.noise_size), np.float32)
    _fill_uniform(streams, uniform)
    dynamics, noise = model.dynamics, tensor(uniform)
    inputs = model.encoder.inputs(
        {name: tensor(observations[name]) for name in model.spaces.names}, torch.float32
    )
    latent = Latent(tensor(memories["recurrent"]), tensor(memories["classes"]) + dynamics.first_places)
    count = model.settings.latents
    latent = dynamics.see(latent, tensor(memories["action"]), model.encoder(inputs), noise[:, :count])
    policy = model.policy(model.actor(latent))
    if isinstance(policy, Choice):
        policy.only(tensor(masks.copy()))
    actions = policy.likeliest() if greedy else policy.sample(noise[:, count:])
    memories["stream"] = streams["stream"]
    memories["recurrent"] = latent.recurrent.cpu().numpy()
    memories["classes"] = (latent.codes - dynamics.first_places).cpu().numpy()
    memories["action"] = actions.clamp(-1, 1).cpu().numpy()
    return policy
