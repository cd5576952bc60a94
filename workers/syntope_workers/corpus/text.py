"""Tasks that turn a corpus's shards into words. Each writes its own files, and can be repeated."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.arrays import histogram, offsets_of
from syntope_core.corpus import words
from syntope_core.corpus.pieces import Shard, memory_named
from syntope_core.io import buckets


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
    batch = buckets.from_frame(encoded.words)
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
    buckets.write(uri, map(buckets.from_frame(hashes).take, groups))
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
    buckets.write(uri, map(buckets.from_frame(repeats.select("sentence")).take, groups))


def merge_words(words_uris: list[str], bucket: int, uri: str) -> Counter[int]:
    """Write a bucket's words, each once. Returns how many of them have each count."""
    batches = [buckets.read(source, bucket) for source in words_uris]
    merged = words.add_up(pl.DataFrame(pa.Table.from_batches(batches)))
    buckets.write(uri, [buckets.from_frame(merged)])
    return histogram(merged["count"].to_numpy())
