"""Who may talk to the server."""

import base64
import binascii
import ipaddress
import secrets
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from syntope.server import errors
from syntope_core.errors import excerpt


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _address_and_host(url: str) -> tuple[str, str]:
    """A URL's host with its port, and without. Both are empty if the URL is malformed."""
    try:
        parts = urlsplit(url.lower())
    except ValueError:
        return "", ""
    if "@" in parts.netloc:
        return "", ""
    return parts.netloc, parts.hostname or ""


class Guard:
    """Middleware that refuses a request with a wrong Host, a foreign Origin, or no valid token.

    Checking Host stops a web page that points its own domain name at this server (DNS
    rebinding). Checking Origin stops a page on another site from sending requests here.
    """

    def __init__(self, app: ASGIApp, hosts: Collection[str], token: str | None) -> None:
        self._app = app
        self._token = token
        self._hosts = {_address_and_host(f"//{host}")[1] or host.lower() for host in hosts} | set(
            hosts
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_open = scope["type"] == "lifespan" or scope["path"] == "/health"
        refusal = None if is_open else self._refusal(HTTPConnection(scope))
        responder = self._app if refusal is None else refusal
        await responder(scope, receive, send)

    def _refusal(self, request: HTTPConnection) -> Response | None:
        """The response that refuses a request, or None if it may pass."""
        headers = request.headers
        address, host = _address_and_host(f"//{headers.get('host', '')}")
        if not is_loopback(host) and host not in self._hosts:
            message = f"the server is not known as {excerpt(host)}; start it with --allowed-host"
            return errors.refusal(request, message, 403)
        if "origin" in headers and _address_and_host(headers["origin"])[0] != address:
            return errors.refusal(request, "requests from another site's pages are refused", 403)
        if self._token and not secrets.compare_digest(
            _token_in_link(request) or _token_in_header(headers), self._token.encode()
        ):
            message = (
                "open the link that `syntope serve` printed, or send its token as "
                "`Authorization: Bearer …` or as the password"
            )
            return errors.refusal(
                request, message, 401, {"WWW-Authenticate": 'Basic realm="syntope"'}
            )
        return None


def _token_in_link(request: HTTPConnection) -> bytes:
    """The printed link opens the front page, whose script gives the token to the browser."""
    return request.query_params.get("token", "").encode() if request.scope["path"] == "/" else b""


def _token_in_header(headers: Headers) -> bytes:
    """The token that a request carries, or nothing.

    A browser sends it as the password of basic authentication. A cookie would not do: it is sent
    to every port of a host, and so to the servers of the machine's other users.
    """
    scheme, _, value = headers.get("authorization", "").encode("latin-1").partition(b" ")
    try:
        if scheme.lower() == b"basic":
            return base64.b64decode(value).partition(b":")[2]
    except binascii.Error:
        return b""
    return value if scheme.lower() == b"bearer" else b""
