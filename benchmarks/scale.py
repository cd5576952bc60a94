"""Time and memory as a generated corpus grows, and whether its known classes come back.

python benchmarks/scale.py [--memory 4GB] [MILLIONS_OF_TOKENS ...]
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from measure import watch

import syntope
from syntope_core import evaluation
from syntope_core.arrays import Int64s

CLASSES, OPEN_CLASSES, LENGTH, SENTENCES_AT_ONCE = 45, 15, 20, 100_000


def scramble(ranks: Int64s) -> Int64s:
    """Keeps a word's digits from telling its class."""
    return (ranks * 2654435761 >> 7) % CLASSES


def generate(path: Path, tokens: int) -> None:
    """A Markov chain of classes. Each class's words follow Zipf's law, without end."""
    rng = np.random.default_rng(0)
    following = rng.dirichlet([0.15] * CLASSES, CLASSES + 1).cumsum(axis=1)
    ladder = (following + np.arange(CLASSES + 1)[:, None]).ravel()  # row k lies between k and k + 1
    exponents = np.where(np.arange(CLASSES) < OPEN_CLASSES, 1.4, 2.5)
    with path.open("wb") as out:
        for _ in range(tokens // (LENGTH * SENTENCES_AT_ONCE)):
            classes, columns = np.full(SENTENCES_AT_ONCE, CLASSES), []
            for _ in range(LENGTH):
                drawn = np.searchsorted(ladder, classes + rng.random(len(classes)))
                classes = (drawn - classes * CLASSES).clip(0, CLASSES - 1)
                ranks = (3 * rng.pareto(exponents[classes] - 1)).clip(max=1e9).astype(np.int64)
                columns.append(ranks * CLASSES + (classes + scramble(ranks)) % CLASSES)
            pl.DataFrame(columns).write_csv(out, separator=" ", include_header=False)


def recovery(run: syntope.Run) -> float:
    """The V-measure against the true classes, over tokens."""
    table = run.table("classes")
    ranks, last = np.divmod(table["word"].cast(pl.Int64).to_numpy(), CLASSES)
    pairs = table.group_by("class", tag=pl.Series((last - scramble(ranks)) % CLASSES))
    return evaluation.agreement(pairs.agg(pl.sum("count")))["v_measure"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("millions", nargs="*", type=int, default=[14, 140])
    parser.add_argument("--memory", default="4GB")
    options = parser.parse_args()
    print("| Tokens | Types | Time | Memory | V-measure against the true classes |")
    for millions in options.millions:
        with tempfile.TemporaryDirectory() as folder:
            generate(corpus := Path(folder, "corpus.txt"), millions * 10**6)
            job = ["induce", corpus, "--classes", CLASSES, "--ray", "local", "--store", folder]
            measured = watch([sys.executable, "-m", "syntope", *job, "--memory", options.memory])
            run = syntope.Store(folder).run("last")
            print(
                f"| {run.metrics['tokens']:,} | {run.metrics['types']:,} | {measured.seconds:.0f} s"
                f" | {measured.peak_bytes / 1e9:.2f} GB | {100 * recovery(run):.1f} |",
                run.to_dict()["timings"],
                flush=True,
            )


if __name__ == "__main__":
    main()
