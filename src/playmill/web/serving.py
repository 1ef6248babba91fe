"""`playmill.serve`: the racing trainer's page and HTTP API."""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from playmill.errors import InputError
from playmill.files import MAX_INPUT_BYTES, Source
from playmill.games.racing.vehicles import VEHICLES
from playmill.layering import nested
from playmill.runs.overview import summary
from playmill.service import orders
from playmill.service.job import RECEIPT, RESULT, RUN
from playmill.service.queue import FullError, Limits, NoSuchJobError, Queue
from playmill.service.receipts import build
from playmill.web.run_routes import run_routes
from playmill.web.server import LOOPBACK, api, application, run_server

_MAX_FIELD_BYTES = 1024
_MAX_FORM_BYTES = 2 * orders.MAX_UPLOAD_BYTES + (1 << 16)
_FORMS = ("multipart/form-data", "application/x-www-form-urlencoded")


def serve(
    jobs: Source = "jobs",
    *,
    settings: Mapping[str, Any] | None = None,
    host: str = LOOPBACK,
    port: int | None = None,
    token: str | None = None,
    browser: bool = True,
) -> None:
    """Train racers for whoever uploads one, until Ctrl-C. `settings` changes the limits."""
    with Queue(Path(jobs).expanduser(), Limits.parse(nested(settings or {}))).working() as queue:
        run_server("serve", serve_app(queue), host, port, token, browser)


def serve_app(queue: Queue) -> Starlette:
    @cache
    def about() -> dict[str, Any]:
        from playmill.engine.gpu import why_no_gpu

        sizes = {
            "upload_bytes": orders.MAX_UPLOAD_BYTES,
            "unpacked_bytes": MAX_INPUT_BYTES,
            "weights": orders.MAX_WEIGHTS,
        }
        return {
            "networks": orders.NETWORKS,
            "tracks": orders.TRACKS,
            "vehicles": list(VEHICLES),
            "devices": ["auto", "cpu"] + ["cuda"] * (why_no_gpu() is None),
            "limits": queue.limits.plain() | sizes,
            "build": build(),
        }

    def describe(_: dict[str, Any], id: str) -> dict[str, Any]:
        return queue.describe(id) | {"newest": summary(queue.folder_of(id) / RUN)["newest"]}

    async def submit(request: Request) -> Response:
        queue.require_room()
        id = await run_in_threadpool(queue.submit, await _fields_of(request))
        return JSONResponse(describe({}, id), 201, {"location": f"jobs/{id}"})

    def cancel(given: dict[str, Any], id: str) -> dict[str, Any]:
        queue.cancel(id)
        return describe(given, id)

    def download(name: str) -> Callable[..., Response]:
        def answer(_: dict[str, Any], id: str) -> Response:
            if (status := queue.describe(id)["status"]) != "done":
                raise HTTPException(409, f"this job has no {name}: its status is {status}")
            headers = {"content-disposition": f'attachment; filename="{name}"'}
            return Response((queue.folder_of(id) / name).read_bytes(), 200, headers, "application/json")

        return answer

    routes = [
        api("service", lambda _: about()),
        Route("/api/jobs", submit, methods=["POST"], max_body_size=_MAX_FORM_BYTES),
        api("jobs/{id}", describe),
        api("jobs/{id}", lambda _, id: queue.delete(id), "DELETE"),
        api("jobs/{id}/cancel", cancel, "POST"),
        api("jobs/{id}/result", download(RESULT)),
        api("jobs/{id}/receipt", download(RECEIPT)),
        *run_routes("jobs/{name}", lambda id: queue.folder_of(id) / RUN),
    ]
    return application("serve", routes, {NoSuchJobError: 404, FullError: 429})


async def _fields_of(request: Request) -> dict[str, Any]:
    """A field that is left empty has its default."""
    if not request.headers.get("content-type", _FORMS[0]).lower().startswith(_FORMS):
        raise InputError(f"send an order as {' or '.join(_FORMS)}")
    fields: dict[str, Any] = {}
    async with request.form(max_files=2, max_fields=16, max_part_size=_MAX_FIELD_BYTES) as form:
        for key, value in form.multi_items():
            if isinstance(value, UploadFile):
                if value.filename or value.size:
                    fields[key] = orders.Upload(value.filename or key, await value.read())
            elif value.strip():
                fields.setdefault(key, value.strip())
    return fields
