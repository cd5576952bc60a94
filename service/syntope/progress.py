"""Progress on standard error: bars on a terminal, and plain lines in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from syntope.terminal import plain
from syntope_jobs.runs.progress import Advance, Lines, Progress, rate


def progress_display(wanted: bool) -> Progress:
    """Where a job reports its progress: nowhere unless `wanted`, and else on standard error."""
    if not wanted:
        return Progress()
    console = Console(stderr=True)
    if console.is_interactive or console.is_jupyter:
        return _ProgressBars(console)
    return _PrintedLines(console)


class _PrintedLines(Lines):
    """Progress as plain lines, for a standard error that goes to a file or a pipe."""

    def __init__(self, console: Console) -> None:
        super().__init__(lambda line: console.print(plain(line, "dim"), soft_wrap=True))
        self._console = console

    def warn(self, message: str) -> None:
        self._console.print(plain(f"warning: {message}", "yellow"), soft_wrap=True)


class _ProgressBars(_PrintedLines):
    """Progress as a bar for each step, for a terminal or a notebook."""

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
        began = time.monotonic()
        done = 0.0
        with display:
            task = display.add_task(label, total=total, rate="")

            def advance(more: float) -> None:
                nonlocal done
                done += more
                speed = rate(done / max(time.monotonic() - began, 1e-3), unit)
                # A compressed file's size is a guess, so the bar must not fill before the end.
                display.update(task, advance=more, total=max(total, 1.01 * done), rate=speed)

            yield advance
            display.update(task, total=done, completed=done)
