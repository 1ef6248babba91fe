"""The settings that every run has, whatever it trains on."""

import re
from abc import abstractmethod
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from playmill.engine.streams import MAX_SEED
from playmill.engine.threads import MAX_THREADS
from playmill.settings import DECIMAL, Duration, Settings


def _count(steps: Any) -> Any:
    if isinstance(steps, str) and (match := re.fullmatch(rf"{DECIMAL}(k|m|e\d\d?)", steps.strip().lower())):
        return round(float(match[1] + {"k": "e3", "m": "e6"}.get(match[2], match[2])))
    return steps


Count = Annotated[int, BeforeValidator(_count), Field(ge=1, le=2**62)]


class Schedule(Settings):
    format_version: Literal[1] = 1
    time: Duration | None = None
    """Wall-clock seconds of training. With `steps` too, whichever runs out first ends the run."""
    steps: Count | None = None
    """Decisions, nodes of traversals or ticks of individuals to train on, rounded up to whole iterations."""
    generations: Count | None = None
    """Or iterations of the learner."""
    seed: int = Field(ge=0, le=MAX_SEED)
    threads: int = Field(ge=1, le=MAX_THREADS)
    device: Literal["auto", "cpu", "cuda"] = "auto"
    init: str | None = None
    """The agent whose weights the run starts from."""
    checkpoint_every: Duration = 10.0
    """Seconds between checkpoints: the most that a crash can lose."""

    def stored(self) -> dict[str, Any]:
        """All settings that the run uses."""
        return self.plain()

    @property
    @abstractmethod
    def subject(self) -> str:
        """What it trains on, for people."""

    @property
    @abstractmethod
    def inputs(self) -> dict[str, bytes]:
        """The files that it reads. The run keeps a copy, which `parse` gets as its context."""

    @property
    def budget(self) -> tuple[int | None, float | None, int | None]:
        return self.steps, self.time, self.generations

    def progress(self, steps: int, seconds: float, iterations: int) -> float:
        """The share of the budget spent."""
        return max(
            spent / total
            for spent, total in zip((steps, seconds, iterations), self.budget, strict=True)
            if total
        )

    @model_validator(mode="after")
    def _has_a_budget(self) -> Self:
        if not any(self.budget):
            raise ValueError("a run needs a budget: set time, steps or generations")
        return self
