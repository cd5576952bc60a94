"""Who may talk to the server."""

import base64
import binascii
import ipaddress
import secrets
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from syntope_core.errors import excerpt


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _split(url: str) -> tuple[str, str]:
    """The host with its port, and without. Nothing if it is malformed."""
    try:
        parts = urlsplit(url.lower())
    except ValueError:
        return "", ""
    return ("", "") if "@" in parts.netloc else (parts.netloc, parts.hostname or "")


class Guard:
    """Host stops a page that rebinds its name to this address, and Origin one that posts here."""

    def __init__(self, app: ASGIApp, hosts: Collection[str], token: str | None) -> None:
        self._app, self._token = app, token
        self._hosts = {_split(f"//{host}")[1] or host.lower() for host in hosts} | set(hosts)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_open = scope["type"] == "lifespan" or scope["path"] == "/health"
        refusal = None if is_open else self._refusal(Headers(scope=scope))
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, headers: Headers) -> Response | None:
        address, host = _split(f"//{headers.get('host', '')}")
        if not is_loopback(host) and host not in self._hosts:
            message = f"the server is not known as {excerpt(host)}; start it with --allowed-host"
            return JSONResponse({"error": message}, 403)
        if "origin" in headers and _split(headers["origin"])[0] != address:
            return JSONResponse({"error": "requests from another site's pages are refused"}, 403)
        if self._token and not secrets.compare_digest(_token(headers), self._token.encode()):
            message = "send the server's token as `Authorization: Bearer …`, or as the password"
            return JSONResponse(
                {"error": message}, 401, {"WWW-Authenticate": 'Basic realm="syntope"'}
            )
        return None


def _token(headers: Headers) -> bytes:
    """A browser cannot send a bearer token, so it may give it as a password."""
    scheme, _, value = headers.get("authorization", "").encode("latin-1").partition(b" ")
    try:
        if scheme.lower() == b"basic":
            return base64.b64decode(value).partition(b":")[2]
    except binascii.Error:
        return b""
    return value if scheme.lower() == b"bearer" else b""
