"""What a world model imagines, beside what really happened.

Most world models here never learn to draw. So a state is shown as a blend of other steps from the replay,
weighted by kernel ridge regression on the model's states at those steps.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from playmill.agents.dreamer.layers import Latent, one_hot
from playmill.agents.dreamer.model import Model
from playmill.errors import InputError
from playmill.learners.dreamer.replay import OBSERVED, REPLAY, files_in, fill_sequence, step_dtype

Array = np.ndarray
SEEN, IMAGINED = 6, 18
_SEQUENCES, _RIDGE = 64, 0.1


class Preview(NamedTuple):
    real: dict[str, Array]
    """Each observation, for consecutive steps of an episode."""
    imagined: dict[str, Array]
    """The same. The model sees the first `SEEN` steps, and then knows only the actions."""


@torch.inference_mode()
def preview(model: Model, run: Path, seed: int) -> Preview:
    dtype = step_dtype(model.spaces)
    catalogue, random = files_in(run / REPLAY, dtype), np.random.default_rng(seed)
    if sum(catalogue.values()) < 4 * (SEEN + IMAGINED):
        raise InputError("its replay has too few steps so far")
    steps = np.zeros((_SEQUENCES, SEEN + IMAGINED), dtype)
    for sequence in steps:
        fill_sequence(catalogue, random, sequence)
    # The sequence that stays longest within one episode.
    lengths = 1 + (steps["first"][:, 1:].cumsum(1) == 0).sum(1)
    shown, generator = steps[lengths.argmax(), : lengths.max()], torch.Generator().manual_seed(seed)
    known, dreamt = (
        _states(model, steps, len(steps[0]), generator),
        _states(model, shown[None], SEEN, generator),
    )
    # Never the shown steps themselves, which would give the answer away.
    others = ~np.isin(steps["checksum"], shown["checksum"]).ravel()
    weights, imagined = _blend(known[torch.from_numpy(others)], dreamt), {}
    for name in model.spaces.names:
        examples = torch.from_numpy(steps.ravel()[OBSERVED + name][others]).float()
        blended = torch.tensordot(weights, examples, 1).numpy()
        imagined[name] = blended.clip(0, 255).astype(np.uint8) if name in model.spaces.images else blended
    return Preview({name: shown[OBSERVED + name] for name in imagined}, imagined)


def _states(model: Model, steps: Array, seen: int, generator: torch.Generator) -> Tensor:
    """A row for each of [sequences, time], of which only the first `seen` are observed."""
    dynamics, count, rows = model.dynamics, len(steps), []
    start = Latent(torch.zeros(count, model.settings.recurrent), dynamics.first_places.expand(count, -1))
    latent = start
    for time, step in enumerate(steps.T):
        fresh, actions = (torch.from_numpy(step[name].copy()) for name in ("first", "action"))
        latent = Latent(*(first.where(fresh[:, None], old) for first, old in zip(start, latent, strict=True)))
        actions = actions.masked_fill(fresh[:, None], 0)
        noise = torch.rand(count, model.settings.latents, generator=generator)
        if time < seen:
            observed = {name: torch.from_numpy(step[OBSERVED + name].copy()) for name in model.spaces.names}
            embedding = model.encoder(model.encoder.inputs(observed, torch.float32))
            latent = dynamics.see(latent, actions, embedding, noise)
        else:
            latent = dynamics.imagine(latent, actions, noise)
        rows.append(torch.cat([latent.recurrent, one_hot(latent.codes, dynamics.codes.weight)], 1))
    return torch.stack(rows, 1).flatten(0, 1)


def _blend(known: Tensor, wanted: Tensor) -> Tensor:
    """[wanted, known], with rows that sum to 1."""
    apart = torch.cdist(known, known).square()
    reach = apart.mean() / 2 + 1e-9
    gram = (-apart / reach).exp() + _RIDGE * torch.eye(len(known))
    weights = torch.linalg.solve(gram, (-torch.cdist(known, wanted).square() / reach).exp()).T
    return weights + (1 - weights.sum(1, keepdim=True)) / len(known)
