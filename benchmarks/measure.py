"""What the benchmarks share: the corpora, running a command under watch, and reporting."""

import argparse
import json
import math
import os
import shlex
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

SYNTOPE = (sys.executable, "-m", "syntope")
RECORD = (sys.executable, str(Path(__file__).with_name("record.py")))  # then the file to write
RATES = ["many_to_one", "one_to_one", "v_measure"]
TREEBANKS = ["en_ewt", "pt_bosque", "ru_taiga", "ko_kaist", "fr_gsd", "fi_tdt"]


def corpora() -> Path:
    if not (folder := os.environ.get("SYNTOPE_CORPORA")):
        print("Skipped: set SYNTOPE_CORPORA to the folder of corpora (see docs/benchmarks.md).")
        sys.exit(0)
    return Path(folder)


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_bytes: int  # the largest sum of PSS over the command's processes
    output: str | None  # None if it was stopped
    has_compiled: bool = False  # whether the time includes compiling kernels, as only a first does
    own_peak_bytes: int = 0  # the largest resident size of the first process, which drives a job


def watch(command: Sequence[object], limit: float = math.inf) -> Measured:
    """Run a command for at most so many seconds, and look at its memory twice a second."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        process = psutil.Popen(list(map(str, command)), stdout=output, stderr=errors)
        memory = PeakMemory(process)
        while True:
            try:
                status = process.wait(timeout=0.5)
                break
            except psutil.TimeoutExpired:
                memory.look()
            if time.perf_counter() - began > limit:
                process.kill()
                process.wait()
                return Measured(limit, memory.peak, None)
        seconds = time.perf_counter() - began
        output.seek(0)
        errors.seek(0)
        messages = errors.read()
        if status:
            sys.exit(f"{command[0]} failed:\n{messages}")
        has_compiled = "Compiling code" in messages
        return Measured(seconds, memory.peak, output.read(), has_compiled, memory.own_peak)


class PeakMemory:
    """The largest sum of PSS over a process and its descendants.

    Reading PSS walks a process's pages, which takes CPU time from the command and holds up its own
    mapping of memory. So it is read only when the cheap counts of resident pages allow a new peak.
    """

    def __init__(self, root: psutil.Process) -> None:
        self.peak = 0
        self.own_peak = 0
        self._root = root
        self._last_pss = 0
        # Each process's anonymous bytes, and those of files, when the PSS was last read.
        self._resident_then: dict[int, tuple[int, int]] = {}

    def look(self) -> None:
        processes, resident = [], {}
        with suppress(psutil.Error):
            processes = [self._root, *self._root.children(recursive=True)]
        for process in processes:
            with suppress(psutil.Error):
                counts = process.memory_info()
                resident[process.pid] = counts.rss - counts.shared, counts.shared
        self.own_peak = max(self.own_peak, sum(resident.get(self._root.pid, ())))
        if self._resident_then.keys() <= resident.keys() and self._bound(resident) <= self.peak:
            return
        self._resident_then, self._last_pss = resident, 0
        for process in processes:
            with suppress(psutil.Error):
                self._last_pss += process.memory_full_info().pss
        self.peak = max(self.peak, self._last_pss)

    def _bound(self, resident: dict[int, tuple[int, int]]) -> int:
        """The most that the PSS can be. A file's page that one process drops may be another's."""
        bound = self._last_pss
        for pid, (anonymous, of_files) in resident.items():
            anonymous_then, of_files_then = self._resident_then.get(pid, (0, 0))
            bound += anonymous - anonymous_then + max(of_files - of_files_then, 0)
        return bound


def syntope(
    *arguments: object, command: Sequence[object] = SYNTOPE
) -> tuple[Measured, dict[str, Any]]:
    """The whole command from an empty store, and its result, with the `cache_bytes` it left.

    If it had to compile kernels, it is run once more.
    """
    for _ in range(2):
        with tempfile.TemporaryDirectory() as store:
            measured = watch([*command, *arguments, "--store", store, "--json"])
            cache_bytes = bytes_in(Path(store, "cache"))
        if not measured.has_compiled:
            break
    return measured, json.loads(measured.output or "") | {"cache_bytes": cache_bytes}


def bytes_in(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def add_baseline_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--baseline",
        type=shlex.split,
        metavar="COMMAND",
        help="another installation to run on the same input, such as 'old/bin/python -m syntope'",
    )


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def verdicts(targets: Mapping[str, bool]) -> None:
    for target, met in targets.items():
        print(f"{target}: {'met' if met else 'MISSED'}", flush=True)
