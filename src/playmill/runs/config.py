"""A run's complete configuration, which `config.toml` stores."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, model_validator

from playmill import games
from playmill.agents.agent import bot_names
from playmill.arena.evaluation import MAX_GAMES
from playmill.engine.game import Game
from playmill.errors import unknown
from playmill.learners.cfr.settings import CFRSettings
from playmill.learners.dreamer.settings import DreamerSettings
from playmill.learners.evolve.settings import EvolveSettings
from playmill.learners.ppo.settings import PPOSettings
from playmill.runs.schedule import Count, Schedule
from playmill.settings import Settings

LEARNERS = ("ppo", "cfr", "evolve", "dreamer")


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


class RunConfig(Schedule):
    learner: Literal["ppo", "cfr", "evolve", "dreamer"] = "ppo"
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

    def stored(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True, exclude=set(LEARNERS) - {self.learner})

    @property
    def subject(self) -> str:
        return str(self.true_game)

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

    @model_validator(mode="before")
    @classmethod
    def _is_not_live(cls, values: Any) -> Any:
        if "profile" in values:
            raise ValueError("it is of a live game: use `playmill live`, or playmill.live in Python")
        return values

    @model_validator(mode="after")
    def _can_run(self, info: ValidationInfo) -> Self:
        """The context holds a run's own copies of files."""
        self._files = info.context or {}
        game = self.true_game
        self._files = self.inputs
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
