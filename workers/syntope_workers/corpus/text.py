"""The tasks that turn a corpus's shards into words. Each writes its own files, and can be repeated.

Words are spread over buckets by their hash, so that one task can add up a bucket's words from all
shards. `--dedupe` does the same with the hashes of sentences.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from syntope_core.corpus import cached_shards, words
from syntope_core.io import buckets
from syntope_core.io.shuffle import Inbox
from syntope_core.reading.pieces import Shard, naming_oversized_record
from syntope_core.reading.report import ReadingReport


@dataclass(frozen=True)
class TokenisedShard:
    """What `tokenise` tells the driver of a shard."""

    size: int  # in bytes
    sentences: int
    distinct_words: int
    report: ReadingReport


def tokenise(
    shard: Shard,
    folding: words.Folding,
    repeats: Inbox | None,
    uri: str,
    n_buckets: int,
    start_uri: str | None,
) -> TokenisedShard:
    """Read a shard, and write its distinct words and its sentences.

    `repeats` lists the sentences to leave out. `start_uri` gets the first sentences as written.
    """
    left_out = [batch["sentence"].to_numpy() for batch in repeats.read()] if repeats else []
    with naming_oversized_record(shard):
        encoded = words.encode(shard, folding, np.concatenate(left_out) if repeats else None)
    cached_shards.write(uri, encoded, n_buckets)
    if start_uri:
        cached_shards.write_start(start_uri, encoded)
    size = sum(piece.size for piece in shard)
    return TokenisedShard(size, len(encoded.lengths), len(encoded.words), encoded.report)


def fingerprint(shard: Shard, folding: words.Folding, uri: str, n_buckets: int) -> int:
    """Write the hashes of a shard's sentences in buckets. Returns the shard's size in bytes."""
    hashes = words.fingerprints(shard, folding)
    groups = buckets.group((hashes["high"] % n_buckets).to_numpy(), n_buckets)
    buckets.write(uri, map(buckets.from_frame(hashes).take, groups))
    return sum(piece.size for piece in shard)


def find_repeats(hashes: Inbox, uri: str) -> None:
    """Find the repeated sentences in one bucket of all shards' hashes.

    The file at `uri` gets a bucket for each shard, with the numbers of the sentences to leave out.
    Of copies that differ only in folding, the hash of their written forms picks the one that stays,
    so the order of the corpus's files does not matter.
    """
    frames = [pl.DataFrame(batch).with_columns(shard=n) for n, batch in enumerate(hashes.read())]
    ordered = pl.concat(frames).sort("written", maintain_order=True)
    repeats = ordered.filter(~pl.struct("high", "low").is_first_distinct())
    groups = buckets.group(repeats["shard"].to_numpy(), len(frames))
    buckets.write(uri, map(buckets.from_frame(repeats.select("sentence")).take, groups))
