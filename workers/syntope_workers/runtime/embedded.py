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
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil
import ray
from ray._private import ray_constants, services
from ray._private.node import Node
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

# A socket's path may have 107 bytes, and Ray adds about 65 to its temporary folder.
_LONGEST_TEMP = 20
_ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # else 127.0.0.1 is swapped for the outward address
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_enable_metrics_collection": "0",
    # Else a pool waits a second for the CPUs of tasks that have ended.
    "RAY_worker_lease_timeout_milliseconds": "50",
    # A worker is one core's worth.
    "OMP_NUM_THREADS": "1",
    "POLARS_MAX_THREADS": "1",
    # Else glibc hands each block's large arrays back to the kernel, and faults them in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
}
_DASHBOARD_CHECK = "ray._private.utils.get_dashboard_dependency_error"
_UNSTARTED = (
    "start_monitor",  # the autoscaler
    "start_log_monitor",  # which would forward workers' output to the terminal
)


@contextmanager
def embedded(cpus: int, gpus: int, object_store: int, jobs_api: bool = False) -> Iterator[str]:
    """This process is its driver. With `jobs_api`, gives the address to submit jobs to."""
    with confined() as folder, ExitStack() as stack:
        if not jobs_api:  # Ray then starts its agent without the dashboard's modules, and sooner
            stack.enter_context(patch(_DASHBOARD_CHECK, return_value=ImportError()))
        with _uninterrupted():  # a half-started Ray cannot be shut down
            context = ray.init(
                address="local",
                num_cpus=cpus,
                num_gpus=gpus,
                resources={"TPU": 0},  # finding a TPU makes Ray call a metadata address
                object_store_memory=object_store,
                include_dashboard=jobs_api,
                logging_level=logging.ERROR,
                log_to_driver=False,
                _node_ip_address="127.0.0.1",
                _temp_dir=folder,
            )
        yield f"http://{context.dashboard_url}"


@contextmanager
def confined() -> Iterator[str]:
    """A Ray that starts within this, in the folder that it gives, is kept to the machine."""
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
        stack.enter_context(patch.object(Node, "start_api_server", _jobs_api_only(folder)))
        # Ray would put its own handler in place of the program's.
        stack.enter_context(patch("ray._private.utils.set_sigterm_handler"))
        if sys.platform == "linux":  # where Ray's processes end with ours in any case
            # A signal to our group would end them under the driver, which then aborts.
            apart = partial(services.ConsolePopen, process_group=0)
            stack.enter_context(patch.object(services, "ConsolePopen", apart))
        stack.callback(_stop, folder)
        yield folder


def _jobs_api_only(folder: str) -> Callable[..., None]:
    """Ray's dashboard calls metadata addresses even when it is turned off.

    So it starts only if its Jobs API is wanted, and then with only the two modules that this
    needs. It also gets a home with the file that makes Ray skip those calls.
    """
    start_api_server, start_process = Node.start_api_server, services.start_ray_process

    def with_two_modules(command: list[str], *arguments: Any, **options: Any) -> Any:
        home: dict[str, Any] = {"env_updates": {"HOME": folder}}
        return start_process(
            [*command, "--modules-to-load=JobHead,NodeHead"], *arguments, **options | home
        )

    def start(node: Node, include_dashboard: bool | None, **options: Any) -> None:
        if include_dashboard:
            Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
            # Else a job's driver is sent to whichever Ray on the machine is found first.
            Path(folder, "ray_current_cluster").write_text(node.gcs_address)
            node._ray_params.dashboard_agent_listen_port = 0  # the usual one may be taken
            with patch.object(services, "start_ray_process", with_two_modules):
                start_api_server(node, include_dashboard=True, **options)

    return start


def _stop(folder: str) -> None:
    """End every process that this Ray started, and wait until they are gone."""
    with _uninterrupted():
        ours = _started_in(folder)
        for process in ours:  # a submitted job's driver would take Ray's end for a failure
            with suppress(psutil.Error):
                if "syntope_jobs.runs.detached" in process.cmdline():
                    process.kill()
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
