"""How fast corpora are read: raw prose, and the same text as JSON Lines and as CSV.

python benchmarks/reading.py [--baseline 'old/bin/python -m syntope']
"""

import argparse
import lzma
import tempfile
import time
from pathlib import Path
from statistics import median

import polars as pl
from measure import SYNTOPE, add_baseline_option, corpora, row, syntope, verdicts

from syntope_core.corpus import words
from syntope_core.corpus.options import ReadingOptions
from syntope_core.corpus.shards import Corpus
from syntope_core.io import sources

TURNS = 3
RAW_PROSE = [("fr_novels", None), ("fr_novels", "fr"), ("ru_prose", None), ("ru_prose", "ru")]


def unpacked(name: str, folder: Path) -> Path:
    path = folder / f"{name}.txt"
    if not path.exists():
        path.write_bytes(lzma.decompress((corpora() / f"{name}.txt.xz").read_bytes()))
    return path


def raw_prose(folder: Path, baseline: list[str] | None) -> None:
    """The step "Reading" of `count`, which also folds the words and writes them to the cache."""
    commands = [SYNTOPE, *([baseline] if baseline else [])]
    row("", "Tokens", "Seconds", *(["Baseline's tokens", "Seconds", "Ratio"] if baseline else []))
    ratios = []
    for name, language in RAW_PROSE:
        arguments = ["count", unpacked(name, folder), "--unit", "window:2", "--ray", "off"]
        arguments += ["--language", language] if language else []
        turns = [[syntope(*arguments, command=each)[1] for each in commands] for _ in range(TURNS)]
        cells, seconds = [], []
        for results in zip(*turns, strict=True):
            seconds.append(median(result["timings"]["Reading"] for result in results))
            cells += [f"{results[0]['metrics']['tokens']:,}", f"{seconds[-1]:.2f}"]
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
