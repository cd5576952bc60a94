"""Shard tasks that count a corpus. Each reads and writes its own files, and can be repeated.

shard ─ tokenise ─▶ words by hash ─ merge_words ─▶ vocabulary
tokens ─ cut ─▶ sequences by bag ─ merge_sequences ─▶ parts
part ─ spread ─▶ windows by word ─ gather ─▶ contexts
"""

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.corpus.vocabulary import Index
from syntope_core.io import buckets
from syntope_core.store.parts import Part
from syntope_core.units import Unit
from syntope_core.wordclasses.information import Statistics
from syntope_core.wordclasses.search import indexing
from syntope_core.wordclasses.search.indexing import Sharding
from syntope_core.wordclasses.sequences import Sequences
from syntope_core.wordclasses.windows import Windows


def cut(
    tokens_uri: str, words_uri: str, vocabulary_uri: str, outputs: dict[Unit, str], parts: int
) -> None:
    """Count a shard's sequences of each unit, with the vocabulary's ids."""
    index, sentences = Index(buckets.read(vocabulary_uri)), buckets.read(tokens_uri)["sentence"]
    ids = index.ids(pl.Series(buckets.read_all(words_uri)["word"]))
    tokens, lengths = ids[sentences.values.to_numpy()], np.diff(sentences.offsets.to_numpy())
    for unit, uri in outputs.items():
        found = (
            Windows.cut(tokens, lengths, unit.window, boundary=len(index))
            if unit.window
            else Sequences.cut(tokens, lengths, unit, boundary=len(index))
        )
        buckets.write(uri, found.tally().split_by_bag(parts))


def merge_sequences(unit: Unit, inputs: list[str], part: int, uri: str) -> Statistics:
    """Write one part of the corpus's sequences. Returns its statistics under the identity."""
    batches = [buckets.read(source, part) for source in inputs]
    merged = Windows.merge(batches) if unit.window else Sequences.merge(batches)
    buckets.write(uri, [merged.to_arrow()])
    if isinstance(merged, Windows):
        return Statistics.from_tallies(
            Sequences.of_windows(merged), Sequences.of_windows(merged.bags())
        )
    return Statistics.from_tallies(merged, merged.bags())


def spell(part_uri: str, vocabulary_uri: str, sequences_part: Part, bags_part: Part) -> None:
    """Write a part's sequences and bags as tables of words."""
    vocabulary = buckets.read(vocabulary_uri)["word"]
    names = pa.concat_arrays([vocabulary, pa.nulls(1, vocabulary.type)])  # then the boundary
    sequences = Sequences.from_arrow(buckets.read(part_uri))
    bags = sequences.bags()
    sequences_part.write({"sequence": sequences.spelled(names), "count": sequences.counts})
    bags_part.write({"bag": bags.spelled(names), "count": bags.counts})


def spread(part_uri: str, sharding: Sharding, shards: range, uri: str) -> None:
    windows = Windows.from_arrow(buckets.read(part_uri))
    buckets.write(uri, indexing.spread(windows, sharding, shards))


def gather(inputs: list[str], sharding: Sharding, outputs: dict[int, tuple[int, str]]) -> None:
    """`outputs` has each shard's bucket in the inputs, and its own file."""
    for shard, (bucket, uri) in outputs.items():
        batches = [buckets.read(source, bucket) for source in inputs]
        buckets.write(uri, [indexing.gather(batches, shard, sharding).to_arrow()])
