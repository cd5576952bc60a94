"""How fast corpora are read: raw prose, and the same text as JSON Lines and as CSV.

python benchmarks/reading.py [--baseline 'old/bin/python -m syntope']
"""

import argparse
import lzma
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median

import polars as pl
from measure import SYNTOPE, add_baseline_option, corpora, row, syntope, verdicts

from syntope_core.corpus import words
from syntope_core.corpus.shards import Corpus
from syntope_core.io import sources
from syntope_core.reading.options import ReadingOptions

TURNS = 3
RAW_PROSE = [("fr_novels", None), ("fr_novels", "fr"), ("ru_prose", None), ("ru_prose", "ru")]


def unpacked(name: str, folder: Path) -> Path:
    path = folder / f"{name}.txt"
    if not path.exists():
        path.write_bytes(lzma.decompress((corpora() / f"{name}.txt.xz").read_bytes()))
    return path


def reading(path: Path, language: str | None, command: Sequence[str]) -> tuple[int, float]:
    """The tokens that `count` finds, and the seconds of its step "Reading"."""
    arguments = ["count", path, "--unit", "window:2", "--ray", "off"]
    result = syntope(*arguments, *(["--language", language] if language else []), command=command)[
        1
    ]
    return result["metrics"]["tokens"], result["timings"]["Reading"]


def raw_prose(folder: Path, baseline: list[str] | None) -> None:
    """Reading also decodes the text, folds its words and writes them to the cache.

    A process's first text also waits for libraries to load. That is timed on the first 2,000
    characters, and shown.
    """
    commands = [SYNTOPE, *([baseline] if baseline else [])]
    headings = ["Tokens", "Seconds", "Of which loading"]
    row("", *headings, *([*headings, "Ratio"] if baseline else []))
    ratios = []
    for name, language in RAW_PROSE:
        text, start = unpacked(name, folder), folder / "start.txt"
        start.write_text(text.read_text()[:2000])
        turns = [[reading(text, language, each) for each in commands] for _ in range(TURNS)]
        seconds = [median(time for _, time in results) for results in zip(*turns, strict=True)]
        loading = [reading(start, language, each)[1] for each in commands]
        cells = []
        for (n_tokens, _), whole, waiting in zip(turns[0], seconds, loading, strict=True):
            cells += [f"{n_tokens:,}", f"{whole:.2f}", f"{waiting:.2f}"]
        if baseline:
            ratios.append(seconds[1] / seconds[0])
            cells.append(f"{ratios[-1]:.1f}")
        row(f"{name}, --language {language}" if language else name, *cells)
    if baseline:
        verdicts({"4 times as fast as the baseline": min(ratios) >= 4})


def cpu_seconds(path: Path) -> float:
    """For opening a file, cutting it up, and turning its text into counted words."""
    began = time.process_time()
    for shard in Corpus((sources.describe(str(path)),), ReadingOptions()).shards():
        words.encode(shard, words.Folding())
    return time.process_time() - began


def records(folder: Path) -> None:
    """Each line of the text becomes a record with an id."""
    print()
    row("CPU seconds", "Text", "JSON Lines", "CSV")
    ratios = []
    for name in ("novels", "fr_novels", "ru_prose"):
        text = unpacked(name, folder)
        lines = pl.DataFrame({"text": text.read_text().splitlines()}).filter(pl.col("text") != "")
        paths = [text, text.with_suffix(".jsonl"), text.with_suffix(".csv")]
        lines.with_row_index("id").write_ndjson(paths[1])
        lines.with_row_index("id").write_csv(paths[2])
        turns = [list(map(cpu_seconds, paths)) for _ in range(TURNS + 2)]
        plain, *others = map(median, zip(*turns, strict=True))
        row(name, f"{plain:.2f}", *(f"{each:.2f} ({each / plain:.2f} times)" for each in others))
        ratios += [each / plain for each in others]
    verdicts({"Within 1.5 times the plain text": max(ratios) <= 1.5})


def main() -> None:
    parser = argparse.ArgumentParser()
    add_baseline_option(parser)
    parser.add_argument("--parts", nargs="+", choices=["prose", "records"])
    arguments = parser.parse_args()
    parts = arguments.parts or ["prose", "records"]
    with tempfile.TemporaryDirectory() as folder:
        if "prose" in parts:
            raw_prose(Path(folder), arguments.baseline)
        if "records" in parts:
            records(Path(folder))


if __name__ == "__main__":
    main()
