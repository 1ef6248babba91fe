"""Dreamer's settings. The defaults are the `cpu` preset."""

import tomllib
from importlib import resources
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from playmill.agents.dreamer.settings import ModelSettings
from playmill.settings import Settings


class DemoSettings(Settings):
    folder: str | None = None
    """Demonstrations: a replay folder, or a Dreamer run."""
    agent: str | None = None
    """Or an agent, whose play is recorded when the run starts."""
    steps: int = Field(10_000, ge=1, le=10_000_000)
    """How much of it."""
    share: float = Field(0.25, gt=0, le=1)
    """Of the sequences in a batch."""
    cloning: float = Field(1.0, ge=0, le=1e6)
    """The weight of the loss for imitating them. It falls to nothing as the budget is spent."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.folder and self.agent:
            raise ValueError("give a folder or an agent, not both")
        return self


class DreamerSettings(Settings):
    observations: list[str] | None = Field(None, min_length=1)
    """By default, all that the game shows its player."""
    games: int = Field(4, ge=1, le=256)
    """Played side by side."""
    rate: float | None = Field(None, ge=0.1, le=10_000)
    """Decisions a second, in a game that does not wait. By default the game waits for the learner."""
    train_ratio: float = Field(16, ge=0.01, le=100_000)
    """Replayed steps for each decision."""
    start_after: int = Field(500, ge=1, le=10_000_000)
    """Decisions before the first update, unless there are demonstrations."""
    publish_every: int = Field(8, ge=1, le=1000)
    """Updates between the snapshots that the actor gets."""
    replay_gb: float = Field(4, ge=1e-4, le=100_000)
    """On disk. Past it the oldest steps go."""
    batch: int = Field(16, ge=1, le=4096)
    """Sequences in an update."""
    length: int = Field(16, ge=2, le=1024)
    """Steps in each."""
    dream_from: int = Field(8, ge=2, le=1024)
    """The last steps of each sequence, from which dreams start."""
    horizon: int = Field(15, ge=1, le=256)
    """Steps in a dream."""
    discount: float = Field(0.997, gt=0, lt=1)
    trace: float = Field(0.95, ge=0, le=1)
    """The λ of returns."""
    entropy: float = Field(3e-3, ge=0, le=100)
    """The weight of the bonus that keeps the policy exploring."""
    free_nats: float = Field(1.0, ge=0, le=1e6)
    """What a state may learn from an observation at no cost."""
    learning_rate: float = Field(1e-3, gt=0, le=1)
    final_share: float = Field(0.1, ge=0, le=1)
    """What is left of the learning rate, and of `entropy`, at the end of the budget."""
    clip: float = Field(0.3, gt=0, le=1e6)
    """The largest norm of a tensor's gradient, as a share of the tensor's own."""
    network: ModelSettings = ModelSettings()
    demos: DemoSettings = DemoSettings()
    own_process: bool = True
    """Otherwise the learner is a thread beside the actor, at the same priority."""
    actor_on_gpu: bool = False
    """On a stream of high priority. The learner must share its process."""
    prefetch: bool = True
    """Read the next batch, and send it to a GPU, during each update."""
    autotune: bool = True
    """Let cuDNN time its convolutions, and pick the fastest."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """Of the learner's passes. `auto` is bfloat16 where that is native."""
    compile: bool = False
    """`torch.compile` the learner's networks before the first decision."""
    accumulate: int = Field(1, ge=1)
    """Parts that a batch is split into, to save memory."""

    @property
    def batch_steps(self) -> int:
        return self.batch * self.length

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.accumulate > self.batch:
            raise ValueError(f"accumulate may be at most the batch's {self.batch} sequences")
        if self.actor_on_gpu and self.own_process:
            raise ValueError("actor_on_gpu needs own_process = false")
        return self


def presets_for(players: int) -> dict[str, Any]:
    """Every game of one player has them."""
    return (
        tomllib.loads((resources.files(__package__) / "presets.toml").read_text("utf-8"))
        if players == 1
        else {}
    )
