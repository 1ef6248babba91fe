"""The queue: it takes orders, has them trained one at a time, and deletes them."""

import logging
import re
import secrets
import shutil
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock
from pydantic import Field

from playmill.children import start_child
from playmill.errors import InputError, PlaymillError
from playmill.files import write_atomically
from playmill.service.job import RECEIPT, RECORD, Job, Status
from playmill.service.orders import checked_order
from playmill.service.receipts import receipt, sha256_of
from playmill.settings import Duration, Settings

_ID = re.compile("[0-9a-f]{32}")
_UNFINISHED = ".unfinished"
"""Ends the name of a job's folder while that is being made or removed."""
# Beside its budget, a job compiles and tests.
_SECONDS_OF_GRACE, _SECONDS_BETWEEN_LOOKS = 600, 0.1
_log = logging.getLogger("playmill")


class Limits(Settings):
    max_time: Duration = 600.0
    """The largest budget of a job."""
    max_queue: int = Field(16, ge=1, le=1000)
    """Jobs that may be waiting or running."""
    max_jobs: int = Field(200, ge=1, le=100_000)
    """Jobs that may be stored."""
    keep: Duration = 72 * 3600.0
    """How long a job is kept once it has ended."""


class FullError(PlaymillError):
    """The same order may be taken later."""


class NoSuchJobError(InputError):
    def __init__(self) -> None:
        super().__init__("there is no such job: it may have been deleted, or have expired")


class Queue:
    """It works only within `working`. Any thread may call it."""

    def __init__(self, folder: Path, limits: Limits) -> None:
        self._folder, self.limits = folder, limits
        self._jobs: dict[str, Job] = {}
        self._lock, self._checking, self._closed = threading.RLock(), threading.Lock(), threading.Event()
        self._running: tuple[str, subprocess.Popen[bytes], float] | None = None
        """A job's id, its process and its deadline."""

    @contextmanager
    def working(self) -> Iterator["Queue"]:
        """A job that was running when the last server ended goes on from its checkpoint."""
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            held = filelock.FileLock(self._folder / ".lock", timeout=0).acquire()
        except filelock.Timeout:
            raise InputError(f"{self._folder} is in use by another server") from None
        except OSError as error:
            raise InputError(f"cannot keep jobs in {self._folder}: {error.strerror}") from None
        with held:
            self._load()
            (thread := threading.Thread(target=self._keep_working, name="playmill-queue")).start()
            try:
                yield self
            finally:
                self._closed.set()
                thread.join()
                self._stop_worker()

    def submit(self, fields: dict[str, Any]) -> str:
        """Gives the job's id, which is all that is needed to see, cancel or delete it."""
        # One at a time, so that many large uploads cannot take all memory.
        with self._checking:
            self.require_room()
            order, files = checked_order(fields, self.limits.max_time)
            job = Job(id=secrets.token_hex(16), order=order, created=time.time())
            (unfinished := self._folder / (job.id + _UNFINISHED)).mkdir()
            try:
                for name, data in files.items():
                    write_atomically(unfinished / name, data)
                job.write(unfinished)
                unfinished.rename(self._folder / job.id)
            finally:
                shutil.rmtree(unfinished, ignore_errors=True)
            with self._lock:
                self._jobs[job.id] = job
        return job.id

    def require_room(self) -> None:
        with self._lock:
            if len(self._open_jobs()) >= self.limits.max_queue:
                raise FullError(f"the queue is full, with {self.limits.max_queue} jobs: try again later")
            if len(self._jobs) >= self.limits.max_jobs:
                raise FullError(f"the server holds its limit of {self.limits.max_jobs} jobs: delete one")

    def folder_of(self, id: str) -> Path:
        return self._folder / self._job(id).id

    def describe(self, id: str) -> dict[str, Any]:
        with self._lock:
            job, waiting = self._job(id), self._open_jobs()
        return job.model_dump(mode="json") | {
            "ahead": waiting.index(job) if job in waiting else None,
            "expires": job.ended and job.ended + self.limits.keep,
        }

    def cancel(self, id: str) -> None:
        with self._lock:
            if (job := self._job(id)).ended:
                raise InputError(f"this job has already ended: its status is {job.status}")
            self._stop_worker(id)
            self._change(id, "cancelled")

    def delete(self, id: str) -> dict[str, Any]:
        """Gives a receipt, once no file is left."""
        with self._lock:
            job, folder = self._job(id), self.folder_of(id)
            self._stop_worker(id)
            files = [
                {
                    "name": path.relative_to(folder).as_posix(),
                    "bytes": path.stat().st_size,
                    "sha256": sha256_of(path),
                }
                for path in sorted(folder.rglob("*"))
                if path.is_file()
            ]
            self._remove(id)
        return receipt("deletion", job, deleted=files)

    def _job(self, id: str) -> Job:
        if (job := self._jobs.get(id)) is None:
            raise NoSuchJobError
        return job

    def _open_jobs(self) -> list[Job]:
        return sorted((job for job in self._jobs.values() if not job.ended), key=lambda job: job.created)

    def _load(self) -> None:
        for path in self._folder.iterdir():
            if _ID.fullmatch(path.stem) and path.suffix == _UNFINISHED:
                shutil.rmtree(path)
            elif _ID.fullmatch(path.name) and (path / RECORD).exists():
                try:
                    self._jobs[path.name] = Job.read(path).model_copy(update={"id": path.name})
                except InputError as error:
                    _log.warning("Leaving out a job: %s", error)

    def _keep_working(self) -> None:
        while not self._closed.wait(_SECONDS_BETWEEN_LOOKS):
            try:
                with self._lock:
                    self._look()
            except OSError as error:
                _log.warning("The queue will try again: %s", error)
                self._closed.wait(5)

    def _look(self) -> None:
        if self._running:
            id, process, deadline = self._running
            if process.poll() is not None or time.monotonic() > deadline:
                self._conclude(id, process)
        elif waiting := self._open_jobs():
            job = waiting[0]
            self._change(job.id, "running")
            # In a group of its own, so that Ctrl-C on the server does not fail the job.
            process = start_child(
                "playmill.service.worker", cwd=self._folder / job.id, start_new_session=True
            )
            self._running = job.id, process, time.monotonic() + job.order.time + _SECONDS_OF_GRACE
        for job in list(self._jobs.values()):
            if job.ended and time.time() > job.ended + self.limits.keep:
                self._remove(job.id)

    def _conclude(self, id: str, process: subprocess.Popen[bytes]) -> None:
        code, said = process.poll(), self._stop_worker()
        if (self._folder / id / RECEIPT).exists():
            self._change(id, "done")
        elif code is None:
            self._change(id, "failed", "it ran far past its budget")
        elif not self._closed.wait(1):
            # A system that is shutting down may end the worker first. The job then goes on after the restart.
            self._change(id, "failed", said or f"its process ended with status {code}")

    def _stop_worker(self, id: str | None = None) -> str:
        """If it has that job, or any. Gives what it wrote."""
        if not self._running or id not in (None, self._running[0]):
            return ""
        process, self._running = self._running[1], None
        with suppress(ProcessLookupError):
            process.kill()
        return process.communicate()[0].decode(errors="replace")

    def _change(self, id: str, status: Status, error: str | None = None) -> None:
        ended = None if status == "running" else time.time()
        self._jobs[id] = self._jobs[id].model_copy(update={"status": status, "ended": ended, "error": error})
        self._jobs[id].write(self._folder / id)

    def _remove(self, id: str) -> None:
        """Renamed first, so that the next server finishes what a crash leaves."""
        doomed = self._folder / (id + _UNFINISHED)
        with suppress(FileNotFoundError):
            (self._folder / id).rename(doomed)
        del self._jobs[id]
        with suppress(FileNotFoundError):
            shutil.rmtree(doomed)
