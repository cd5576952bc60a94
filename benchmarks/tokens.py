"""Tokens as replicates: the time beside a plain pass of transformers, and memory by tokens.

python benchmarks/tokens.py            # both parts
python benchmarks/tokens.py --part memory --ray local
"""

import argparse
import json
import resource
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import plain_model
from measure import SYNTOPE, corpora, row, verdicts, watch

import syntope

NOUNS = ["--match", '[tag="NOUN"]', "--factors", "lemma", "Case", "Number", "--min-count", "10"]
CASES = ["Nom", "Gen", "Dat", "Acc", "Ins", "Loc"]
_SENTENCE, _LEMMAS = 20, 100  # so few that 10,000 tokens already reach most cells
_MOST_TIME, _MOST_GROWTH = 1.3, 1.2


def timed(command: Sequence[object]) -> tuple[float, float, str]:
    """A whole command's seconds, its CPU seconds and its output."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    measured = watch(command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return measured.seconds, cpu, measured.output or ""


def compare_time(model: str, per_cell: int, folder: Path) -> dict[str, bool]:
    """Each job has an empty store. The plain pass gets just the sentences that the jobs read."""
    options = [*NOUNS, "--max-per-cell", per_cell, "--model", model, "--layers", "all"]
    times = {}
    for job in ("embed", "decompose"):
        place = ["--ray", "off", "--device", "cpu", "--store", folder / job, "--json"]
        seconds, cpu, output = timed(
            [*SYNTOPE, job, corpora() / "ru_taiga.conllu.xz", *options, *place]
        )
        times[job] = seconds, cpu
    metrics = json.loads(output)["metrics"]
    [run] = syntope.Store(folder / job).runs()
    (folder / "read.txt").write_text("\n".join(run.table("replicates")["text"]))
    plain, plain_cpu, _ = timed([sys.executable, plain_model.__file__, model, folder / "read.txt"])

    print(", ".join(f"{metrics[name]:,} {name}" for name in ("tokens", "cells", "sentences")))
    row("Command", "Seconds", "CPU seconds", "Ratio", "Ratio of CPU")
    for name, (seconds, cpu) in ({"plain pass": (plain, plain_cpu)} | times).items():
        row(
            name, f"{seconds:.1f}", f"{cpu:.1f}", f"{seconds / plain:.2f}", f"{cpu / plain_cpu:.2f}"
        )
    return {
        f"{job} takes at most {_MOST_TIME} plain passes": seconds <= _MOST_TIME * plain
        for job, (seconds, _) in times.items()
    }


def write_treebank(path: Path, n_tokens: int) -> None:
    """Distinct sentences of numbers, each with a lemma, a case and a number."""
    rng = np.random.default_rng(0)
    with path.open("w") as file:
        for _ in range(n_tokens // _SENTENCE):
            drawn = rng.integers([_LEMMAS, len(CASES), 2], size=(_SENTENCE, 3))
            for place, (lemma, case, number) in enumerate(drawn.tolist(), 1):
                features = f"Case={CASES[case]}|Number={('Sing', 'Plur')[number]}"
                form = f"{lemma:03}{case}{number}"
                file.write(f"{place}\t{form}\t{lemma}\tNOUN\t_\t{features}\t_\t_\t_\t_\n")
            file.write("\n")


def compare_memory(sizes: Sequence[int], ray: str, folder: Path) -> dict[str, bool]:
    """Every token is read, at every layer of a tiny model, and the cells are decomposed."""
    plain_model.save_tiny(folder / "tiny")
    options = [
        "--factors",
        "lemma",
        "Case",
        "Number",
        "--model",
        folder / "tiny",
        "--layers",
        "all",
    ]
    row("Tokens", "Cells", "Seconds", "Peak MB", "Of the driver")
    peaks = []
    for n_tokens in sizes:
        write_treebank(treebank := folder / f"{n_tokens}.conllu", n_tokens)
        place = ["--ray", ray, "--store", folder / str(n_tokens), "--json"]
        measured = watch([*SYNTOPE, "decompose", treebank, *options, *place])
        metrics = json.loads(measured.output or "")["metrics"]
        peaks.append(measured.peak_bytes)
        megabytes = (f"{size / 1e6:,.0f}" for size in (peaks[-1], measured.own_peak_bytes))
        row(
            f"{metrics['tokens']:,}", f"{metrics['cells']:,}", f"{measured.seconds:.1f}", *megabytes
        )
    return {f"memory grows at most {_MOST_GROWTH} times": peaks[-1] <= _MOST_GROWTH * peaks[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=["time", "memory"])
    parser.add_argument("--model", default="google-bert/bert-base-multilingual-cased")
    parser.add_argument("--max-per-cell", type=int, default=5)
    parser.add_argument("--tokens", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--ray", default="off", help="for the part on memory")
    given, targets = parser.parse_args(), dict[str, bool]()
    with tempfile.TemporaryDirectory() as folder:
        if given.part != "memory":
            targets |= compare_time(given.model, given.max_per_cell, Path(folder))
        if given.part != "time":
            targets |= compare_memory(given.tokens, given.ray, Path(folder))
    verdicts(targets)


if __name__ == "__main__":
    main()
