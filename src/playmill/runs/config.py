"""A run's complete configuration, which `config.toml` stores."""

import re
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from playmill import games
from playmill.agents.agent import bot_names
from playmill.arena.evaluation import MAX_GAMES
from playmill.engine.game import Game
from playmill.engine.streams import MAX_SEED
from playmill.engine.threads import MAX_THREADS
from playmill.errors import unknown
from playmill.learners.cfr.settings import CFRSettings
from playmill.learners.ppo.settings import PPOSettings
from playmill.settings import Settings

LEARNERS = ("ppo", "cfr")
_SECONDS = {"": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}
_NUMBER = r"(\d+\.?\d*|\.\d+)"


def _seconds(duration: Any) -> Any:
    if not isinstance(duration, str):
        return duration
    part = rf"{_NUMBER}(sec|s|min|m|h)"
    text = duration.lower().replace(" ", "")
    if len(text) > 30 or not re.fullmatch(rf"({part})+|{_NUMBER}", text):
        raise ValueError("should be a duration such as 90s, 5m or 1h30m")
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(part + "?", text))


def _count(steps: Any) -> Any:
    if isinstance(steps, str) and (match := re.fullmatch(rf"{_NUMBER}(k|m|e\d\d?)", steps.strip().lower())):
        return round(float(match[1] + {"k": "e3", "m": "e6"}.get(match[2], match[2])))
    return steps


Duration = Annotated[float, BeforeValidator(_seconds), Field(gt=0, le=1e9)]
Count = Annotated[int, BeforeValidator(_count), Field(ge=1, le=2**62)]


class Curriculum(Settings):
    """Eases the rules early in training. Evaluation always uses the true rules."""

    start: dict[str, float] = {}
    """For game options: the share of their true value at which they start."""
    until: float = Field(0.5, gt=0, le=1)
    """The share of the budget at which they reach their true value."""


class Evaluation(Settings):
    every: Count = 1_000_000
    """Steps between the quick matches that chart the agent's strength."""
    quick_games: int = Field(400, ge=0, le=MAX_GAMES)
    """Games in each of those; 0 turns them off."""
    games: int = Field(10_000, ge=0, le=MAX_GAMES)
    """Games against each opponent when training ends; 0 skips them."""
    against: list[str] = []
    """Bots to play then. Quick matches use the last."""


class RunConfig(Settings):
    format_version: Literal[1] = 1
    learner: Literal["ppo", "cfr"] = "ppo"
    time: Duration | None = None
    """Wall-clock seconds of training. With `steps` too, whichever runs out first ends the run."""
    steps: Count | None = None
    """Decisions, or nodes of traversals, to train on, rounded up to whole iterations."""
    seed: int = Field(ge=0, le=MAX_SEED)
    threads: int = Field(ge=1, le=MAX_THREADS)
    device: Literal["auto", "cpu", "cuda"] = "auto"
    init: str | None = None
    """The agent whose weights the run starts from."""
    checkpoint_every: Duration = 10.0
    """Seconds between checkpoints: the most that a crash can lose."""
    game: dict[str, Any]
    """The game's `name`, and its options."""
    curriculum: Curriculum = Curriculum()
    evaluation: Evaluation = Evaluation()
    ppo: PPOSettings = PPOSettings()
    cfr: CFRSettings = CFRSettings()

    @property
    def learner_settings(self) -> PPOSettings | CFRSettings:
        return getattr(self, self.learner)

    def stored(self) -> dict[str, Any]:
        """All settings that the run uses."""
        return self.model_dump(exclude_none=True, exclude=set(LEARNERS) - {self.learner})

    @cached_property
    def true_game(self) -> Game:
        options = dict(self.game)
        return games.from_options(options.pop("name", None), options, prefix="game.")

    @property
    def quick_opponent(self) -> str | None:
        game = self.true_game
        return (self.evaluation.against or bot_names(game))[-1] if game.players > 1 else None

    def game_at(self, progress: float) -> Game:
        """The game that is trained on when this share of the budget is spent."""
        game, left = self.true_game, max(0.0, 1 - progress / self.curriculum.until)
        options = game.options.model_dump()
        for option, share in self.curriculum.start.items():
            eased = options[option] * (1 + left * (share - 1))
            options[option] = round(eased) if isinstance(options[option], int) else eased
        return games.from_options(game.name, options, prefix="curriculum.start.")

    def progress(self, steps: int, seconds: float) -> float:
        """The share of the budget spent."""
        return max(steps / self.steps if self.steps else 0, seconds / self.time if self.time else 0)

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        game = self.true_game
        if self.time is None and self.steps is None:
            raise ValueError("a run needs a budget: set time or steps")
        if self.device == "cuda":
            raise ValueError("device: this version of Playmill runs on the CPU only")
        for option in self.curriculum.start.keys() - game.adjustable:
            raise unknown("option in curriculum.start", option, game.adjustable)
        for bot in set(self.evaluation.against) - set(bot_names(game) if game.players > 1 else ()):
            raise unknown("bot in evaluation.against", bot, bot_names(game) if game.players > 1 else ())
        self.game_at(0)
        return self
