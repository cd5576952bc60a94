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


class Stopped(KeyboardInterrupt):
    """Someone else has ended this attempt."""


class Journal(Progress):
    """Passes progress on to the user, and stops the job once someone else has ended it."""

    def __init__(self, attempt: Attempt, manifest: Manifest, shown: Progress) -> None:
        self.manifest = manifest
        self.was_stopped = False
        self._attempt, self._shown, self._log = attempt, shown, Lines(self._note)
        self._lines: list[str] = []
        self._written = 0
        self._step: Step | None = None
        self._lock = threading.Lock()
        self._watching = False

    @contextmanager
    def beating(self) -> Iterator[None]:
        done = threading.Event()

        def pulse() -> None:
            while not done.wait(min(attempts.PATIENCE / 4, 1)):
                with suppress(OSError):  # a store that stays away fails the job by itself
                    self._pulse()

        self.flush()
        thread = threading.Thread(target=pulse, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Within this, an end from outside interrupts the job as Ctrl-C would."""
        self._in_main_thread = threading.current_thread() is threading.main_thread()
        self._watching = True
        try:
            yield
        finally:
            self._watching = False

    def _pulse(self) -> None:
        if self._watching and not self.was_stopped and self._attempt.is_over() and self._watching:
            self.was_stopped = True
            if self._in_main_thread:
                _thread.interrupt_main()
        if not self.was_stopped:
            self.flush()

    def flush(self) -> None:
        with self._lock:
            if len(lines := list(self._lines)) > self._written:
                files.write(self._attempt.file("log"), "".join(lines).encode(errors="replace"))
                self._written = len(lines)
            self._attempt.beat(self.manifest.model_copy(update={"progress": self._step}))

    def _note(self, line: str) -> None:
        stamp = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        self._lines += [f"{stamp} {part}\n" for part in redacted(line).split("\n")]

    def record(self, message: str) -> None:
        """For the log alone."""
        self._log.say(message)

    def say(self, message: str) -> None:
        self._shown.say(message)
        self._log.say(message)

    def warn(self, message: str) -> None:
        self._shown.warn(message)
        self._log.warn(message)

    @contextmanager
    def step(self, label: str, total: float, unit: str) -> Iterator[Advance]:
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
