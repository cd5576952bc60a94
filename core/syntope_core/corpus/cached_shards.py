"""The file in which the cache keeps one shard's text: its distinct words, and then its sentences.

The words come first, in buckets by their hash, so that a task can add up one bucket's words from
all shards.
"""

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.arrays import Int32s, Int64s, offsets_of
from syntope_core.corpus.vocabulary import Index
from syntope_core.corpus.words import EncodedShard
from syntope_core.io import buckets


def write(uri: str, shard: EncodedShard, n_buckets: int) -> None:
    groups = buckets.group((shard.words["word"].hash() % n_buckets).to_numpy(), n_buckets)
    words = buckets.from_frame(shard.words)
    row_of_word = np.argsort(np.concatenate(groups)).astype(np.int32)
    sentences = pa.LargeListArray.from_arrays(offsets_of(shard.lengths), row_of_word[shard.tokens])
    buckets.write(uri, [*map(words.take, groups), pa.record_batch({"sentence": sentences})])


def read(uri: str) -> tuple[pl.Series, Int32s, Int64s]:
    """A shard's distinct words, each token's place among those, and each sentence's length."""
    *words, text = buckets.read_each(uri)
    sentences = text["sentence"]
    distinct = pl.Series(pa.concat_arrays([bucket["word"] for bucket in words]))
    return distinct, sentences.values.to_numpy(), np.diff(sentences.offsets.to_numpy())


def read_ids(uri: str, vocabulary_uri: str) -> tuple[Int32s, Int64s, int]:
    """Each token's id in the vocabulary, each sentence's length, and the vocabulary's size."""
    index = Index.load(vocabulary_uri)
    words, tokens, lengths = read(uri)
    return index.ids(words)[tokens], lengths, len(index)
