"""Running a query in a process of its own, which is killed if it takes too long or too much.

DuckDB's own limits miss much of what a query can do, such as building one huge list.
"""

import os
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import IO, Any

import psutil

from syntope.server.first_matches import Search
from syntope.server.query_process import Query
from syntope.server.service import Service
from syntope_core.errors import InputError
from syntope_core.store.query import catalogue_of

_LOOK_EVERY = 0.004  # seconds, in which a process can fill some 20 MB
_LEAST_ROOM = 128_000_000  # bytes, whatever the limit; half are for the libraries' own code
_LEAST_SECONDS = 0.5  # of the limit are left to a query, however slowly its process started
_LARGEST_RESULT = 10**10  # bytes of a temporary file


def run(service: Service, asked: Query | Search, out: IO[bytes]) -> None:
    """Write a query's answer to a file."""
    began = time.monotonic()
    with service.query_launcher.launched(out) as (process, child):
        try:
            _attend(process, child, service, asked, out, began)
        except (EOFError, ConnectionError, psutil.NoSuchProcess):
            raise InputError("the query failed: its process died") from None


def _attend(
    process: psutil.Process,
    child: Connection,
    service: Service,
    asked: Query | Search,
    out: IO[bytes],
    began: float,
) -> None:
    """Give the process its query and its tables, and watch it whenever it is at work."""
    seconds, memory = service.settings.query_seconds, service.settings.query_memory
    most_memory = max(memory, process.memory_info().rss + _LEAST_ROOM)
    # Starting counts against the time only as far as it takes over half the limit.
    started = time.monotonic()
    deadline = min(started + seconds, began + 1.5 * seconds)
    deadline = max(deadline, started + min(seconds, _LEAST_SECONDS))

    def next_message() -> Any:
        while not child.poll(_LOOK_EVERY):
            if time.monotonic() > deadline:
                raise InputError(f"the query failed: it took over {seconds:g} s")
            with suppress(psutil.NoSuchProcess):  # it may have sent its outcome and ended
                if process.memory_info().rss > most_memory:
                    limit = f"{memory / 1e6:,.0f} MB"
                    raise InputError(f"the query failed: Out of Memory, with a limit of {limit}")
            if os.fstat(out.fileno()).st_size > _LARGEST_RESULT:
                raise InputError(f"the query's result is over {_LARGEST_RESULT // 10**9} GB")
        return child.recv()

    child.send((asked, service.settings))
    while (message := next_message()) is not None:
        if isinstance(message, Exception):
            raise message
        # The server has most manifests at hand, and the time that it takes is not the query's.
        paused = time.monotonic()
        child.send(catalogue_of(service.store, message))
        deadline += time.monotonic() - paused
