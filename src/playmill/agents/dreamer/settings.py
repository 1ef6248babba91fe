"""The sizes of a world model."""

from typing import Literal, Self

from pydantic import Field, model_validator

from playmill.settings import Settings


class ModelSettings(Settings):
    recurrent: int = Field(128, ge=1, le=16384)
    """The size of the recurrent state."""
    blocks: int = Field(4, ge=1, le=64)
    """The parts of it that the GRU updates apart."""
    latents: int = Field(16, ge=1, le=256)
    """Categorical variables in a state."""
    classes: int = Field(16, ge=2, le=256)
    """Of each."""
    hidden: int = Field(128, ge=2, le=8192)
    """The width of dense layers."""
    layers: int = Field(2, ge=1, le=8)
    """Hidden layers of the actor and of the critic."""
    depth: int = Field(8, ge=1, le=256)
    """Channels of the first convolution. Each later one halves the image's sides and doubles them."""
    patch: Literal[2, 4] = 4
    """The first convolution's stride."""
    bins: int = Field(63, ge=3, le=1023)
    """Of the reward's and the value's distributions."""
    objective: Literal["mixed", "decoder", "barlow"] = "mixed"
    """What makes states tell what was seen: rebuilding it, or agreeing with the encoder's output. `mixed`
    rebuilds the vectors, which is cheap, and agrees on the images."""

    @model_validator(mode="after")
    def _divides(self) -> Self:
        if self.recurrent % self.blocks:
            raise ValueError(f"recurrent ({self.recurrent}) must be a multiple of blocks ({self.blocks})")
        return self
