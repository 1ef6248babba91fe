"""Writes each iteration's row to `metrics.jsonl` and to TensorBoard's event file."""

import json
import mmap
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.proto.summary_pb2 import Summary
from tensorboardX.record_writer import RecordWriter

from playmill.learners.learner import Metrics

# Flushing the events waits for the disk.
_SECONDS_BETWEEN_FLUSHES = 2.0


def _drop_rows_after(path: Path, step: int) -> None:
    """Rows past the checkpoint are about to be written again, and a crash may have cut the last one short."""
    if not path.exists() or not path.stat().st_size:
        return
    with path.open("r+b") as file:
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
            # From the end, since a long run has a million rows.
            end = text.rfind(b"\n") + 1
            while end and not _is_within(text[(start := text.rfind(b"\n", 0, end - 1) + 1) : end], step):
                end = start
        file.truncate(end)


def _is_within(line: bytes, step: int) -> bool:
    with suppress(ValueError, KeyError, TypeError):
        return json.loads(line)["step"] <= step
    return False


@contextmanager
def metrics_log(path: Path, step: int) -> Iterator[Callable[[Metrics], None]]:
    """A function that records one row, for a run that goes on from `step`."""
    _drop_rows_after(path, step)
    flushed_at = time.monotonic()
    # Not `SummaryWriter`: on its thread a full disk would go unseen, and then block the run.
    events_path = path.absolute().with_name(f"events.out.tfevents.{time.time():.6f}")
    with (
        path.open("a", encoding="utf-8", buffering=1) as rows,
        closing(RecordWriter(str(events_path))) as events,
    ):

        def write_event(**fields: object) -> None:
            events.write(Event(wall_time=time.time(), **fields).SerializeToString())

        def record(row: Metrics) -> None:
            nonlocal flushed_at
            rows.write(json.dumps(row) + "\n")
            values = [
                Summary.Value(tag=name, simple_value=value) for name, value in row.items() if name != "step"
            ]
            write_event(step=row["step"], summary=Summary(value=values))
            if time.monotonic() - flushed_at > _SECONDS_BETWEEN_FLUSHES:
                events.flush()
                flushed_at = time.monotonic()

        write_event(file_version="brain.Event:2")
        # Tells TensorBoard to drop what an earlier process logged from this step on.
        write_event(step=step + 1, session_log=SessionLog(status=SessionLog.START))
        yield record
