"""Shows a run on standard error: a live panel on a terminal, and plain lines anywhere else."""

from __future__ import annotations

import time
from collections import Counter
from typing import TYPE_CHECKING

from rich.console import Console, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from playmill.cli.reports import clock, command, heartbeat_text, short

if TYPE_CHECKING:
    from playmill.runs.loop import Progress

_SECONDS_BETWEEN_FRAMES, _SECONDS_BETWEEN_LINES = 0.25, 10.0
_ALARM = "ALARM: the Q head and the policy disagree, at a cost; one of them may be broken"


class ProgressView:
    def __init__(
        self,
        greeting: str = "Getting ready. The first run of a game compiles it.",
        naming: tuple[str, ...] = (),
    ) -> None:
        self._greeting, self._naming = greeting, naming
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._live = Live(console=self._console, auto_refresh=False) if self._console.is_interactive else None
        self._first: Progress | None = None
        self._latest: dict[str, float] = {}
        self._phases: Counter[str] = Counter()
        self._shown_at = self._replayed = 0.0

    def __enter__(self) -> ProgressView:
        self._say(self._greeting)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self._live:
            self._live.stop()
        if self._first and kind in (KeyboardInterrupt, SystemExit):
            self._say(f"Stopped and saved. To go on: {command('resume', self._first.path, *self._naming)}")

    def update(self, progress: Progress) -> None:
        alarm_starts = progress.row.get("q/alarm", 0) > self._latest.get("q/alarm", 0)
        made = progress.row["step"] - self._latest.get("step", 0)
        self._replayed += made * progress.row.get("train_ratio", 0)
        self._latest |= progress.row
        self._phases.update({key[5:]: each for key, each in progress.row.items() if key.startswith("time/")})
        now, pause = time.monotonic(), _SECONDS_BETWEEN_FRAMES if self._live else _SECONDS_BETWEEN_LINES
        if self._first is None:
            self._first, self._shown_at, config = progress, now, progress.config
            using = f"{progress.device}, threads: {config.threads}"
            self._say(f"Training {config.subject} in {progress.path} ({using}).")
        elif now - self._shown_at >= pause or progress.share >= 1 or alarm_starts:
            self._shown_at, facts = now, self._facts(self._first, progress)
            if self._live:
                self._live.start()
                self._live.update(_panel(progress.share, facts), refresh=True)
            else:
                self._say(" | ".join(f"{name} {fact}" for name, fact in facts.items()))

    def _facts(self, first: Progress, progress: Progress) -> dict[str, str]:
        row = self._latest
        seconds, steps = (row[key] - first.row[key] for key in ("seconds", "step"))
        left = seconds * (1 - progress.share) / max(progress.share - first.share, 1e-9)
        facts = {
            "time": f"{clock(row['seconds'])}, {clock(left)} left",
            "steps": f"{short(row['step'])}, {short(steps / seconds)}/s",
        }
        if "eval/exploitability" in row:
            facts["strength"] = f"exploitability {row['eval/exploitability']:.3g}"
        elif "eval/win_rate" in row:
            opponent = getattr(progress.config, "quick_opponent", None)
            facts["strength"] = (
                f"wins {row['eval/win_rate']:.0%} against {opponent} ({row['eval/margin']:+.1f})"
            )
        elif "winner/score" in row:
            lap = f"best lap {row['winner/best_lap']:.2f} s" if "winner/best_lap" in row else "no lap yet"
            facts["strength"] = f"score {row['winner/score']:.1f}, {lap} (generation {row['generation']:,})"
        elif "winner/return" in row:
            facts["strength"] = f"return {row['winner/return']:.1f}"
        elif "eval/clean_lap_rate" in row:
            facts["strength"] = f"score {row['eval/score']:.1f}, {row['eval/clean_lap_rate']:.0%} lap cleanly"
        elif "episode/return" in row:
            facts["strength"] = f"return {row['episode/return']:.1f}"
        if "live/ticks" in row:
            facts["heartbeat"] = heartbeat_text(row)
        if "train_ratio" in row:
            facts["train ratio"] = f"{self._replayed / max(steps, 1):.3g}"
        if "q/agreement" in row:
            agreement = (
                f"{row['q/agreement']:.0%} (chance {row['q/chance']:.0%}), gap {row['q/value_gap']:.2f}"
            )
            facts["Q agreement"] = agreement + (f"; {_ALARM}" if row["q/alarm"] else "")
        facts["spent on"] = ", ".join(
            f"{name} {each / seconds:.0%}" for name, each in self._phases.most_common()
        )
        return facts

    def _say(self, line: str) -> None:
        self._console.print(line, soft_wrap=True)


def _panel(share: float, facts: dict[str, str]) -> RenderableType:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", justify="right")
    table.add_row(f"{share:.0%}", ProgressBar(total=1, completed=share, width=40))
    for name, fact in facts.items():
        table.add_row(name, Text(fact, style="bold red" if _ALARM in fact else ""))
    return table
