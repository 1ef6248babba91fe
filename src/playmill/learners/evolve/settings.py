"""Evolution's settings. A game's own `settings.toml` overrides these defaults."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from playmill.settings import Settings

MAX_POPULATION = 2**20


class StrategySettings(Settings):
    learning_rate: float = Field(1.0, gt=0, le=100)
    """The share of the way that the centre moves towards the better half."""
    final_mutation: float = Field(0.15, gt=0, le=1)
    """The share of `mutation` that is left at the end of the budget."""
    averaging: float = Field(0.1, gt=0, le=1)
    """The newest centre's weight in a moving average, which is tested too."""


class GeneticSettings(Settings):
    selection: Literal["best", "tournament", "roulette"] = "best"
    parents: int = Field(3, ge=1, le=MAX_POPULATION)
    elites: int = Field(3, ge=0, le=MAX_POPULATION)
    """The fittest, which are kept unchanged. At least one network is always a child."""
    crossover: Literal["none", "single-point", "uniform"] = "none"
    decay: float = Field(0.0005, ge=0, lt=1)
    """The share by which a child's parameters shrink."""
    adaptive: bool = False
    """Scale `mutation` by the game's formula of the network's size."""


class EvolveSettings(Settings):
    method: Literal["es", "ga"] = "es"
    population: int = Field(64, ge=1, le=MAX_POPULATION)
    mutation: float = Field(1.0, ge=0, le=100)
    """The noise on a child, as a share of that in a new network."""
    hidden: tuple[Annotated[int, Field(ge=1)], ...] = (16,)
    """The size of each hidden layer."""
    frozen: tuple[int, ...] = ()
    """Layers of weights that stay as they are, counted from 1."""
    rewards: dict[str, Annotated[int, Field(ge=-100, le=100)]] = {}
    """Metrics and their weights. Without any, the return."""
    tracks: int = Field(4, ge=1)
    """Of a game's tracks, how many each generation drives."""
    stint: int = Field(2500, ge=0, le=2**31 - 1)
    """Train on at most this many steps from a random place on the track, and not on whole episodes (0)."""
    tries: int = Field(1, ge=1, le=1000)
    """Episodes of each network on each of those."""
    vary_starts: bool = True
    """Each generation starts from new luck, or a newly jittered place."""
    test_tries: int = Field(144, ge=1, le=1000)
    """Episodes in a would-be winner's test, shared among all tracks, with at least one on each."""
    test_share: float = Field(0.12, gt=0, le=1)
    """The share of all steps that those tests may take."""
    es: StrategySettings = StrategySettings()
    ga: GeneticSettings = GeneticSettings()

    @model_validator(mode="before")
    @classmethod
    def _by_method(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        if given.get("method") == "ga":
            return {"population": 300, "mutation": 0.2, "stint": 0, **given}
        # Each layer adds its own noise to the outputs.
        hidden = given.get("hidden")
        layers = max(2, len(hidden) + 1) if isinstance(hidden, list | tuple) else 2
        return {"mutation": round((2 / layers) ** 0.5, 2), **given}

    def tiny(self) -> Self:
        """Settings that run every loop once, at once."""
        return self.model_copy(update={"population": 2, "tracks": 1, "tries": 1, "test_tries": 1})
