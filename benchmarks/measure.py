"""What the benchmarks share: the corpora, running a command under watch, and reporting."""

import argparse
import contextlib
import json
import math
import os
import shlex
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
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


def watch(command: Sequence[object], limit: float = math.inf) -> Measured:
    """Run a command for at most so many seconds, and sample its memory twice a second."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began, peak = time.perf_counter(), 0
        process = psutil.Popen(list(map(str, command)), stdout=output, stderr=errors)
        while True:
            try:
                status = process.wait(timeout=0.5)
                break
            except psutil.TimeoutExpired:
                peak = max(peak, _memory(process))
            if time.perf_counter() - began > limit:
                process.kill()
                process.wait()
                return Measured(limit, peak, None)
        seconds = time.perf_counter() - began
        output.seek(0)
        errors.seek(0)
        if status:
            sys.exit(f"{command[0]} failed:\n{errors.read()}")
        return Measured(seconds, peak, output.read())


def _memory(root: psutil.Process) -> int:
    total = 0
    with contextlib.suppress(psutil.Error):
        for process in [root, *root.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                total += process.memory_full_info().pss
    return total


def syntope(
    *arguments: object, command: Sequence[object] = SYNTOPE
) -> tuple[Measured, dict[str, Any]]:
    """The whole command from an empty store, and its result, with the `cache_bytes` it left."""
    with tempfile.TemporaryDirectory() as store:
        measured = watch([*command, *arguments, "--store", store, "--json"])
        cache_bytes = bytes_in(Path(store, "cache"))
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
