"""Other word clusterers: their input, their command lines, and their files of classes."""

import math
import os
import shutil
from collections.abc import Container, Iterator, Mapping, Sequence
from pathlib import Path

from measure import Measured, watch

from syntope_core.corpus import words
from syntope_core.corpus.shards import Corpus
from syntope_core.io import sources
from syntope_core.reading.options import ReadingOptions

CLARK = "cluster_neyessenmorph"
PEERS = ("clustercat", "wcluster", "mkcls", CLARK)


def write_for_peers(files: Sequence[Path], text: Path) -> None:
    """The words that syntope would read, lower-cased, one sentence a line."""
    with text.open("w", encoding="utf-8") as out:
        for shard in Corpus(
            tuple(sources.find(list(map(str, files)))[0]), ReadingOptions()
        ).shards():
            tokens = words.read(shard)
            forms = iter(tokens.forms.to_pylist())
            for length in tokens.lengths:
                out.write(" ".join(next(forms) for _ in range(length)).lower() + "\n")


def run_peers(
    text: Path,
    classes: int,
    limits: Mapping[str, float] | None = None,
    wanted: Container[str] = PEERS,
) -> Iterator[tuple[str, Measured, Path]]:
    """Each wanted peer that is on PATH, with all cores: what it took, and its file of classes."""
    cores, out = len(os.sched_getaffinity(0)), text.with_suffix(f".{classes}")
    out.mkdir()
    column = out / "tokens"
    column.write_bytes(text.read_bytes().replace(b"\n", b"\n\n").replace(b" ", b"\n"))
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
        if name in wanted and shutil.which(name):
            measured = watch([name, *options.split(), *paths], (limits or {}).get(name, math.inf))
            if name == CLARK:
                (out / name).write_text(measured.output or "", encoding="utf-8")
            yield name, measured, out / name / "paths" if name == "wcluster" else out / name
