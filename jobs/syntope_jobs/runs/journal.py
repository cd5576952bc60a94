"""What a running job shows of itself in the store: its heartbeat, its progress and its log."""

import _thread
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from syntope_core.errors import redacted
from syntope_core.io import files
from syntope_core.store import attempts
from syntope_core.store.attempts import Attempt
from syntope_core.store.manifest import Manifest, Step
from syntope_jobs.runs.progress import Advance, Lines, Progress
from syntope_workers.runtime.calls import WORKER_DIED


def log_lines(message: str) -> list[str]:
    """A message as lines of a run's log, each with the time."""
    stamp = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    return [f"{stamp} {part}\n" for part in redacted(message).split("\n")]


class Stopped(KeyboardInterrupt):
    """Another process has ended this attempt, by cancelling, resuming or deleting its run."""


class Journal(Progress):
    """The `Progress` of a recorded run: it keeps the run's log and heartbeat in the store.

    Everything is also passed on to `shown`, which the user sees. With each heartbeat, the journal
    checks whether another process has ended the attempt, and if so it stops the job.
    """

    def __init__(self, attempt: Attempt, manifest: Manifest, shown: Progress) -> None:
        self.manifest = manifest
        self.was_stopped = False
        self.is_checking = False
        self._attempt = attempt
        self._shown = shown
        self._log = Lines(self.record)
        self._lines: list[str] = []
        if manifest.queue:  # its log may have begun there
            with suppress(FileNotFoundError):
                self._lines = files.read(attempt.file("log")).decode().splitlines(keepends=True)
        self._n_lines_written = len(self._lines)
        self._step: Step | None = None
        self._lock = threading.Lock()
        self._watching = False
        self._in_main_thread = False

    @contextmanager
    def beating(self) -> Iterator[None]:
        """Write the heartbeat and the log from a background thread, for the length of the block."""
        done = threading.Event()
        seconds = 1 if files.is_local(self._attempt.store) else 3  # each beat is two requests

        def keep_beating() -> None:
            while not done.wait(min(attempts.HEARTBEAT_TIMEOUT / 4, seconds)):
                with suppress(OSError):  # if the store stays down, the job's own writes fail
                    self._beat()

        self.flush()
        thread = threading.Thread(target=keep_beating, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Within this block, the job is interrupted as by Ctrl-C if another process ends it.

        Only the main thread can be interrupted. A job in another thread stops at its next report of
        progress.
        """
        self._in_main_thread = threading.current_thread() is threading.main_thread()
        self._watching = True
        try:
            yield
        finally:
            self._watching = False

    def _beat(self) -> None:
        """Stop the job if its attempt has been ended, and otherwise record that it is alive."""
        # `_watching` is read again after `seems_over`, which is slow: the driver may have left
        # `watching` meanwhile, and ended the attempt itself.
        is_over = self._watching and not self.was_stopped and self._attempt.seems_over()
        if is_over and self._watching:
            self.was_stopped = True
            if self._in_main_thread:
                _thread.interrupt_main()
        if not self.was_stopped:
            self.flush()

    def flush(self) -> None:
        """Write any new lines of the log, and a heartbeat with the present step."""
        with self._lock:
            lines = list(self._lines)
            if len(lines) > self._n_lines_written:
                files.write(self._attempt.file("log"), "".join(lines).encode(errors="replace"))
                self._n_lines_written = len(lines)
            now = self.manifest.model_copy(update={"progress": self._step})
            self._attempt.beat(now, self.is_checking)

    def record(self, message: str) -> None:
        """Write a message to the log, without showing it to the user."""
        self._lines += log_lines(message)

    def say(self, message: str) -> None:
        self._shown.say(message)
        self._log.say(message)

    def report_wait(self, reason: str | None) -> None:
        """Say what the job waits for, and show that in its status until this is given None."""
        deaths = self.manifest.worker_deaths + (reason or "").startswith(WORKER_DIED)
        self.manifest = self.manifest.model_copy(
            update={"waiting": reason, "worker_deaths": deaths}
        )
        if reason:
            self.say(reason)

    def warn(self, message: str) -> None:
        self._shown.warn(message)
        self._log.warn(message)

    @contextmanager
    def step(self, label: str, total: float, unit: str) -> Iterator[Advance]:
        """As `Progress.step`. Reporting progress raises `Stopped` once the attempt is ended."""
        with (
            self._shown.step(label, total, unit) as show,
            self._log.step(label, total, unit) as log,
        ):
            done = 0.0

            def advance(more: float) -> None:
                nonlocal done
                if self.was_stopped:
                    raise Stopped
                done += more
                self._step = Step(step=label, done=min(done / (total or 1), 1))
                show(more)
                log(more)

            advance(0)
            yield advance
