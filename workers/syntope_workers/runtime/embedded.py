"""The embedded Ray of `--ray local`, which stays on this machine and leaves nothing behind.

Left to its defaults, Ray listens on the machine's outward address, asks cloud metadata services
where it runs, and writes a token into the user's home. Some of that has no public switch, so this
module replaces private parts of Ray for as long as it runs. That is why pyproject.toml allows only
a narrow range of Ray versions, and why tests/workers/runtime/test_embedded.py watches what Ray
does.
"""

import logging
import os
import secrets
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any
from unittest.mock import patch

import psutil
import ray
from ray._private import ray_constants, services
from ray._private.node import Node
from ray._raylet import (  # type: ignore[attr-defined]
    DASHBOARD_AGENT_LISTEN_PORT_NAME,
    METRICS_AGENT_PORT_NAME,
    METRICS_EXPORT_PORT_NAME,
    RUNTIME_ENV_AGENT_PORT_NAME,
    AuthenticationTokenLoader,
    persist_port,
)

from syntope_workers.runtime.cluster import JOB_SETTINGS, silenced

# A socket's path may have 107 bytes, and Ray adds about 65 to its temporary folder.
_LONGEST_TEMP_PATH = 20
_ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # else 127.0.0.1 is swapped for the outward address
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_enable_metrics_collection": "0",
    "RAY_enable_pipe_based_agent_to_parent_health_check": "1",
    # Else a pool waits a second for the CPUs of tasks that have ended.
    "RAY_worker_lease_timeout_milliseconds": "50",
    # Each worker has one CPU, so its libraries must not start more threads.
    "OMP_NUM_THREADS": "1",
    "POLARS_MAX_THREADS": "1",
    # Else glibc hands each block's large arrays back to the kernel, and faults them in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
}
# The raylet insists on a process for each agent. These read a pipe until the raylet ends.
_IDLE_AGENTS = (
    '--dashboard_agent_command=/bin/sh -c "read line"',
    '--runtime_env_agent_command=/bin/sh -c "read line"',
)
_PORTS_OF_AGENTS = (
    DASHBOARD_AGENT_LISTEN_PORT_NAME,
    METRICS_AGENT_PORT_NAME,
    METRICS_EXPORT_PORT_NAME,
    RUNTIME_ENV_AGENT_PORT_NAME,
)
_SERVICES_NOT_STARTED = (
    "start_api_server",  # the dashboard, which calls metadata addresses even if it is turned off
    "start_monitor",  # the autoscaler
    "start_log_monitor",  # which would forward workers' output to the terminal
)


@contextmanager
def embedded(cpus: int, gpus: int, object_store: int) -> Iterator[str]:
    """Run a private Ray for the length of the block, with this process as its driver.

    `object_store` is in bytes. Yields the address at which child processes can join as drivers.
    """
    with silenced(), confined() as folder, _without_agents():
        with _signals_deferred():  # a half-started Ray cannot be shut down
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
        address = str(ray.get_runtime_context().gcs_address)
        try:
            yield address
        finally:  # other drivers go first, or they would record the end of Ray as their failure
            for child in psutil.Process().children():
                with suppress(psutil.Error):
                    if address in child.cmdline():
                        child.kill()


@contextmanager
def confined() -> Iterator[str]:
    """Patch Ray so that one started within the block keeps to this machine, and stop it after.

    Yields a temporary folder, which must be given to Ray as its own.
    """
    with ExitStack() as stack:
        parent = tempfile.gettempdir()
        folder = tempfile.mkdtemp(
            prefix="syntope-", dir=parent if len(parent.encode()) <= _LONGEST_TEMP_PATH else "/tmp"
        )
        stack.callback(shutil.rmtree, folder, ignore_errors=True)

        token = {"RAY_AUTH_TOKEN": secrets.token_hex(32)}  # else Ray keeps one in ~/.ray
        stack.callback(AuthenticationTokenLoader.instance().reset_cache)
        stack.enter_context(patch.dict(os.environ, _ENVIRONMENT | token))
        AuthenticationTokenLoader.instance().reset_cache()
        # Ray has already read RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER into this constant, on import.
        stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        for name in _SERVICES_NOT_STARTED:
            stack.enter_context(patch.object(Node, name, lambda *_, **__: None))
        # Ray would put its own handler in place of the program's.
        stack.enter_context(patch("ray._private.utils.set_sigterm_handler"))
        if sys.platform == "linux":
            # Ctrl-C signals the whole process group. It would end Ray's processes while the driver
            # still needs them, and the driver would abort. So they get a group of their own, which
            # is safe on Linux, where they end with their parent in any case.
            in_own_group = partial(services.ConsolePopen, process_group=0)
            stack.enter_context(patch.object(services, "ConsolePopen", in_own_group))
        stack.callback(_stop, folder)
        yield folder


@contextmanager
def _without_agents() -> Iterator[None]:
    """Patch Ray so that it starts no Python process but the workers.

    Its two agents serve the dashboard and runtime environments, which an embedded Ray lacks.
    They have no public switch, and would add 2 s of CPU time and 110 MB to every job's start.
    """
    start_process = services.start_ray_process

    def start(command: list[str], kind: str, **options: Any) -> Any:
        if kind == ray_constants.PROCESS_TYPE_RAYLET:
            flags = dict(word.partition("=")[::2] for word in command)
            for port in _PORTS_OF_AGENTS:  # the raylet waits for these, and -1 means none
                persist_port(flags["--session_dir"], flags["--node_id"], port, -1)
            command = [*command, *_IDLE_AGENTS]  # of two equal flags, the later one counts
        return start_process(command, kind, **options)

    with (
        patch.object(services, "start_ray_process", start),
        # To learn whether an agent could serve the dashboard, Ray would import all that it needs.
        patch("ray._private.utils.get_dashboard_dependency_error", return_value=ImportError()),
        # Workers inherit this environment. No driver may ask for another, as under `uv run`.
        patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
        patch.dict(os.environ, {"RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0", JOB_SETTINGS: "{}"}),
    ):
        os.environ.pop("RAY_RUNTIME_ENV_HOOK", None)
        yield


def _stop(folder: str) -> None:
    """End every process that this Ray started, and wait until they are gone."""
    with _signals_deferred():
        processes = _processes_of_ray(folder)
        ray.shutdown()
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        for process in processes:
            _wait_until_gone(process)


def _processes_of_ray(folder: str) -> list[psutil.Process]:
    """This process's children that name Ray's folder in their command, and their descendants."""
    found = []
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if any(folder in argument for argument in child.cmdline()):
                found += [child, *child.children(recursive=True)]
    return found


def _wait_until_gone(process: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        # An orphan stays a zombie until init collects it, which in a container may be never.
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            with suppress(psutil.TimeoutExpired):
                process.wait(timeout=0.02)


@contextmanager
def _signals_deferred() -> Iterator[None]:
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
