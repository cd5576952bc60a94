"""The tasks that find a corpus's tokens for each cell, count them, and take a sample."""

from collections.abc import Sequence

import polars as pl
import pyarrow as pa

from syntope_core.arrays import Int64s
from syntope_core.embeddings.tokens import sampling
from syntope_core.embeddings.tokens.sampling import Selection, Tally
from syntope_core.embeddings.tokens.sentences import PartOfRun, ShardOfFiles
from syntope_core.io import buckets
from syntope_core.io.shuffle import Inbox
from syntope_core.store import cache
from syntope_core.store.parts import Part

_SENTENCES, _COUNTS = range(2)  # the sections of a bucket's file


def find_matches(
    part: ShardOfFiles | PartOfRun, selection: Selection, n_buckets: int, uri: str
) -> Tally:
    """Write the sentences that have a match, each in the bucket of its hash."""
    pa.default_memory_pool().release_unused()  # Arrow would keep what the last shard took
    found, tally = sampling.matched(part.read(selection.fields), selection)
    rows = buckets.group(sampling.bucket_of(found, n_buckets), n_buckets)
    buckets.write(uri, map(buckets.from_frame(found).take, rows))
    return tally


def count_cells(inbox: Inbox, uri: str) -> pl.DataFrame:
    """Write a bucket's distinct sentences, and count their matches by cell."""
    found = sampling.distinct(pl.DataFrame(pa.Table.from_batches(inbox.read())))
    counts = sampling.counts(found)
    buckets.write(uri, map(buckets.from_frame, [found, counts.select("cell", "count")]))
    return counts


def counts_in(uri: str) -> pl.DataFrame:
    return pl.DataFrame(buckets.read(uri, _COUNTS))


def choose(uri: str, quotas: pl.DataFrame, chosen_uri: str) -> Int64s:
    """Write the part of the sample that a bucket has. Returns the size of each sentence."""
    chosen = sampling.chosen(pl.DataFrame(buckets.read(uri, _SENTENCES)), quotas)
    buckets.write(chosen_uri, [buckets.from_frame(chosen)])
    return sampling.sizes(chosen)


def write_shards(slices: Sequence[tuple[str, int, int]], parts: Sequence[Part]) -> str:
    """Write parts of `replicates` from each (file, first row, rows). Returns their content key."""
    batches = [buckets.read(uri).slice(first, n_rows) for uri, first, n_rows in slices]
    rows = pl.DataFrame(pa.Table.from_batches(batches))
    for shard, part in zip(sampling.in_shards(rows, len(parts)), parts, strict=True):
        part.write(shard.to_arrow())
    return cache.content_key(rows.write_ndjson().encode())
