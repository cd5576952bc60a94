"""The `serve` command."""

import json
import os
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import uvicorn

from syntope.server import app
from syntope.server.guards import is_loopback
from syntope.server.service import Service
from syntope.server.settings import Settings
from syntope_core.errors import InputError
from syntope_core.io import files
from syntope_core.store.runs import RunStore
from syntope_jobs import specs
from syntope_workers.runtime.placement import Destination, own_head


def serve(uri: str, options: Mapping[str, Any], as_json: bool) -> None:
    settings, token = specs.validated(Settings, options), os.environ.get("SYNTOPE_TOKEN")
    if not token and not is_loopback(settings.host):
        raise InputError(
            f"--host {settings.host} is open to other machines, so set SYNTOPE_TOKEN to a secret"
        )
    for prefix in settings.allow:
        if files.is_local(prefix) and not files.exists(prefix):
            raise InputError(f"--allow {prefix}: no such folder")
    store = RunStore(uri)
    with _listening(settings) as listener, _destination(settings) as destination:
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        url = f"http://{host}:{listener.getsockname()[1]}"
        application = app.create(Service(store, settings, destination), token)
        print(json.dumps({"url": url}) if as_json else f"Serving {store.uri} at {url}", flush=True)
        config = uvicorn.Config(application, log_level="warning", timeout_graceful_shutdown=5)
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _listening(settings: Settings) -> socket.socket:
    """Bound before Ray starts, so that a port that is taken costs no wait."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        raise InputError(f"cannot listen on {settings.host}:{settings.port}: {error}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def _destination(settings: Settings) -> Iterator[Destination | None]:
    ray = os.environ.get("RAY_ADDRESS", "local") if settings.ray == "auto" else settings.ray
    if settings.read_only:
        yield None
    elif ray == "local":
        with own_head() as address:
            yield Destination(address, detached=True, sees_local_files=True)
    else:
        yield Destination(ray, detached=True)
