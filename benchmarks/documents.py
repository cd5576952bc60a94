"""Tagging the raw French novels as documents: the job's speed and memory, and `tag_texts`.

    python benchmarks/documents.py [--baseline 'old/bin/python -m syntope'] [--keep FOLDER]

Everything runs in one process at a time, and is timed by its CPU time, start-up included. The
baseline may be a release that keeps no ids and no offsets. It trains a tagger of its own.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from measure import SYNTOPE, add_baseline_option, corpora, row, verdicts
from novels_as_documents import documents, train_tagger, write_documents

import syntope

DOCUMENTS = 100_000  # which have over 4 million tokens
BATCH = 1000
SHORT = 200  # characters
TURNS = 2


def cost(command: Sequence[object], *arguments: object) -> tuple[float, int]:
    """A command's CPU seconds, and its peak of resident bytes."""
    words = list(map(str, [*command, *arguments]))
    process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed: {' '.join(words)}")
    return usage.ru_utime + usage.ru_stime, 1024 * usage.ru_maxrss


def tagging(command: Sequence[object], corpus: Path, tagger: Path) -> tuple[float, int]:
    with tempfile.TemporaryDirectory() as store:
        return cost(command, "tag", corpus, "--tagger", tagger, "--ray", "off", "--store", store)


def tagger_of(baseline: Sequence[str], folder: Path) -> Path:
    """A release cannot read the files of later ones, but they can read its own."""
    path, treebank = folder / "baseline.tagger", corpora() / "fr_gsd.conllu.xz"
    if not path.exists():
        store = ["--store", folder / "baseline"]
        options = ["--labels", treebank, "--language", "fr", "--ray", "off"]
        cost(baseline, "train", treebank, *options, *store)
        cost(baseline, "export", "last", "--format", "tagger", "-o", path, *store)
    return path


def job(folder: Path, tagger: Path, baseline: Sequence[str] | None) -> None:
    small, large = folder / "small", folder / "large"
    write_documents(small, DOCUMENTS // 10, n_files=1)
    write_documents(large, DOCUMENTS, n_files=10)
    commands = {"syntope": SYNTOPE, **({"baseline": baseline} if baseline else {})}
    seconds, growth = {}, {}
    row("", "CPU seconds", "Memory", "Memory for a tenth of the text")
    for name, command in commands.items():
        least = min(tagging(command, small, tagger)[1] for _ in range(TURNS))  # one may compile
        seconds[name], most = min(tagging(command, large, tagger) for _ in range(TURNS))
        growth[name] = most / least
        row(name, f"{seconds[name]:.1f}", f"{most / 1e6:.0f} MB", f"{least / 1e6:.0f} MB")
    targets = {"At most 1.5 times the memory for ten times the text": growth["syntope"] <= 1.5}
    if baseline:
        targets["No slower than the baseline"] = seconds["syntope"] <= seconds["baseline"]
    verdicts(targets)


def short_texts(file: Path) -> None:
    tagger = syntope.Tagger.load(file)
    texts = [text for text in documents(DOCUMENTS)["text"] if len(text) < SHORT]
    tagger.tag_texts(texts[:BATCH])  # loads ICU
    began = time.process_time()
    starts = range(0, len(texts), BATCH)
    n_tokens = sum(len(tagger.tag_texts(texts[start : start + BATCH])) for start in starts)
    rate = n_tokens / (time.process_time() - began)
    print(f"tag_texts: {rate:,.0f} tokens a CPU second, at {n_tokens / len(texts):.0f} a text")
    verdicts({"250,000 tokens a second": rate >= 250_000})


def main() -> None:
    parser = argparse.ArgumentParser()
    add_baseline_option(parser)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the tagger for the next run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, baseline = arguments.keep or Path(scratch), arguments.baseline
        tagger = tagger_of(baseline, folder) if baseline else train_tagger(folder)
        job(Path(scratch), tagger, baseline)
        short_texts(tagger)


if __name__ == "__main__":
    main()
