"""A model hub on loopback that serves one model from a folder, and fails when it is told to."""

import hashlib
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

NAME = "someone/tiny"
HANG_UP = "hang up"  # a fault: the connection closes, after half of the body if there is one


class Hub(ThreadingHTTPServer):
    """`fault(method, path)` is asked about every request. It gives a status, HANG_UP or None."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.commits, self.main, self.gated = {}, None, False
        self.is_mirror = False  # a mirror serves only files, and a bare 404 for all else
        self.requests = []
        self.fault = lambda method, path: None

    def push(self, folder):
        """Make a folder's files the head of the main branch, and return the commit."""
        paths = sorted(path for path in Path(folder).rglob("*") if path.is_file())
        files = {str(path.relative_to(folder)): path.read_bytes() for path in paths}
        self.main = _digest(b"".join(files.values()))
        self.commits[self.main] = files
        return self.main

    def answer(self, path):
        """The status, headers and body that a sound hub gives."""
        api = re.fullmatch(f"/api/models/{NAME}(?:/(revision|tree)/([^/]+)(?:/(.*))?)?", path)
        download = re.fullmatch(f"/{NAME}/(resolve)/([^/]+)/(.+)", path)
        if not (match := api or download):
            return 404, {"X-Error-Code": "RepoNotFound"}, b""
        route, revision, name = match.groups()
        commit = self.main if revision in (None, "main") else revision
        if commit not in self.commits:
            return 404, {"X-Error-Code": "RevisionNotFound"}, b""
        files, headers = self.commits[commit], {"X-Repo-Commit": commit}
        if route == "tree":
            tree = [
                {"type": "file", "path": file, "size": len(body), "oid": _digest(body)}
                for file, body in files.items()
                if file.startswith(name or "")
            ]
            return 200, {}, json.dumps(tree).encode()
        if api:
            info = {"id": NAME, "sha": commit, "siblings": [{"rfilename": f} for f in files]}
            return 200, {}, json.dumps(info).encode()
        if self.gated:
            return 401, {"X-Error-Code": "GatedRepo"}, b""
        if name not in files:
            return 404, headers | {"X-Error-Code": "EntryNotFound"}, b""
        return 200, headers | {"ETag": f'"{_digest(files[name])}"'}, files[name]


def _digest(content):
    return hashlib.sha1(content).hexdigest()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        self.server.requests.append((self.command, path))
        status, headers, body = self.server.answer(path)
        if self.server.is_mirror and (status == 404 or path.startswith("/api/")):
            status, headers, body = 404, {}, b""
        fault = self.server.fault(self.command, path)
        if fault == HANG_UP and self.command == "HEAD":
            return
        if isinstance(fault, int):
            status, headers, body = fault, {}, b""
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: len(body) // 2] if fault == HANG_UP else body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass
