"""Decides who may reach a server: this machine's own pages, or whoever has the token."""

import hashlib
import hmac
import ipaddress
import re
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from playmill.errors import InputError

_POLICY = (
    "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]
_COOKIE_SECONDS = 30 * 24 * 3600


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        if token is not None and not re.fullmatch(r"[A-Za-z0-9_.~-]{16,200}", token):
            raise InputError("a token is 16 to 200 letters, digits and the signs _ . ~ -")
        self._app, self._token = app, token
        # Browsers share cookies among a host's ports, so servers with different tokens need different names.
        self._cookie = "playmill-" + hashlib.sha256((token or "").encode()).hexdigest()[:6]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        await (self._instead(Request(scope)) or self._app)(scope, receive, with_headers)

    def _instead(self, request: Request) -> Response | None:
        """The answer for a request that is not to reach the routes."""
        headers, host = request.headers, request.headers.get("host", "").lower()
        if headers.get("origin", f"http://{host}").lower() not in (f"http://{host}", f"https://{host}"):
            return _refusal(403, "requests from other sites are refused")
        # Pictures and scripts are fetched without an Origin. A link from elsewhere may open a page.
        elsewhere = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if elsewhere and (request.method, request.scope["path"]) != ("GET", "/"):
            return _refusal(403, "requests from other sites are refused")
        if self._token is None:
            with suppress(ValueError):
                if "@" not in host and is_loopback(urlsplit(f"//{host}").hostname or ""):
                    return None
            return _refusal(403, "without a token, this server answers only as localhost")
        if request.scope["path"] == "/" and self._is_token(request.query_params.get("token")):
            # Out of the address bar, and so out of screenshots and copied links.
            response, secure = RedirectResponse("./", 303), headers.get("x-forwarded-proto") == "https"
            response.set_cookie(self._cookie, self._token, _COOKIE_SECONDS, secure=secure, httponly=True)
            return response
        bearer = headers.get("authorization", "").rpartition(" ")[2]
        if self._is_token(bearer) or self._is_token(request.cookies.get(self._cookie)):
            return None
        message = "this server needs its token: open the link with ?token=, or send it as a Bearer token"
        return _refusal(401, message, {"www-authenticate": "Bearer"})

    def _is_token(self, given: str | None) -> bool:
        return hmac.compare_digest((given or "").encode(), (self._token or "").encode())


def _refusal(status: int, message: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"error": message}, status, headers)
