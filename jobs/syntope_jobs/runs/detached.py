"""The driver of a submitted run: `python -m syntope_jobs.runs.detached STORE RUN ATTEMPT RAY`.

A further argument is the id of the process that holds the Ray head, if `serve` does.
"""

import gc
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from urllib.parse import unquote

import psutil

from syntope_core.errors import InputError, explain
from syntope_core.store.attempts import Attempt
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore
from syntope_jobs.runs import driving, rehearsal
from syntope_jobs.runs.progress import Lines
from syntope_workers.runtime.placement import uses_a_cluster

# Python and shells use other statuses, so this one shows that the driver itself met the error.
EXIT_STATUS_OF_ERROR = 3


def main(uri: str, run: str, number: str, ray: str, server: str | None = None) -> None:
    """Check that the job can run on this machine, and carry out its attempt."""
    for stop_signal in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop_signal, signal.default_int_handler)
    if server:
        threading.Thread(target=_end_with, args=[int(server)], daemon=True).start()
    store = RunStore(uri)
    manifest = store.load(run)
    if not manifest:
        raise InputError(
            f"its nodes do not see the store {uri}; use an s3:// store, or a shared folder"
        )
    attempt = Attempt(store.uri, run, int(number))
    if attempt.is_over() or not attempt.take_up(os.getpid()):
        return

    driving.carry_out(
        attempt, store, Lines(print), ray, check=lambda: _check_inputs(manifest, store)
    )


def _end_with(pid: int) -> None:
    """Exit as soon as another process has. Without its Ray, the run is interrupted."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    os._exit(1)


def _check_inputs(manifest: Manifest, store: RunStore) -> None:
    """Rehearse the job again, since this machine may not see what the submitting one saw."""
    try:
        rehearsal.rehearse(manifest, store)
    except InputError as error:
        if not uses_a_cluster("auto"):  # Ray names its address to the drivers that it starts
            raise
        raise InputError(
            f"where the job runs, {error}; put the input on S3 or in a shared folder, or use "
            "an s3:// store, through which local inputs are staged"
        ) from None


if __name__ == "__main__":
    gc.set_threshold(100_000)  # else the collector scans the libraries many times as they load
    try:
        main(*map(unquote, sys.argv[1:]))
    except (Exception, KeyboardInterrupt) as error:
        print(explain(error), file=sys.stderr)
        sys.exit(EXIT_STATUS_OF_ERROR)
    gc.freeze()  # spares it a last scan as Python exits
