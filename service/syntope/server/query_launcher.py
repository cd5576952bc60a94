"""Starting a query's process quickly, by forking one that has already loaded DuckDB and Arrow.

Loading them takes ten times as long as a small query. The server cannot fork itself, since its
threads may hold locks. So it keeps a launcher, whose only other threads are the idle cleaners that
jemalloc and Polars start on import. The fork server of `multiprocessing` will not do: it imports
from the working folder, where users' files are.
"""

import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import IO

import psutil

from syntope.server import query_process
from syntope_core.errors import Unavailable

_MAIN = "from syntope.server.query_launcher import main; main()"
_STARTS_WITHIN = 120  # seconds, unless the launcher is stuck


class Launcher:
    """The server's end of the launcher."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    @contextmanager
    def launched(self, out: IO[bytes]) -> Iterator[tuple[psutil.Process, Connection]]:
        """A process that writes to `out`, and the connection to it. Both end with the block."""
        ours, theirs = Pipe()
        with ours:
            try:
                with theirs:
                    self._ask_for_process(theirs, out)
                if not ours.poll(_STARTS_WITHIN):
                    raise TimeoutError
                process = psutil.Process(ours.recv())
            except (EOFError, OSError, psutil.NoSuchProcess):
                raise Unavailable("no process could be started for the query") from None
            try:
                yield process, ours
            finally:
                with suppress(psutil.NoSuchProcess):
                    process.kill()

    def start(self) -> socket.socket:
        """Start the launcher unless it is running, without waiting. Returns where to ask it."""
        with self._lock:
            if self._running is None or self._running[0].poll() is not None:
                self.close()
                self._running = _start()
            return self._running[1]

    def _ask_for_process(self, server: Connection, out: IO[bytes]) -> None:
        with self._lock:
            socket.send_fds(self.start(), [b"?"], [server.fileno(), out.fileno()])

    def close(self) -> None:
        """End the launcher, and with it any query that is going on."""
        with self._lock:
            if self._running:
                process, requests = self._running
                requests.close()
                process.wait()
            self._running = None


def _start() -> tuple[subprocess.Popen[bytes], socket.socket]:
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", _MAIN],
            stdin=theirs.fileno(),
            stdout=subprocess.DEVNULL,
        )
    return process, ours


def main() -> None:
    """Fork for each request on standard input, until the server closes it or dies."""
    os.nice(10)  # the server's other requests go first
    with suppress(OSError):  # if the machine runs out of memory, a query goes first
        Path("/proc/self/oom_score_adj").write_text("1000")
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # an ended query leaves no zombie
    with socket.socket(fileno=sys.stdin.fileno()) as requests:
        while descriptors := socket.recv_fds(requests, 1, 2)[1]:
            server, out = descriptors
            if _is_new_process():
                requests.close()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # for AWS's `credential_process`
                query_process.serve_one(Connection(server), os.fdopen(out, "wb"))
            os.close(server)
            os.close(out)
    for query in psutil.Process().children():  # nothing would watch them
        with suppress(psutil.NoSuchProcess):
            query.kill()


def _is_new_process() -> bool:
    """Fork. If the machine has no room for that, only this one query fails."""
    try:
        return os.fork() == 0
    except OSError:
        return False
