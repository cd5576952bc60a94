"""What the benchmarks share: the corpora, running a command under watch, and the peers."""

import contextlib
import json
import math
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from syntope_core.corpus import sources, words
from syntope_core.corpus.options import Options
from syntope_core.corpus.shards import Corpus

CLARK = "cluster_neyessenmorph"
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


def syntope(*arguments: object) -> tuple[Measured, dict[str, Any]]:
    """The whole command from an empty store, and its result."""
    with tempfile.TemporaryDirectory() as store:
        measured = watch([sys.executable, "-m", "syntope", *arguments, "--store", store, "--json"])
    return measured, json.loads(measured.output or "")


def write_for_peers(files: Sequence[Path], text: Path) -> None:
    """The words that syntope would read, lower-cased, one sentence a line."""
    with text.open("w", encoding="utf-8") as out:
        for shard in Corpus(tuple(sources.find(list(map(str, files)))[0]), Options()).shards():
            tokens = words.read(shard)
            forms = iter(tokens.forms.to_pylist())
            for length in tokens.lengths:
                out.write(" ".join(next(forms) for _ in range(length)).lower() + "\n")


def run_peers(
    text: Path, classes: int, limits: Mapping[str, float] | None = None
) -> Iterator[tuple[str, Measured, Path]]:
    """Each peer that is on PATH, with all cores: what it took, and its file of classes."""
    cores, out = len(os.sched_getaffinity(0)), text.with_suffix(f".{classes}")
    out.mkdir()
    (column := out / "tokens").write_bytes(
        text.read_bytes().replace(b"\n", b"\n\n").replace(b" ", b"\n")
    )
    commands: dict[str, tuple[str, list[object]]] = {
        "clustercat": (
            f"--classes {classes} --min-count 1 --threads {cores} --in",
            [text, "--out", out / "clustercat"],
        ),
        "wcluster": (
            f"--c {classes} --min-occur 1 --threads {cores} --rand 1 --text",
            [text, "--output_dir", out / "wcluster"],
        ),
        "mkcls": (f"-c{classes} -n1", [f"-p{text}", f"-V{out}/mkcls", "opt"]),
        CLARK: ("-s 5 -m 5 -i 10", [column, column, classes]),
    }
    for name, (options, paths) in commands.items():
        if shutil.which(name):
            measured = watch([name, *options.split(), *paths], (limits or {}).get(name, math.inf))
            if name == CLARK:
                (out / name).write_text(measured.output or "", encoding="utf-8")
            yield name, measured, out / name / "paths" if name == "wcluster" else out / name


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def verdicts(targets: Mapping[str, bool]) -> None:
    for target, met in targets.items():
        print(f"{target}: {'met' if met else 'MISSED'}", flush=True)
