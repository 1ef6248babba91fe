"""One gradient step of all of Dreamer's networks."""

import copy
import logging
from collections import defaultdict
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from playmill.agents.dreamer.model import Model, bind, sizes_of
from playmill.agents.dreamer.spaces import Spaces
from playmill.agents.inference import has_bfloat16
from playmill.engine.threads import split
from playmill.files import Arrays
from playmill.learners.dreamer.behaviour import cloning_loss, dream_losses, replay_value_loss
from playmill.learners.dreamer.feeder import Sequences
from playmill.learners.dreamer.settings import DreamerSettings
from playmill.learners.dreamer.world_model import Losses, observed, world_losses
from playmill.learners.learner import between, copied, seed_for

_WEIGHTS = defaultdict(lambda: 1.0, representation=0.1, barlow=0.05, replay_value=0.3)
_SLOW_CRITIC_RATE, _SCALE_RATE, _WARM_UP_UPDATES = 0.1, 0.01, 50
_ADAM: dict[str, Any] = {
    "beta1": 0.9,
    "beta2": 0.99,
    "eps": 1e-8,
    "weight_decay": 0,
    "amsgrad": False,
    "maximize": False,
    "fused": True,
}
# The last action reaches a state for free, and what is seen has to pay its KL. So unless cloning outweighs
# that, the policy learns to repeat itself.
_IMITATING = {"cloning": 20, "decoder": 3, "actor": 0, "entropy": 0}
_LEAST_NORM = 1e-3
_NOISE = 2


def first_state(model: Model, weights: np.ndarray) -> Arrays:
    """What `Updater.state` gives before any update."""
    return {
        "weights": weights,
        "mean": np.zeros(len(weights), np.float32),
        "square": np.zeros(len(weights), np.float32),
        "count": np.zeros((), np.int64),
        "slow_critic": weights[-sum(sizes_of(model.critic)) :].copy(),
        "return_range": np.zeros(2, np.float32),
    }


def clip_adaptively(gradients: tuple[Tensor, ...], weights: tuple[Tensor, ...], share: float) -> Tensor:
    """In place: no tensor's gradient stays longer than this share of the tensor (Brock and others, 2021).

    Gives the whole gradient's norm before that.
    """
    own, lengths = (torch.stack(torch._foreach_norm(each)) for each in (weights, gradients))
    torch._foreach_mul_(gradients, (share * own.clamp(min=_LEAST_NORM) / lengths).clamp(max=1).unbind())
    return lengths.norm()


def precision_for(settings: DreamerSettings, device: torch.device) -> torch.dtype:
    if settings.precision != "auto":
        return getattr(torch, settings.precision)
    native = (
        has_bfloat16() if device.type == "cpu" else torch.cuda.is_bf16_supported(including_emulation=False)
    )
    return torch.bfloat16 if native else torch.float32


class Updater:
    """The optimiser's weights are float32, and the networks run on a copy in the chosen precision."""

    def __init__(
        self,
        spaces: Spaces,
        settings: DreamerSettings,
        device: torch.device,
        seed: int,
        state: Arrays,
        clones: bool,
        imitates: bool = False,
    ) -> None:
        self._clones, self._imitates = clones, imitates
        self._settings, self._seed, self._device = settings, seed, device
        self.model = model = Model(spaces, settings.network)
        self._slow = copy.deepcopy(model.critic)
        self._live = live = {name: torch.tensor(each, device=device) for name, each in state.items()}
        self.weights = live["weights"]
        self.count = int(state["count"])
        dtype = precision_for(settings, device)
        model.use(self.weights.to(dtype))
        self._slow_weights = live["slow_critic"].to(dtype)
        bind(self._slow, self._slow_weights)
        self._parameters, self._gradient = list(model.parameters()), torch.zeros_like(self.weights)
        self._weight_parts, self._gradient_parts = (
            each.split(sizes_of(model)) for each in (self.weights, self._gradient)
        )
        self._generator = torch.Generator(device)

    def state(self) -> Arrays:
        return copied(self._live)

    def warm_up(self, blank: Sequences) -> None:
        """Compile, and tune, on a batch that changes nothing."""
        if self._settings.compile:
            model, dynamics = self.model, self.model.dynamics
            heads = model.actor, model.outcome, model.critic, self._slow
            networks = model.encoder, model.decoder, *heads, dynamics.prior, dynamics.gating
            try:
                for network in networks:
                    vars(network)["forward"] = torch.compile(network.forward, dynamic=False)
                # The heads share their code, which is compiled for each one's shapes.
                with torch._dynamo.config.patch(recompile_limit=64):
                    self.gradient(blank, 0)
            except Exception as error:  # whatever a compiler raises, eager mode still works
                cause = f"{type(error).__name__}: {error}".splitlines()[0]
                logging.getLogger("playmill").warning(
                    "Going on without torch.compile, which failed: %s", cause
                )
                for network in networks:
                    vars(network).pop("forward", None)
        self.gradient(blank, 0)

    def update(self, batch: Sequences, progress: float) -> Losses:
        settings, live = self._settings, self._live
        gradient, report, returns = self.gradient(batch, progress)
        report["gradient_norm"] = clip_adaptively(self._gradient_parts, self._weight_parts, settings.clip)
        rate = settings.learning_rate * between(1, settings.final_share, progress)
        # Fused, it takes one pass over the weights. The plain form takes a tenth of the whole update.
        moments, rate = ([live["mean"]], [live["square"]]), rate * min(1, (self.count + 1) / _WARM_UP_UPDATES)
        adam([self.weights], [gradient], *moments, [], [live["count"].float()], lr=rate, **_ADAM)
        live["count"] += 1
        self.count += 1
        live["slow_critic"].lerp_(self.weights[-len(self._slow_weights) :], _SLOW_CRITIC_RATE)
        live["return_range"].lerp_(returns.quantile(returns.new_tensor([0.05, 0.95])), _SCALE_RATE)
        if self.model.spaces.vectors:
            encoder = self.model.encoder
            measured = encoder.standardiser.measured(encoder.numbers(observed(batch))).flatten()
            self.weights[: len(measured)].lerp_(measured, _SCALE_RATE)
        self.model.weights.copy_(self.weights)
        self._slow_weights.copy_(live["slow_critic"])
        return report | {"dream/return": returns.mean(), "dream/return_scale": self._scale}

    def gradient(self, batch: Sequences, progress: float) -> tuple[Tensor, Losses, Tensor]:
        """Flat; with the metrics, and the dreams' returns. Its noise depends only on the count of updates."""
        settings, (steps, count) = self._settings, batch["first"].shape
        self._generator.manual_seed(seed_for(self._seed, _NOISE, self.count))
        seeing, dreaming = (
            torch.rand(shape, generator=self._generator, device=self._device)
            for shape in (
                (steps, count, settings.network.latents),
                (settings.horizon, min(steps, settings.dream_from), count, self.model.noise_size),
            )
        )
        weights = _WEIGHTS | {
            "cloning": settings.demos.cloning * (1 - progress),
            "entropy": settings.entropy * between(1, settings.final_share, progress),
        }
        if self._imitates:
            weights |= _IMITATING
        report: Losses = {}
        returns: list[Tensor] = []
        for rows in split(count, settings.accumulate):
            part = {name: each[:, rows] for name, each in batch.items()}
            share = (rows.stop - rows.start) / count
            losses, dreamt = self._losses(part, seeing[:, rows], dreaming[:, :, rows])
            total = torch.stack([share * weights[name] * loss for name, loss in losses.items()]).sum()
            gradients = torch.autograd.grad(total, self._parameters, materialize_grads=True)
            for room, own in zip(self._gradient_parts, gradients, strict=True):
                (room[: own.numel()].add_ if returns else room[: own.numel()].copy_)(own.flatten())
            for name, loss in losses.items():
                report[f"loss/{name}"] = report.get(f"loss/{name}", 0) + share * loss.detach()
            returns.append(dreamt.flatten())
        return self._gradient, report, torch.cat(returns)

    @property
    def _scale(self) -> Tensor:
        """From earlier updates alone, so that each sequence's loss is its own."""
        return self._live["return_range"].diff()[0].clamp(min=1)

    def _losses(self, batch: Sequences, seeing: Tensor, dreaming: Tensor) -> tuple[Losses, Tensor]:
        model, settings, (steps, count) = self.model, self._settings, dreaming.shape[1:3]
        states, losses = world_losses(model, batch, seeing, settings.free_nats)
        starts = states.map(lambda rows: rows[-steps * count :])
        tail = {name: each[-steps:] for name, each in batch.items()}
        ended, noise = tail["terminal"].flatten(), dreaming.flatten(1, 2)
        dreamt, returns = dream_losses(model, self._slow, starts, ended, noise, self._scale, settings)
        losses["replay_value"] = replay_value_loss(
            model, self._slow, starts, tail, returns[0].view(steps, count), settings
        )
        if self._clones:
            losses["cloning"] = cloning_loss(model, states, batch)
        return losses | dreamt, returns
