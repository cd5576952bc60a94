"""A proxy on loopback, in front of the tests' S3 server, that spoils the requests it is told to."""

import http.client
import os
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import patch
from urllib.parse import parse_qs, unquote, urlsplit

from syntope_core.io import s3

ERRORS = {
    400: "ExpiredToken",
    403: "AccessDenied",
    409: "ConditionalRequestConflict",
    500: "InternalError",
}
# What can be done to a request, beside answering it with one of those errors.
LOST_REPLY = "carried out, and answered with 500"
DROPPED = "carried out, and the connection closed"
CUT_BODY = "carried out, and the connection closed in mid-body"


@dataclass(frozen=True)
class Request:
    kind: str
    path: str
    start: int  # of the range that it asks for
    prefix: str  # of the keys that it lists
    headers: dict = field(compare=False, repr=False)


def kind_of(method, query, headers):
    if method == "GET":
        return "list" if "list-type" in query else "range" if "Range" in headers else "get"
    if method == "PUT":
        if "x-amz-copy-source" in headers:
            return "copy"
        return "part" if "uploadId" in query else "create" if "If-None-Match" in headers else "put"
    if method == "POST":
        return "delete" if "delete" in query else "begin" if "uploads" in query else "complete"
    return method.lower()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        url = urlsplit(self.path)
        start = self.headers.get("Range", "").removeprefix("bytes=").partition("-")[0]
        query = parse_qs(url.query, keep_blank_values=True)
        kind = kind_of(self.command, query, self.headers)
        prefix = query.get("prefix", [""])[0]
        request = Request(kind, unquote(url.path), int(start or 0), prefix, dict(self.headers))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with self.server.lock:
            self.server.requests.append(request)
            fault = self.server.fault(request)
        if isinstance(fault, bytes):
            return self.answer(200, {}, fault)
        if fault in ERRORS:
            return self.refuse(fault)

        upstream = http.client.HTTPConnection(self.server.upstream)
        upstream.request(self.command, self.path, body, dict(self.headers))
        reply = upstream.getresponse()
        content = reply.read()
        upstream.close()
        if fault == LOST_REPLY:
            return self.refuse(500)
        self.close_connection = fault is not None
        if fault == DROPPED:
            return None
        headers = {name.title(): value for name, value in reply.getheaders()}
        headers.pop("Transfer-Encoding", None)
        return self.answer(reply.status, headers, content, is_cut=fault == CUT_BODY)

    def refuse(self, status):
        code = ERRORS[status]
        body = f"<Error><Code>{code}</Code><Message>Injected {code}</Message></Error>"
        self.answer(status, {}, body.encode())

    def answer(self, status, headers, content, is_cut=False):
        self.send_response_only(status)
        for name, value in ({"Content-Length": len(content)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content[: len(content) // 2] if is_cut else content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay


class Proxy(ThreadingHTTPServer):
    """`fault(request)` gives None, a status of ERRORS, one of the mishaps, or a body to answer."""

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), Handler)
        self.upstream, self.lock, self.requests = upstream, threading.Lock(), []
        self.fault = lambda request: None

    def handle_error(self, request, client_address):
        """Clients hang up when they have given up."""

    @contextmanager
    def spoiling(self, matches, fault, skip=0, times=10**9):
        """Spoil so many of the requests that match, after the first few. Gives those spoilt."""
        matched, spoilt = [], []

        def choose(request):
            if matches(request):
                matched.append(request)
                if skip < len(matched) <= skip + times:
                    spoilt.append(request)
                    return fault
            return None

        with patch.object(self, "fault", choose):
            yield spoilt


@contextmanager
def proxy():
    """Within `tests.s3.server`. Clients go through the proxy, and do not wait between tries."""
    with Proxy(urlsplit(os.environ["AWS_ENDPOINT_URL"]).netloc) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        endpoint = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}"}
        with patch.dict(os.environ, endpoint), patch.object(s3, "FIRST_WAIT", 0, create=True):
            s3.S3.clear_instance_cache()
            try:
                yield server
            finally:
                server.shutdown()
                s3.S3.clear_instance_cache()
