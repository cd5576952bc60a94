"""Shard tasks that count a corpus. Each reads and writes its own files, and can be repeated.

shard ─ tokenise ─▶ words by hash ─ merge_words ─▶ vocabulary
tokens ─ cut ─▶ sequences by bag ─ merge_sequences ─▶ parts
part ─ spread ─▶ windows by word ─ gather ─▶ contexts
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.arrays import offsets_of
from syntope_core.corpus import words
from syntope_core.corpus.pieces import Shard, memory_named
from syntope_core.corpus.vocabulary import Index
from syntope_core.io import buckets
from syntope_core.store.parts import Part
from syntope_core.units import Unit
from syntope_core.wordclasses.information import Statistics, histogram
from syntope_core.wordclasses.search import indexing
from syntope_core.wordclasses.search.indexing import Sharding
from syntope_core.wordclasses.sequences import Sequences
from syntope_core.wordclasses.windows import Windows


@dataclass(frozen=True)
class Tokenised:
    size: int  # in bytes
    sentences: int
    changes: Counter[str]
    read_as: Counter[str]  # the files that start in it, by how they were read


def tokenise(
    shard: Shard,
    folding: words.Folding,
    repeats: list[tuple[str, int]],
    tokens_uri: str,
    words_uri: str,
    bucket_count: int,
) -> Tokenised:
    """Write a shard's words in buckets, and its sentences as rows of that file of words."""
    left_out = [buckets.read(*place)["sentence"].to_numpy() for place in repeats]
    with memory_named(shard):
        encoded = words.encode(shard, folding, np.concatenate(left_out) if repeats else None)
    bucket = (encoded.words["word"].hash() % bucket_count).to_numpy()
    groups = buckets.group(bucket, bucket_count)
    batch = buckets.of_frame(encoded.words)
    buckets.write(words_uri, (batch.take(rows) for rows in groups))

    row_of_word = np.argsort(np.concatenate(groups)).astype(np.int32)
    sentences = pa.LargeListArray.from_arrays(
        offsets_of(encoded.lengths), row_of_word[encoded.tokens]
    )
    buckets.write(tokens_uri, [pa.record_batch({"sentence": sentences})])
    ways = Counter(str(piece.form) for piece in shard if piece.start == 0)
    return Tokenised(sum(piece.size for piece in shard), len(sentences), encoded.changes, ways)


def fingerprint(shard: Shard, folding: words.Folding, uri: str, bucket_count: int) -> int:
    """Write the hashes of a shard's sentences in buckets. Returns its size in bytes."""
    hashes = words.fingerprints(shard, folding)
    groups = buckets.group((hashes["high"] % bucket_count).to_numpy(), bucket_count)
    buckets.write(uri, map(buckets.of_frame(hashes).take, groups))
    return sum(piece.size for piece in shard)


def find_repeats(inputs: list[str], bucket: int, uri: str) -> None:
    """Write a bucket for each shard, of its sentences that another copy stands for.

    Which copy stays goes by how it is written, so the order of the files changes nothing.
    """
    frames = [
        pl.DataFrame(buckets.read(source, bucket)).with_columns(shard=n)
        for n, source in enumerate(inputs)
    ]
    ordered = pl.concat(frames).sort("written", maintain_order=True)
    repeats = ordered.filter(~pl.struct("high", "low").is_first_distinct())
    groups = buckets.group(repeats["shard"].to_numpy(), len(inputs))
    buckets.write(uri, map(buckets.of_frame(repeats.select("sentence")).take, groups))


def merge_words(words_uris: list[str], bucket: int, uri: str) -> Counter[int]:
    """Write a bucket's words, each once. Returns how many of them have each count."""
    batches = [buckets.read(source, bucket) for source in words_uris]
    merged = words.add_up(pl.DataFrame(pa.Table.from_batches(batches)))
    buckets.write(uri, [buckets.of_frame(merged)])
    return histogram(merged["count"].to_numpy())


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
        return Statistics.of(Sequences.of_windows(merged), Sequences.of_windows(merged.bags()))
    return Statistics.of(merged, merged.bags())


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


def count_tags(
    shard: Shard, column: str, folding: words.Folding
) -> tuple[int, pa.Table, Counter[str]]:
    """A shard's size in bytes, its (word, tag, count), and what was not read as written."""
    tags, changes = words.tag_counts(shard, column, folding)
    return sum(piece.size for piece in shard), tags.to_arrow(), changes
