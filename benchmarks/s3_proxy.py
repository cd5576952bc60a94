"""A real S3 server on loopback, behind a proxy that lists each request and can delay it."""

import asyncio
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from unittest.mock import patch
from urllib.parse import parse_qs, unquote, urlsplit

import psutil

from syntope_core.io import s3

BUCKET = "s3://bucket"
_CHUNK = 1 << 20  # bytes that are passed on at a time
_SECONDS_TO_START = 60
_ID = re.compile(r"\d{8}-\d{6}-\w+|[0-9a-f]{16,}|\d+")  # of a run, a cache or a round
_HASH_AT_END = re.compile(r"-[0-9a-f]{16,}$")
_DEPTH_OF_PLACES = {"input": 1, "runs": 1, "scratch": 2}
# The keys that a heartbeat writes, and those that it looks at to learn whether its run has ended.
_HEARTBEAT = re.compile(r"/attempts/\d+\.(json|beat)$")
_BESIDE_A_HEARTBEAT = re.compile(r"/attempts/\d+\.(log|end)/?$|/attempts/?$|/manifest\.json$")


@dataclass(frozen=True)
class Request:
    """One HTTP request to S3."""

    kind: str  # the HTTP method, or LIST or COPY
    key: str  # within the bucket; for a listing, its prefix
    is_from_driver: bool = False  # known only if the proxy `finds_senders`

    @classmethod
    def parse(cls, head: str, is_from_driver: bool) -> "Request":
        method, target, _ = head.split(" ", 2)
        url = urlsplit(target)
        query = parse_qs(url.query, keep_blank_values=True)
        key = unquote(url.path).lstrip("/").partition("/")[2]
        if "list-type" in query:
            return cls("LIST", query.get("prefix", [""])[0], is_from_driver)
        if "delete" in query:
            return cls("DELETE", key, is_from_driver)  # the keys are in the body
        return cls("COPY" if "x-amz-copy-source:" in head.lower() else method, key, is_from_driver)

    @property
    def place(self) -> str:
        """The part of the store that the key is in, without ids, so that like places add up."""
        folders = self.key.rstrip("/").split("/")[:-1]
        names = [_HASH_AT_END.sub("", name) for name in folders if not _ID.fullmatch(name)]
        if names[-1:] == ["done"]:
            return "notes of finished calls"
        depth = _DEPTH_OF_PLACES.get(names[0]) if names else 0
        return "/".join(names[:depth]) or "the store's root, and bulk deletes"


def without_heartbeats(requests: Sequence[Request]) -> list[Request]:
    """Leave out each heartbeat, and the checks and the log's write that came with it.

    A driver makes the same checks for its own ends. So of each kind of request, only the last one
    before a heartbeat is left out.
    """
    left_out: set[int] = set()
    since_last_beat: dict[tuple[str, str], int] = {}
    for number, request in enumerate(requests):
        if request.kind == "PUT" and _HEARTBEAT.search(request.key):
            left_out |= {number, *since_last_beat.values()}
            since_last_beat.clear()
        elif _BESIDE_A_HEARTBEAT.search(request.key):
            since_last_beat[request.kind, request.key] = number
    return [request for number, request in enumerate(requests) if number not in left_out]


@dataclass
class Proxy:
    """Passes bytes on unchanged, so that requests keep their signatures."""

    server: psutil.Process
    server_port: int
    delay: float = 0  # seconds, for each request
    finds_senders: bool = False  # which takes some milliseconds for each connection
    requests: list[Request] = field(default_factory=list)
    bytes_passed: int = 0  # of bodies that were sent, and of replies

    async def serve(self, client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        """Serve one connection until either side closes it."""
        client_port = to_client.get_extra_info("peername")[1]
        is_driver = self.finds_senders and _is_port_of_a_child(client_port)
        server, to_server = await asyncio.open_connection(
            "127.0.0.1", self.server_port, limit=_CHUNK
        )
        replying = asyncio.create_task(self._pass_replies(server, to_client))
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                head = await client.readuntil(b"\r\n\r\n")
                self.requests.append(Request.parse(head.decode("latin-1"), is_driver))
                await asyncio.sleep(self.delay)
                to_server.write(head)
                length = re.search(rb"(?im)^content-length: *(\d+)", head)
                await self._pass_body(client, to_server, int(length[1]) if length else 0)
        to_server.close()
        await replying

    async def _pass_body(
        self, client: asyncio.StreamReader, to_server: asyncio.StreamWriter, length: int
    ) -> None:
        self.bytes_passed += length
        for start in range(0, length, _CHUNK):
            to_server.write(await client.readexactly(min(_CHUNK, length - start)))
            await to_server.drain()

    async def _pass_replies(
        self, server: asyncio.StreamReader, to_client: asyncio.StreamWriter
    ) -> None:
        with suppress(ConnectionError):
            while chunk := await server.read(_CHUNK):
                self.bytes_passed += len(chunk)
                to_client.write(chunk)
                await to_client.drain()
        to_client.close()


def _is_port_of_a_child(port: int) -> bool:
    """A command's driver is a child of this process. Ray's workers are further down."""
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if any(found.laddr[1:] == (port,) for found in child.net_connections("tcp4")):
                return True
    return False


@contextmanager
def proxied_s3() -> Iterator[Proxy]:
    """Within this block, this process and its children reach an empty `BUCKET` through a proxy."""
    key, secret = secrets.token_hex(8), secrets.token_hex(16)
    with _minio(key, secret) as (server, server_port):
        proxy = Proxy(server, server_port)
        with _listening(proxy) as port:
            settings = {
                "AWS_ACCESS_KEY_ID": key,
                "AWS_SECRET_ACCESS_KEY": secret,
                "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
                "AWS_DEFAULT_REGION": "us-east-1",
                "AWS_EC2_METADATA_DISABLED": "true",
            }
            with patch.dict(os.environ, settings):
                s3.S3.clear_instance_cache()
                s3.filesystem().mkdir(BUCKET)  # which retries while MinIO gets ready
                yield proxy


@contextmanager
def _listening(proxy: Proxy) -> Iterator[int]:
    """Run the proxy in a thread, and yield its port."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    starting = asyncio.start_server(proxy.serve, "127.0.0.1", 0, limit=_CHUNK)
    listener = asyncio.run_coroutine_threadsafe(starting, loop).result()
    try:
        yield listener.sockets[0].getsockname()[1]
    finally:
        loop.call_soon_threadsafe(listener.close)


@contextmanager
def _minio(key: str, secret: str) -> Iterator[tuple[psutil.Process, int]]:
    """Run MinIO on a temporary folder, and yield its process and its port."""
    tools = Path(__file__).parents[1] / ".tools" / "bin"
    program = shutil.which("minio", path=f"{tools}{os.pathsep}{os.environ['PATH']}")
    if not program:
        print("Skipped: there is no minio on PATH. `.ci/tools` installs it.")
        sys.exit(0)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        settings = dict.fromkeys(["MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"], "off")
        settings |= {"MINIO_ROOT_USER": key, "MINIO_ROOT_PASSWORD": secret, "HOME": folder}
        command = [program, "server", "--address", f"127.0.0.1:{port}", f"{folder}/data"]
        server = psutil.Popen(
            command, env=os.environ | settings, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        try:
            _wait_for_port(port)
            yield server, port
        finally:
            server.kill()
            server.wait()


def _wait_for_port(port: int) -> None:
    deadline = time.monotonic() + _SECONDS_TO_START
    while time.monotonic() < deadline:
        with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.05)
    raise TimeoutError(f"MinIO did not listen within {_SECONDS_TO_START} s")
