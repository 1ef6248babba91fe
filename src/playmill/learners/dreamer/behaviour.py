"""The actor's and the critic's losses: in dreams, on replayed rewards, and on demonstrations."""

from collections.abc import Callable

import torch
from torch import Tensor

from playmill.agents.dreamer.distributions import two_hot_loss, two_hot_mean
from playmill.agents.dreamer.layers import Latent
from playmill.agents.dreamer.model import Model
from playmill.learners.dreamer.feeder import Sequences
from playmill.learners.dreamer.settings import DreamerSettings
from playmill.learners.dreamer.world_model import Losses

Critic = Callable[[Latent], Tensor]


def lambda_returns(rewards: Tensor, carry: Tensor, values: Tensor, traces: Tensor) -> Tensor:
    """For each step, from the reward, discount, value and λ of the step that follows it."""
    known, passed_on = rewards + carry * (1 - traces) * values, carry * traces
    returns = [values[-1]]
    for time in reversed(range(len(rewards))):
        returns.append(known[time].addcmul(passed_on[time], returns[-1]))
    return torch.stack(returns[:0:-1])


def dream(model: Model, start: Latent, noise: Tensor) -> tuple[Latent, Tensor, Tensor]:
    """The start and the states after it; and between them, the actor's outputs and the actions.

    Rows are in order of time. Only the outputs have a gradient.
    """
    states, outputs, actions, latents = [start], [], [], model.settings.latents
    for uniform in noise:
        outputs.append(model.actor(states[-1]))
        with torch.no_grad():
            actions.append(model.policy(outputs[-1]).sample(uniform[:, latents:]))
            applied = actions[-1].clamp(-1, 1).to(model.weights.dtype)
            states.append(model.dynamics.imagine(states[-1], applied, uniform[:, :latents]))
    return Latent(*map(torch.cat, zip(*states, strict=True))), torch.cat(outputs), torch.cat(actions)


def dream_losses(
    model: Model,
    slow: Critic,
    start: Latent,
    ended: Tensor,
    noise: Tensor,
    scale: Tensor,
    settings: DreamerSettings,
) -> tuple[Losses, Tensor]:
    """Also gives the returns as [time, starts]."""
    count, dynamics = len(ended), model.dynamics
    states, outputs, actions = dream(
        model, Latent(start.recurrent.detach(), dynamics.places(start.codes)), noise
    )
    earlier, later = states.map(lambda rows: rows[:-count]), states.map(lambda rows: rows[count:])
    logits, policy = model.critic(earlier), model.policy(outputs)
    with torch.no_grad():
        last = model.critic(states.map(lambda rows: rows[-count:]))
        values = torch.cat([two_hot_mean(logits), two_hot_mean(last)]).view(-1, count)
        reward, survival = model.outcomes(later)
        carry = settings.discount * survival.sigmoid().view(-1, count)
        rewards = two_hot_mean(reward).view(-1, count)
        returns = lambda_returns(rewards, carry, values[1:], torch.full_like(carry, settings.trace))
        weights = torch.cat([~ended[None], carry[:-1]]).cumprod(0).flatten()
        advantages = ((returns - values[:-1]) / scale).flatten()
        targets = torch.stack([returns.flatten(), two_hot_mean(slow(earlier))], 1)
    losses = {
        "actor": -(weights * policy.log_odds(actions) * advantages).mean(),
        "entropy": -(weights * policy.entropy()).mean(),
        "critic": (weights * two_hot_loss(logits, targets)).mean(),
    }
    return losses, returns


def replay_value_loss(
    model: Model, slow: Critic, states: Latent, batch: Sequences, dreamt: Tensor, settings: DreamerSettings
) -> Tensor:
    """Returns of real rewards, which lean on the `dreamt` return of each step. It also shapes the states."""
    count = dreamt.shape[1]
    earlier = states.map(lambda rows: rows[:-count])
    with torch.no_grad():
        # Nothing is known past an episode's last step, nor past the place where a recording broke off.
        cut = batch["last"] | batch["first"].roll(-1, 0)
        carry = settings.discount * ~batch["terminal"][1:]
        returns = lambda_returns(batch["reward"][1:], carry, dreamt[1:], settings.trace * ~cut[1:])
        targets = torch.stack([returns.flatten(), two_hot_mean(slow(earlier))], 1)
    return (two_hot_loss(model.critic(earlier), targets) * ~cut[:-1].flatten()).mean()


def cloning_loss(model: Model, states: Latent, batch: Sequences) -> Tensor:
    """A state has seen the action that led to it, so its target is the next step's."""
    count = batch["first"].shape[1]
    shown = (batch["demo"] & ~batch["first"])[1:].flatten()
    policy = model.policy(model.actor(states.map(lambda rows: rows[:-count])))
    return -(policy.log_odds(batch["action"][1:].flatten(0, 1)) * shown).mean()
