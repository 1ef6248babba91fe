"""One job's folder. All that the service knows of the job is in there."""

import json
from pathlib import Path
from typing import Any, Literal

from playmill.errors import InputError
from playmill.files import write_atomically
from playmill.service.orders import Order
from playmill.settings import Settings

RECORD, RUN, RESULT, RECEIPT = "job.json", "run", "racer.evolution", "receipt.json"
Status = Literal["queued", "running", "done", "failed", "cancelled"]


class Job(Settings):
    format_version: Literal[1] = 1
    id: str
    order: Order
    status: Status = "queued"
    created: float
    ended: float | None = None
    """Like `created`, in seconds since 1970."""
    error: str | None = None

    @classmethod
    def read(cls, folder: Path) -> "Job":
        try:
            return cls.parse(json.loads((folder / RECORD).read_bytes()))
        except (OSError, ValueError) as error:
            raise InputError(f"{folder / RECORD}: {error}") from None

    def write(self, folder: Path) -> None:
        write_json(folder / RECORD, self.plain())


def write_json(path: Path, document: dict[str, Any]) -> None:
    write_atomically(path, json.dumps(document, indent=1).encode())
