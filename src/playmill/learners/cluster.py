"""What learners ask of other machines."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, Protocol

from playmill.engine.game import Game


class Cluster(Protocol):
    """A job depends on nothing but its arguments, so one whose worker dies is simply run again."""

    @property
    def workers(self) -> int:
        """Of one core each."""

    def start[T](
        self, job: Callable[..., T], game: Game, parts: Sequence[Any], *shared: Any
    ) -> list[Future[T]]:
        """`job(game, part, *shared)` for each part. Arrays arrive read-only."""
