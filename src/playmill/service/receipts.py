"""What the service states in writing: how a racer was made, and that a job's files are gone."""

import hashlib
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from playmill.runs.reference.build import source_digest, versions
from playmill.service.job import Job


def receipt(kind: str, job: Job, **facts: Any) -> dict[str, Any]:
    return {
        "format": f"playmill {kind}",
        "format_version": 1,
        "job": job.id,
        "issued": datetime.fromtimestamp(time.time(), UTC).isoformat(timespec="seconds"),
        **facts,
        "build": build(),
    }


def build() -> dict[str, Any]:
    libraries = versions()
    return {"version": libraries.get("playmill"), "source_sha256": source_digest(), "libraries": libraries}


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
