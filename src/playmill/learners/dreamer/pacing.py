"""Holds the train ratio where the learner can, and forgives what it cannot."""

from playmill.learners.dreamer.settings import DreamerSettings


class Pacer:
    """Each decision earns `train_ratio` replayed steps. A run starts, and resumes, with none."""

    def __init__(self, settings: DreamerSettings, start: int) -> None:
        """Decisions up to `start` earn nothing."""
        self._per_decision, self._counted = settings.train_ratio / settings.batch_steps, start
        self._owed = 0.0
        # By the clock, only what arrives at once or during one update is kept.
        self._limit = 2 + self._per_decision * settings.games if settings.rate else float("inf")

    def take(self, decisions: int, at_most: int) -> int:
        """The updates to do, now that this many decisions have been made."""
        earned = max(0, decisions - self._counted) * self._per_decision
        self._counted, self._owed = max(decisions, self._counted), min(self._owed + earned, self._limit)
        updates = min(int(self._owed + 1e-9), at_most)
        self._owed -= updates
        return updates
