"""A run's complete configuration, which `config.toml` stores."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from playmill import games
from playmill.agents.agent import bot_names
from playmill.arena.evaluation import MAX_GAMES
from playmill.engine.game import Game
from playmill.engine.streams import MAX_SEED
from playmill.engine.threads import MAX_THREADS
from playmill.errors import unknown
from playmill.learners.cfr.settings import CFRSettings
from playmill.learners.dreamer.settings import DreamerSettings
from playmill.learners.evolve.settings import EvolveSettings
from playmill.learners.ppo.settings import PPOSettings
from playmill.settings import Settings

LEARNERS = ("ppo", "cfr", "evolve", "dreamer")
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
    tracks: list[str] = []
    """For racing: other tracks to report on then."""


class RunConfig(Settings):
    format_version: Literal[1] = 1
    learner: Literal["ppo", "cfr", "evolve", "dreamer"] = "ppo"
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
    game: dict[str, Any]
    """The game's `name`, and its options."""
    practice: dict[str, Any] = {}
    """Options that differ while training. Evaluation always uses the true rules."""
    curriculum: Curriculum = Curriculum()
    evaluation: Evaluation = Evaluation()
    ppo: PPOSettings = PPOSettings()
    cfr: CFRSettings = CFRSettings()
    evolve: EvolveSettings = EvolveSettings()
    dreamer: DreamerSettings = DreamerSettings()
    _files: Mapping[str, bytes] = {}

    @property
    def learner_settings(self) -> PPOSettings | CFRSettings | EvolveSettings | DreamerSettings:
        return getattr(self, self.learner)

    def stored(self) -> dict[str, Any]:
        """All settings that the run uses."""
        return self.model_dump(exclude_none=True, exclude=set(LEARNERS) - {self.learner})

    @cached_property
    def true_game(self) -> Game:
        options = dict(self.game)
        return games.from_options(options.pop("name", None), options, "game.", self._files)

    @cached_property
    def practice_game(self) -> Game:
        return self._varied(self.practice, "practice.")

    @cached_property
    def other_games(self) -> list[Game]:
        """Those that the closing evaluation also reports on."""
        tracks = self.evaluation.tracks
        return [self._varied({"track": tracks}, "evaluation.tracks: game.")] if tracks else []

    @property
    def inputs(self) -> dict[str, bytes]:
        """All that its games read."""
        played = self.true_game, self.practice_game, *self.other_games
        return {name: data for game in played for name, data in game.files.items()}

    def _varied(self, changes: Mapping[str, Any], prefix: str) -> Game:
        game = self.true_game
        return games.from_options(
            game.name, game.options.plain() | dict(changes), prefix, {**self._files, **game.files}
        )

    @property
    def quick_opponent(self) -> str | None:
        game = self.true_game
        return (self.evaluation.against or bot_names(game))[-1] if game.players > 1 else None

    def game_at(self, progress: float) -> Game:
        """The game that is trained on when this share of the budget is spent."""
        game, left = self.practice_game, max(0.0, 1 - progress / self.curriculum.until)
        options = game.options.plain()
        for option, share in self.curriculum.start.items():
            eased = options[option] * (1 + left * (share - 1))
            options[option] = round(eased) if isinstance(options[option], int) else eased
        return self._varied(options, "curriculum.start.")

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
    def _can_run(self, info: ValidationInfo) -> Self:
        """The context holds a run's own copies of files."""
        self._files = info.context or {}
        game = self.true_game
        self._files = self.inputs
        if not any(self.budget):
            raise ValueError("a run needs a budget: set time, steps or generations")
        if self.practice_game.senses != game.senses or self.practice_game.state_dtype != game.state_dtype:
            raise ValueError("practice: it may not change the sensors, the controls or the precision")
        if self.learner == "dreamer" and self.curriculum.start and game.players == 1:
            raise ValueError("curriculum: dreamer replays old rewards, so its rules must stay the same")
        for option in self.curriculum.start.keys() - game.adjustable:
            raise unknown("option in curriculum.start", option, game.adjustable)
        for bot in set(self.evaluation.against) - set(bot_names(game) if game.players > 1 else ()):
            raise unknown("bot in evaluation.against", bot, bot_names(game) if game.players > 1 else ())
        self.game_at(0)
        return self
