"""Deep CFR's settings. A game's own `settings.toml` overrides these defaults."""

from typing import Literal, Self

import numpy as np
from pydantic import Field

from playmill.agents.inference import Precision
from playmill.agents.network import NetworkSettings, Sizes
from playmill.engine.game import Game
from playmill.learners.cfr.log import Plan, Sampling
from playmill.learners.cfr.reservoir import Weighting
from playmill.learners.learner import require_bytes
from playmill.learners.shaping import RewardSettings
from playmill.settings import Settings

MAX_NODES = 10_000_000


class FitSettings(Settings):
    reservoir: int = Field(2**18, ge=16, le=2**26)
    """The most information states that its reservoir holds."""
    steps: int = Field(4, ge=1, le=1_000_000)
    """Gradient steps in an iteration. They go on from the last iteration's weights."""
    minibatch: int = Field(1024, ge=1, le=2**20)
    """Rows in a step. A reservoir that has no more is used whole."""
    learning_rate: float = Field(0.012, gt=0)
    """The step size at the start."""
    final_learning_rate: float = Field(0.0002, ge=0)
    """The step size at the end of the budget. It changes linearly."""


class AdvantageSettings(FitSettings):
    steps: int = Field(10, ge=1, le=1_000_000)
    learning_rate: float = Field(0.008, gt=0)
    # The regrets keep moving, and a network that lags behind them plays in circles.
    final_learning_rate: float = Field(0.003, ge=0)
    emphasis: float = Field(0.5, ge=0, le=1)
    """A row counts by its weight to this power. Under 1, rare states are fitted more closely."""


class DiscountSettings(Settings):
    """Discounted CFR's three powers (Brown and Sandholm, 2019)."""

    positive: float = Field(1.5, ge=1, le=10)
    """After round t, positive regrets are multiplied by w / (w + 1), where w is t to this power."""
    negative: float = Field(0.0, ge=0, le=10)
    """The same power for negative regrets."""
    strategy: float = Field(2.0, ge=0, le=10)
    """Round t weighs t to this power in the average strategy."""

    def of_regrets(self, t: int) -> Weighting:
        # Weighing new samples more is the same as discounting all old ones, and needs no pass over them.
        weight, last = np.prod(1 + np.arange(1.0, t) ** -self.positive), max(1, t - 1)
        return Weighting(t, float(weight), min(1.0, (1 + last**-self.positive) / (1 + last**-self.negative)))

    def of_strategies(self, t: int) -> Weighting:
        return Weighting(t, float(t**self.strategy))


class BaselineSettings(Settings):
    exploration: float = Field(0.05, ge=0, le=1)
    """The share of both seats' moves that are made at random."""
    decay: float = Field(0.9, ge=0, le=1)
    """The share of its positive regrets that the advantage network keeps in each iteration."""
    optimism: float = Field(0.0, ge=0)
    """Added to every advantage at the start, so that actions near the best stay in play."""
    final_optimism: float = Field(0.0, ge=0)
    """The same at the end of the budget."""
    trace: float = Field(0.9, ge=0, le=1)
    """λ of the baseline's targets."""
    regret_weight: float = Field(0.1, gt=0)
    """The regrets' weight in the loss, beside the baseline's 1."""
    strategy_share: float = Field(0.125, gt=0, le=1)
    """The share of decisions that are offered to the strategy reservoir."""
    longest_share: float = Field(0.0, ge=0, lt=1)
    """The share of games, the longest, that are not. Only policies that stall reach late turns, so an
    average over all games learns that a game which has gone on for long should go on."""
    reward: RewardSettings = RewardSettings()


class CFRSettings(Settings):
    variant: Literal["external", "outcome", "baseline"] = "external"
    """External or outcome sampling, or self-play with a learnt baseline."""
    traversals: int = Field(4096, ge=2, le=2**22)
    """In an iteration. The seats take turns as the traverser, an iteration each."""
    shards: int | None = Field(None, ge=1, le=4096)
    """Parts that they are cut into, and so the most workers of a cluster. By default, one for each thread."""
    width: int = Field(1024, ge=1, le=2**16)
    """Traversals in progress on each thread, and so the largest batch."""
    max_depth: int = Field(100_000, ge=1, le=MAX_NODES)
    """Decisions on one path before it is cut off."""
    max_nodes: int = Field(100_000, ge=1, le=MAX_NODES)
    """Decisions in one traversal before its remaining paths are cut off."""
    exploration: float = Field(0.6, gt=0, le=1)
    """In outcome sampling, the share of the traverser's moves that are made at random."""
    weights: Literal["linear", "discounted"] = "discounted"
    """How rounds count: in proportion to their number, or by `discount`."""
    precision: Precision = "auto"
    """Of traversals' passes: bfloat16 if the processor has it and the network is at least 256 wide."""
    greedy: bool = False
    """The saved agents take their likeliest action, and do not sample."""
    network: NetworkSettings = NetworkSettings()
    discount: DiscountSettings = DiscountSettings()
    advantage: AdvantageSettings = AdvantageSettings()
    strategy: FitSettings = FitSettings()
    baseline: BaselineSettings = BaselineSettings()

    @property
    def plan(self) -> Plan:
        sampling, exploration = {
            "external": (Sampling.EXTERNAL, 0.0),
            "outcome": (Sampling.OUTCOME, self.exploration),
            "baseline": (Sampling.SELF_PLAY, self.baseline.exploration),
        }[self.variant]
        return Plan(int(sampling), exploration, self.max_depth, self.max_nodes)

    @property
    def discounts(self) -> DiscountSettings:
        # Multiplying by t / (t + 1) after each round is the same as weighing round t by t.
        return (
            self.discount
            if self.weights == "discounted"
            else DiscountSettings(positive=1, negative=1, strategy=1)
        )

    def require_room(self, game: Game) -> None:
        """Refuse, before anything is allocated, sizes that no workstation holds."""
        sizes, fits = Sizes.of(game), (self.advantage, self.strategy)
        rows = self.width + 2 * sum(fit.minibatch for fit in fits)
        passes = self.network.training_bytes(sizes.groups, rows) + rows * 4 * sizes.groups * sizes.features
        stored = sum(fit.reservoir for fit in fits) * (
            game.state_dtype.itemsize + 8 * len(game.action_names) + 40
        )
        require_bytes(passes + stored, "cfr.width, reservoirs, minibatches and network")

    def tiny(self) -> Self:
        """Settings that run every loop once, at once."""
        fits = {
            "advantage": AdvantageSettings(reservoir=16, steps=1),
            "strategy": FitSettings(reservoir=16, steps=1),
        }
        return self.model_copy(update={"traversals": 32, "max_nodes": 16, **fits})
