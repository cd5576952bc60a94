"""The tasks that gather a corpus's profile for `ask` and `train`."""

import numpy as np
import polars as pl

from syntope_core.arrays import Int64s
from syntope_core.io import buckets
from syntope_core.io.shuffle import Inbox
from syntope_core.reading import formats
from syntope_core.reading.pieces import Shard
from syntope_core.tagging.cutting.examples import entries_of
from syntope_core.tagging.learning import profile, sample
from syntope_core.wordclasses import parts


def sample_sentences(shard: Shard, n_tokens: int) -> tuple[int, pl.Series, pl.Series]:
    """A shard's size in bytes, and its candidates for the sample, as lists of forms and of entries.

    The cache has only folded words, so this reads the shard.
    """
    pieces = list(map(formats.read, shard))

    def candidates(parts: list[tuple[pl.Series, Int64s]]) -> pl.Series:
        texts, lengths = zip(*parts, strict=True)
        return sample.sample_sentences(pl.concat(texts), np.concatenate(lengths), n_tokens)

    forms = candidates([(pl.Series(it.forms), it.lengths) for it in pieces])
    are_same = all(it.lines is None and it.space_after is None for it in pieces)
    entries = forms if are_same else candidates(list(map(entries_of, pieces)))
    return sum(piece.size for piece in shard), forms, entries


def count_neighbours(
    part_uri: str, classes_uri: str, boundary: int, output_uri: str, n_buckets: int
) -> None:
    """Count each word's neighbours by their classes, in one part of the corpus's bigrams.

    Only the head of the vocabulary has classes, so pairs with a word of the tail are left out.
    A word's bucket is its id modulo `n_buckets`.
    """
    classes = pl.DataFrame(buckets.read(classes_uri)).to_numpy()
    bigrams = parts.read_windows(part_uri)
    is_kept = ((bigrams.symbols < len(classes)) | (bigrams.symbols == boundary)).all(axis=1)
    first, second = bigrams.symbols[is_kept].clip(max=len(classes)).T
    cells = profile.count_neighbours(first, second, bigrams.counts[is_kept], classes)
    by_bucket = buckets.group(cells["word"].to_numpy() % n_buckets, n_buckets)
    buckets.write(
        output_uri, (buckets.from_frame(cells[rows]) for rows in by_bucket), compress=True
    )


def merge_neighbours(inbox: Inbox, output_uri: str) -> None:
    """Add up one bucket of every output of `count_neighbours`."""
    cells = profile.add_neighbours([pl.DataFrame(batch) for batch in inbox.read()])
    buckets.write(output_uri, [buckets.from_frame(cells)])
