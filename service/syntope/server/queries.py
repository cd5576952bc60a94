"""Running a query in a process of its own, which is killed if it takes too long or too much.

DuckDB's own limits miss much of what a query can do, such as building one huge list.
"""

import os
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import IO, Any

import psutil

from syntope.server.query_launcher import Launcher
from syntope.server.query_process import Outcome, Request
from syntope_core.errors import InputError, StorageError
from syntope_core.store.query import catalogue_of
from syntope_core.store.runs import RunStore

_LOOK_EVERY = 0.004  # seconds, in which a process can fill some 20 MB
_LEAST_ROOM = 128_000_000  # bytes, whatever the limit; half are for the libraries' own code
_LEAST_SECONDS = 0.5  # of the limit are left to a query, however slowly its process started
_LARGEST_RESULT = 10**10  # bytes of a temporary file


def run(store: RunStore, launcher: Launcher, request: Request, out: IO[bytes]) -> bool:
    """Write a query's result to a file. Returns whether the limits cut it short."""
    began = time.monotonic()
    with launcher.launched(out) as (process, child):
        try:
            outcome = _attend(process, child, store, request, out, began)
        except (EOFError, ConnectionError, psutil.NoSuchProcess):
            raise InputError("the query failed: its process died") from None
    if outcome.error:
        raise InputError(outcome.error) if outcome.is_users_fault else StorageError(outcome.error)
    return outcome.is_truncated


def _attend(
    process: psutil.Process,
    child: Connection,
    store: RunStore,
    request: Request,
    out: IO[bytes],
    began: float,
) -> Outcome:
    """Give the process its request and its tables, and watch it whenever it is at work."""
    most_memory = max(request.memory, process.memory_info().rss + _LEAST_ROOM)
    # Starting counts against the time only as far as it takes over half the limit.
    started = time.monotonic()
    deadline = min(started + request.seconds, began + 1.5 * request.seconds)
    deadline = max(deadline, started + min(request.seconds, _LEAST_SECONDS))

    def next_message() -> Any:
        while not child.poll(_LOOK_EVERY):
            if time.monotonic() > deadline:
                raise InputError(f"the query failed: it took over {request.seconds:g} s")
            with suppress(psutil.NoSuchProcess):  # it may have sent its outcome and ended
                if process.memory_info().rss > most_memory:
                    limit = f"{request.memory / 1e6:,.0f} MB"
                    raise InputError(f"the query failed: Out of Memory, with a limit of {limit}")
            if os.fstat(out.fileno()).st_size > _LARGEST_RESULT:
                raise InputError(f"the query's result is over {_LARGEST_RESULT // 10**9} GB")
        return child.recv()

    child.send(request)
    while not isinstance(message := next_message(), Outcome):
        # The server has most manifests at hand, and the time that it takes is not the query's.
        asked = time.monotonic()
        child.send(catalogue_of(store, message))
        deadline += time.monotonic() - asked
    return message
