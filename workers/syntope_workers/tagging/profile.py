"""The tasks that gather a corpus's profile for `ask` and `train`."""

import polars as pl

from syntope_core.corpus import words
from syntope_core.io import buckets
from syntope_core.reading.pieces import Shard
from syntope_core.tagging import profile, sample
from syntope_core.wordclasses.sequences import Sequences


def sample_sentences(shard: Shard, n_tokens: int) -> tuple[int, pl.Series]:
    """A shard's size in bytes, and its candidates for the sample, as lists of forms.

    The cache has only folded words, so this reads the shard.
    """
    tokens = words.read(shard)
    candidates = sample.sample_sentences(pl.Series(tokens.forms), tokens.lengths, n_tokens)
    return sum(piece.size for piece in shard), candidates


def count_neighbours(part_uri: str, classes_uri: str) -> pl.DataFrame:
    """Count each word's neighbours by their classes, in one part of the corpus's bigrams."""
    bigrams = Sequences.from_arrow(buckets.read(part_uri))
    first, second = bigrams.flat()[0].reshape(-1, 2).T
    classes = pl.DataFrame(buckets.read(classes_uri)).to_numpy()
    return profile.count_neighbours(first, second, bigrams.counts, classes)
