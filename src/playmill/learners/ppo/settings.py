"""PPO's settings. A game's own `settings.toml` overrides these defaults."""

from typing import Literal, Self

import torch
from pydantic import Field

from playmill.agents.inference import Precision, has_bfloat16
from playmill.agents.network import NetworkSettings, Sizes
from playmill.agents.q_head import MAX_ATOMS
from playmill.engine.game import Game
from playmill.learners.agreement import MonitorSettings
from playmill.learners.learner import require_bytes
from playmill.learners.shaping import RewardSettings
from playmill.settings import Settings

_ROW_BLOCK = 64


class SparringSettings(Settings):
    """Some games are played against a past self, so that the agent meets more than its own style."""

    share: float = Field(0.0, ge=0, le=0.9)
    """The share of games against the past self."""
    frozen_at: float = Field(0.1, ge=0, le=1)
    """The share of the budget at which that copy of the network is made, and sparring starts."""
    sharpness: float = Field(1.0, gt=0, le=100)
    """Multiplies its logits. Over 1, it blunders less."""
    habits: tuple[dict[str, float], ...] = Field((), max_length=64)
    """Further partners, which share those games evenly with it. Each is the past self with amounts added to
    the logits of actions, by a pattern of their names."""


class QSettings(Settings):
    enabled: bool = True
    """Train the Q head and run the monitor."""
    atoms: int = Field(21, ge=2, le=MAX_ATOMS)
    """Points of the distribution, spread over the game's range of returns."""
    share: float = Field(0.125, gt=0, le=1)
    """The share of a rollout's games that it learns from."""
    exploration: float = Field(0.2, ge=0, le=0.5)
    """The share of moves in those games that are made at random. Without them, a policy that has made up
    its mind never shows what the other actions are worth."""
    every: int = Field(1, ge=1)
    """Iterations between its updates."""
    minibatch: int = Field(1024, ge=1)
    """Decisions in each of its gradient steps."""
    learning_rate: float = Field(0.003, gt=0, le=1)
    """Adam's step size."""
    trace: float = Field(0.85, ge=0, le=1)
    """λ of its targets."""


class PPOSettings(Settings):
    games: int = Field(256, ge=1, le=2**20)
    """Games played side by side."""
    horizon: int = Field(32, ge=2, le=2**16)
    """Decisions from each game in an iteration."""
    epochs: int = Field(2, ge=1, le=100)
    """Passes over each rollout."""
    minibatch: int = Field(1024, ge=2)
    """Decisions in each gradient step."""
    optimiser: Literal["muon", "adam"] = "muon"
    """For hidden matrices. The other weights always use Adam."""
    learning_rate: float = Field(0.004, gt=0)
    """The step size at the start."""
    final_learning_rate: float = Field(0.0, ge=0)
    """The step size at the end of the budget. It changes linearly."""
    entropy: float = Field(0.01, ge=0)
    """The entropy bonus at the start."""
    final_entropy: float = Field(0.0, ge=0)
    """The entropy bonus at the end."""
    discount: float = Field(0.99, gt=0, le=1)
    """Applied once for each decision."""
    trace: float = Field(0.9, ge=0, le=1)
    """λ of the advantage estimates."""
    clip: float = Field(0.2, gt=0)
    """How far a probability's ratio to its old value may move before its gradient stops."""
    value_weight: float = Field(0.5, gt=0)
    """The critic's weight in the loss."""
    max_gradient_norm: float = Field(1.0, gt=0)
    """Longer gradients are shortened to this."""
    greedy: bool = True
    """The saved agent takes its likeliest action, and does not sample."""
    precision: Precision = "float32"
    """Of the network's passes on a CPU. `auto` is bfloat16 where that is native. Weights stay float32."""
    network: NetworkSettings = NetworkSettings()
    reward: RewardSettings = RewardSettings()
    sparring: SparringSettings = SparringSettings()
    q: QSettings = QSettings()
    monitor: MonitorSettings = MonitorSettings()

    def tiny(self) -> Self:
        """Settings that run every loop once, at once."""
        q = self.q.model_copy(update={"every": 1})
        return self.model_copy(update={"games": 1, "horizon": 2, "epochs": 1, "q": q})

    @property
    def halved(self) -> bool:
        return has_bfloat16() if self.precision == "auto" else self.precision == "bfloat16"

    def rows_for(self, count: int) -> int:
        """How many to pad a pass to. In bfloat16, oneDNN spends milliseconds on each new shape."""
        return -(-count // _ROW_BLOCK) * _ROW_BLOCK if self.halved else count

    def passes(self) -> torch.autocast:
        """Within this, the calling thread runs networks in the chosen precision."""
        return torch.autocast("cpu", torch.bfloat16, self.halved)

    def require_room(self, game: Game) -> None:
        """Refuse, before anything is allocated, sizes that no workstation holds."""
        sizes, network, decisions = Sizes.of(game), self.network, self.games * self.horizon
        rollout = decisions * (
            4 * sizes.groups * (sizes.features + sizes.hidden + sizes.surprises)
            + len(game.action_names)
            + 100
        )
        rows = max(self.games, min(decisions, 2 * max(self.minibatch, self.q.minibatch, self.horizon)))
        require_bytes(
            rollout + network.training_bytes(sizes.groups, rows), "ppo.games, horizon, minibatch and network"
        )
