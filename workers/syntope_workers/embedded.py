"""A Ray of our own that stays on this machine and leaves nothing behind.

Left to its defaults, Ray listens on the machine's outward address, asks cloud metadata services
where it runs, and writes a token into the user's home. Some of that has no public switch, so
this module replaces private parts of Ray for as long as it runs. tests/workers/test_embedded.py
is the proof, and the reason for the narrow range of Ray versions in pyproject.toml.
"""

import logging
import os
import secrets
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from unittest.mock import patch

import psutil
import ray
from ray._private import ray_constants
from ray._private.node import Node
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

# A socket's path may have 107 bytes, and Ray adds about 65 to its temporary folder.
_LONGEST_TEMP = 20
_ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # else 127.0.0.1 is swapped for the outward address
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_enable_metrics_collection": "0",
    # A worker is one core's worth.
    "OMP_NUM_THREADS": "1",
    "POLARS_MAX_THREADS": "1",
}
_UNSTARTED = (
    "start_api_server",  # the dashboard, which calls metadata addresses even when turned off
    "start_monitor",  # the autoscaler
    "start_log_monitor",  # which would forward workers' output to the terminal
)


@contextmanager
def embedded(cpus: int, gpus: int, object_store: int) -> Iterator[None]:
    with ExitStack() as stack:
        parent = tempfile.gettempdir()
        folder = tempfile.mkdtemp(
            prefix="syntope-", dir=parent if len(parent.encode()) <= _LONGEST_TEMP else "/tmp"
        )
        stack.callback(shutil.rmtree, folder, ignore_errors=True)

        token = {"RAY_AUTH_TOKEN": secrets.token_hex(32)}  # else Ray keeps one in ~/.ray
        stack.callback(AuthenticationTokenLoader.instance().reset_cache)
        stack.enter_context(patch.dict(os.environ, _ENVIRONMENT | token))
        AuthenticationTokenLoader.instance().reset_cache()
        # Ray read the variable for this when it was imported.
        stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        for name in _UNSTARTED:
            stack.enter_context(patch.object(Node, name, lambda *_, **__: None))
        # Ray would put its own handler in place of the program's.
        stack.enter_context(patch("ray._private.utils.set_sigterm_handler"))

        stack.callback(_stop, folder)
        with _uninterrupted():  # a half-started Ray cannot be shut down
            ray.init(
                address="local",
                num_cpus=cpus,
                num_gpus=gpus,
                resources={"TPU": 0},  # finding a TPU makes Ray call a metadata address
                object_store_memory=object_store,
                include_dashboard=False,
                logging_level=logging.ERROR,
                log_to_driver=False,
                _node_ip_address="127.0.0.1",
                _temp_dir=folder,
            )
        yield


def _stop(folder: str) -> None:
    """End every process that this Ray started, and wait until they are gone."""
    with _uninterrupted():
        ours = _started_in(folder)
        ray.shutdown()
        for process in ours:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        for process in ours:
            _wait_for(process)


def _started_in(folder: str) -> list[psutil.Process]:
    """Our children that name the folder on their command line, and all that they started."""
    found = []
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if any(folder in argument for argument in child.cmdline()):
                found += [child, *child.children(recursive=True)]
    return found


def _wait_for(process: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        # An orphan stays a zombie until init collects it, which in a container may be never.
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            with suppress(psutil.TimeoutExpired):
                process.wait(timeout=0.02)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C and SIGTERM until the block has ended."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if received:
        signal.raise_signal(received[0])
