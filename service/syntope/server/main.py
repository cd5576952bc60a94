"""The `serve` command."""

import json
import os
import secrets
import socket
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any

import uvicorn

from syntope import server_tokens
from syntope.server import app
from syntope.server.guards import is_loopback
from syntope.server.service import Service
from syntope.server.settings import Settings
from syntope_core.errors import InputError
from syntope_core.io import files
from syntope_core.store.runs import RunStore
from syntope_jobs import specs
from syntope_jobs.runs import submission
from syntope_workers.runtime.placement import Destination, own_head


def serve(uri: str, options: Mapping[str, Any], as_json: bool) -> None:
    """Check the options, print the server's address, and serve the store until interrupted."""
    settings = specs.validated(Settings, options)
    if not os.environ.get("SYNTOPE_TOKEN") and not is_loopback(settings.host):
        raise InputError(
            f"--host {settings.host} is open to other machines, so set SYNTOPE_TOKEN to a secret"
        )
    for prefix in settings.allow:
        if files.is_local(prefix) and not files.exists(prefix):
            raise InputError(f"--allow {prefix}: no such folder")
    store = RunStore(uri)
    with (
        _bind(settings) as listener,
        _access(listener, settings) as (token, addresses),
        _job_destination(settings) as destination,
        ExitStack() as resources,
    ):
        service = Service(store, settings, destination)
        application = app.create(service, token)
        announcement = f"Serving {store.uri} at {addresses['link']}"
        print(json.dumps(addresses) if as_json else announcement, flush=True)
        config = uvicorn.Config(application, log_level="warning", timeout_graceful_shutdown=5)
        if destination:  # an earlier server may have left runs in the queue
            service.dispatcher.wake()
            resources.callback(service.dispatcher.stop)
        with closing(service.query_launcher), suppress(KeyboardInterrupt):
            service.query_launcher.start()  # so that the first query is as quick as the rest
            uvicorn.Server(config).run([listener])


@contextmanager
def _access(listener: socket.socket, settings: Settings) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield the server's token, and what it prints. A token that the user chose is not printed."""
    address, port = listener.getsockname()[:2]
    host = address if is_loopback(address) else settings.host
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    if token := os.environ.get("SYNTOPE_TOKEN"):
        yield token, {"url": url, "link": url}
        return
    token = secrets.token_urlsafe()
    with server_tokens.published(token, address, port):
        yield token, {"url": url, "link": f"{url}/?token={token}", "token": token}


def _bind(settings: Settings) -> socket.socket:
    """Open the server's socket. This comes before Ray starts, so a taken port is found at once."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        raise InputError(f"cannot listen on {settings.host}:{settings.port}: {error}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def _job_destination(settings: Settings) -> Iterator[Destination | None]:
    """Yield where submitted jobs run, and keep an embedded Ray up meanwhile if that is where.

    A read-only server runs no jobs, and gets None.
    """
    ray = os.environ.get("RAY_ADDRESS", "local") if settings.ray == "auto" else settings.ray
    elsewhere = submission.with_runtime_env(Destination(ray, detached=True), settings.runtime_env)
    if settings.read_only:
        yield None
    elif ray == "local":
        with own_head() as address:
            yield Destination(address, detached=True, owns_head=True)
    else:
        yield elsewhere
