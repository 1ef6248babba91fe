"""What the three servers share: the address, the guard, the static files and the form of errors."""

import json
import mimetypes
import secrets
import socket
import sys
import threading
import webbrowser
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from playmill.errors import InputError, PlaymillError, whole_number
from playmill.web.guard import Guard, is_loopback

LOOPBACK = "127.0.0.1"
_STATIC = Path(__file__).with_name("static")
_USUAL_PORTS = {"watch": 8771, "play": 8772, "serve": 8773}
_MAX_JSON_BYTES = 1 << 14
# Windows' registry may say otherwise, and a browser then refuses a module.
mimetypes.add_type("text/javascript", ".js")


def api(path: str, answer: Callable[..., Any], method: str = "GET") -> Route:
    """A route that calls `answer` on a thread, with the path's parts and the `given` query or JSON body."""

    async def endpoint(request: Request) -> Response:
        given = await _json_of(request) if method == "POST" else dict(request.query_params)
        result = await run_in_threadpool(answer, given, **request.path_params)
        return result if isinstance(result, Response) else JSONResponse(result)

    return Route(f"/api/{path}", endpoint, methods=[method], max_body_size=_MAX_JSON_BYTES)


async def _json_of(request: Request) -> dict[str, Any]:
    try:
        given = json.loads(await request.body() or "{}")
    except (ValueError, RecursionError):
        given = None
    if not isinstance(given, dict):
        raise InputError("the request's body must be a JSON object")
    return given


def application(
    page: str, routes: Sequence[BaseRoute], statuses: dict[type[Exception], int] | None = None
) -> Starlette:
    """`statuses` are those of further kinds of error."""

    def failing_with(status: int) -> Callable[[Request, Exception], Response]:
        return lambda _, error: JSONResponse({"error": _printable(str(error))}, status)

    def refusing(_: Request, error: Any) -> Response:
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)

    kinds = {InputError: 400, PlaymillError: 500, OSError: 500} | (statuses or {})
    return Starlette(
        routes=[
            Route("/", lambda _: FileResponse(_STATIC / f"{page}.html")),
            Mount("/static", StaticFiles(directory=_STATIC)),
            *routes,
        ],
        exception_handlers={HTTPException: refusing} | {kind: failing_with(n) for kind, n in kinds.items()},
    )


def _printable(text: str) -> str:
    return text.encode(errors="replace").decode()


def run_server(
    page: str, app: Starlette, host: str, port: int | None, token: str | None, browser: bool
) -> None:
    """Until Ctrl-C. Off loopback, it makes up a token if it is given none."""
    if token is None and not is_loopback(host):
        token = secrets.token_urlsafe(24)
    guarded = Guard(app, token)
    with _listening(host, port, _USUAL_PORTS[page]) as listener:
        shown = {"0.0.0.0": LOOPBACK, "::": "::1"}.get(host, host)
        address = f"{f'[{shown}]' if ':' in shown else shown}:{listener.getsockname()[1]}"
        link = f"http://{address}/" + (f"?token={token}" if token else "")
        print(f"Open {link}\nCtrl-C stops the server.", file=sys.stderr, flush=True)
        if browser:
            threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()
        config = uvicorn.Config(
            guarded,
            # Its own would close every logging handler that the calling program has.
            log_config=None,
            log_level="warning",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=2,
        )
        uvicorn.Server(config).run([listener])


def _listening(host: str, port: int | None, usual: int) -> socket.socket:
    """Without a `port`, on the usual one or else on any that is free."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for each in (usual, 0) if port is None else (whole_number("port", port, 0, 65535),):
        try:
            listener = socket.create_server((host, each), family=family)
        except (OSError, TypeError) as error:
            cause = getattr(error, "strerror", error)
            continue
        # asyncio leaves it out on a socket that it did not make, and every answer then waits 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener
    raise InputError(f"cannot listen on {host}, port {port or usual}: {cause}")
