"""Progress on standard error: bars on a terminal, and plain lines in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich import progress as bars
from rich.console import Console
from rich.filesize import decimal

from syntope.terminal import plain
from syntope_jobs.progress import Advance, Progress

_LOG_EVERY = 30  # seconds


def terminal_progress() -> Progress:
    console = Console(stderr=True)
    return _Bars(console) if console.is_interactive or console.is_jupyter else _Lines(console)


def _rate(speed: float, unit: str) -> str:
    return f"{decimal(int(speed))}/s" if unit == "bytes" else f"{speed:,.1f} {unit}/s"


class _Lines(Progress):
    def __init__(self, console: Console) -> None:
        self._console = console

    def say(self, message: str) -> None:
        self._console.print(plain(message, "dim"), soft_wrap=True)

    def warn(self, message: str) -> None:
        self._console.print(plain(f"warning: {message}", "yellow"), soft_wrap=True)

    @contextmanager
    def step(self, label: str, total: float, unit: str) -> Iterator[Advance]:
        began, done = time.monotonic(), 0.0
        due = began + _LOG_EVERY

        def advance(more: float) -> None:
            nonlocal done, due
            done, now = done + more, time.monotonic()
            if now >= due and 0 < done < total:
                speed, due = done / (now - began), now + _LOG_EVERY
                left = timedelta(seconds=round((total - done) / speed))
                self.say(f"{label}: {done / total:.0%}, {_rate(speed, unit)}, {left} left")

        yield advance
        seconds = time.monotonic() - began
        self.say(f"{label}: done in {seconds:.1f} s, {_rate(done / max(seconds, 1e-3), unit)}")


class _Bars(_Lines):
    @contextmanager
    def step(self, label: str, total: float, unit: str) -> Iterator[Advance]:
        display = bars.Progress(
            bars.TextColumn("{task.description:<36}"),
            bars.BarColumn(bar_width=16),
            bars.TextColumn("{task.fields[rate]:>16}"),
            bars.TimeRemainingColumn(elapsed_when_finished=True),
            console=self._console,
            redirect_stdout=False,
        )
        began, done = time.monotonic(), 0.0
        with display:
            task = display.add_task(label, total=total, rate="")

            def advance(more: float) -> None:
                nonlocal done
                done += more
                rate = _rate(done / max(time.monotonic() - began, 1e-3), unit)
                # A compressed file's size is a guess, so the bar must not fill before the end.
                display.update(task, advance=more, total=max(total, 1.01 * done), rate=rate)

            yield advance
            display.update(task, total=done, completed=done)
