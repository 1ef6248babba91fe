"""`playmill.watch`: the runs in a folder, live."""

import os
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException

from playmill.errors import InputError
from playmill.runs.overview import find_runs, summary
from playmill.web.run_routes import run_routes
from playmill.web.server import LOOPBACK, api, application, run_server

_USUAL_FOLDER = "runs"


def watch(
    runs: str | os.PathLike[str] = _USUAL_FOLDER,
    *,
    host: str = LOOPBACK,
    port: int | None = None,
    token: str | None = None,
    browser: bool = True,
) -> None:
    """Show every run in a folder, or one run, until Ctrl-C."""
    run_server("watch", watch_app(Path(runs).expanduser()), host, port, token, browser)


def watch_app(root: Path) -> Starlette:
    # The usual folder may be made by a training that is yet to start.
    if not root.is_dir() and (root.exists() or root != Path(_USUAL_FOLDER)):
        raise InputError(f"{root}: no such folder")
    known: dict[str, Path] = {}

    def scan() -> dict[str, Path]:
        nonlocal known
        known = {os.fsencode(name).decode(errors="replace"): path for name, path in find_runs(root).items()}
        return known

    def find(name: str) -> Path:
        """A name is only ever looked up, and never joined to a path."""
        if (run := known.get(name) or scan().get(name)) is None:
            raise HTTPException(404, "there is no such run")
        return run

    def listing(_: dict[str, Any]) -> dict[str, Any]:
        runs = [{"name": name, **summary(path)} for name, path in scan().items()]
        return {"runs": sorted(runs, key=lambda run: (run["status"] != "training", -run["updated"]))}

    return application("watch", [api("runs", listing), *run_routes("runs/{name:path}", find)])
