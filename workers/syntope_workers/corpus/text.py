"""The tasks that turn a corpus's shards into words. Each writes its own files, and can be repeated.

Words are spread over buckets by their hash, so that one task can add up a bucket's words from all
shards. `--dedupe` does the same with the hashes of sentences.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.arrays import histogram
from syntope_core.corpus import cached_shards, words
from syntope_core.corpus.pieces import Shard, naming_oversized_record
from syntope_core.io import buckets


@dataclass(frozen=True)
class TokenisedShard:
    """What `tokenise` tells the driver of a shard."""

    size: int  # in bytes
    sentences: int
    changes: Counter[str]  # what was not read as written, and how often
    read_as: Counter[str]  # a layout's description -> the number of such files that start here
    raw_layouts: list[str]  # the descriptions in `read_as` that are of raw prose


def tokenise(
    shard: Shard,
    folding: words.Folding,
    repeats: list[tuple[str, int]],
    uri: str,
    n_buckets: int,
) -> TokenisedShard:
    """Read a shard, and write its distinct words and its sentences.

    `repeats` gives the files and buckets that list sentences to leave out.
    """
    left_out = [buckets.read(*place)["sentence"].to_numpy() for place in repeats]
    with naming_oversized_record(shard):
        encoded = words.encode(shard, folding, np.concatenate(left_out) if repeats else None)
    cached_shards.write(uri, encoded, n_buckets)
    layouts = [piece.layout for piece in shard if piece.start == 0]
    return TokenisedShard(
        size=sum(piece.size for piece in shard),
        sentences=len(encoded.lengths),
        changes=encoded.changes,
        read_as=Counter(map(str, layouts)),
        raw_layouts=sorted({str(layout) for layout in layouts if layout.raw}),
    )


def fingerprint(shard: Shard, folding: words.Folding, uri: str, n_buckets: int) -> int:
    """Write the hashes of a shard's sentences in buckets. Returns the shard's size in bytes."""
    hashes = words.fingerprints(shard, folding)
    groups = buckets.group((hashes["high"] % n_buckets).to_numpy(), n_buckets)
    buckets.write(uri, map(buckets.from_frame(hashes).take, groups))
    return sum(piece.size for piece in shard)


def find_repeats(inputs: list[str], bucket: int, uri: str) -> None:
    """Find the repeated sentences in one bucket of all shards' hashes, which `inputs` hold.

    The file at `uri` gets a bucket for each shard, with the numbers of the sentences to leave out.
    Of copies that differ only in folding, the hash of their written forms picks the one that stays,
    so the order of the corpus's files does not matter.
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
    """Add up one bucket's words from all shards, and write them to `uri`.

    Returns the bucket's frequency spectrum: for each n, the number of words that occur n times.
    """
    batches = [buckets.read(source, bucket) for source in words_uris]
    merged = words.add_up(pl.DataFrame(pa.Table.from_batches(batches)))
    buckets.write(uri, [buckets.from_frame(merged)])
    return histogram(merged["count"].to_numpy())
