"""A seeded language with known classes, whose words and trigrams keep growing with the corpus."""

from pathlib import Path

import numpy as np
import polars as pl

import syntope
from syntope_core.arrays import Int64s, ranges_of
from syntope_core.wordclasses import evaluation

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
        for some in ranges_of(tokens // LENGTH, SENTENCES_AT_ONCE):
            classes, columns = np.full(len(some), CLASSES), []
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
