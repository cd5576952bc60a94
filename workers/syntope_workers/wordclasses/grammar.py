"""Actor calls that look through the counted sequences: for `space`, `grammar` and `tag`."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy import sparse

from syntope_core.arrays import Bools, Int32s, Int64s
from syntope_core.io import buckets
from syntope_core.wordclasses.grammar import minimal
from syntope_core.wordclasses.information import Statistics
from syntope_core.wordclasses.neighbourhood import Recipe
from syntope_core.wordclasses.sequences import Sequences
from syntope_workers.runtime.executor import Seat
from syntope_workers.wordclasses.score import patterns_of, read_classes


def measure(
    seat: Seat, parts: list[str], classes_uri: str, recipes: Sequence[Recipe], seeds: list[int]
) -> list[tuple[int, Statistics]]:
    """Each partition's number of classes, and its statistics over the whole corpus."""
    given, rng, measured = read_classes(classes_uri), np.random.default_rng(seeds), []
    for recipe in recipes:
        classes = recipe.make(given, rng)
        symbols = np.append(classes, classes.max() + 1)  # and the boundary
        patterns = Sequences.total([patterns_of(seat, part, symbols) for part in parts])
        measured.append(
            (int(np.count_nonzero(np.bincount(classes))), Statistics.of(patterns, patterns.bags()))
        )
    return measured


def tally(seat: Seat, part: str, classes_uri: str) -> pl.DataFrame:
    """(pattern, count) in one part."""
    return _frame(patterns_of(seat, part, read_classes(classes_uri)))


def look_up(seat: Seat, part: str, classes_uri: str | None, wanted: pl.Series) -> pl.DataFrame:
    """(pattern, count, example) for the wanted patterns in one part. Without classes, of words."""
    sequences = Sequences.from_arrow(buckets.read(part))
    patterns = sequences.relabel(read_classes(classes_uri)) if classes_uri else sequences
    rows = _frame(patterns).with_columns(example=_frame(sequences)["pattern"])
    found = rows.join(wanted.to_frame("pattern"), on="pattern", how="semi")
    return (
        found.sort("count", "example", descending=[True, False])
        .group_by("pattern", maintain_order=True)
        .agg(pl.sum("count"), pl.first("example"))
    )


def link_slots(seat: Seat, part: str, words: int) -> Int64s:
    return minimal.links(Sequences.from_arrow(buckets.read(part)), words)


def neighbours(
    seat: Seat, part: str, classes_uri: str, size: int
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """From windows of 2: the pairs of known words' classes, and the classes beside unseen words."""
    table = buckets.read(classes_uri)
    classes, known = table["class"].to_numpy(), table["known"].to_numpy(zero_copy_only=False)
    bigrams = Sequences.from_arrow(buckets.read(part))
    first, second = bigrams.flat()[0].reshape(-1, 2).T

    def counted(rows: Int32s, columns: Int32s, where: Bools, height: int) -> sparse.csr_array:
        return sparse.csr_array(
            (bigrams.counts[where], (rows[where], columns[where])), (height, size)
        )

    pairs = counted(classes[first], classes[second], known[first] & known[second], size)
    before = counted(second, classes[first], ~known[second], len(classes))
    after = counted(first, classes[second], ~known[first], len(classes))
    return pairs, sparse.hstack([before, after], "csr")


def _frame(sequences: Sequences) -> pl.DataFrame:
    return pl.DataFrame(sequences.to_arrow()).rename({"symbols": "pattern"})
