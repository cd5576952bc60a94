"""The files that hold a search's contexts: the tasks that write them, and how actors load them.

    some parts ── spread ──▶ windows, by the shards of their words ── gather ──▶ a shard of contexts

A shard's file has a bucket for each block.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa

from syntope_core.io import buckets
from syntope_core.io.shuffle import Inbox
from syntope_core.wordclasses import parts
from syntope_core.wordclasses.search import indexing
from syntope_core.wordclasses.search.backend import backend_for
from syntope_core.wordclasses.search.contexts import ContextShard
from syntope_core.wordclasses.search.selection import Selection
from syntope_core.wordclasses.search.sharding import Sharding
from syntope_workers.runtime.calls import ActorCache


@dataclass(frozen=True)
class ShardFile:
    """The file of one shard. By its size, an actor knows whether it has room for the whole."""

    uri: str
    size: int  # in bytes


@dataclass(frozen=True)
class IndexedContexts:
    """The contexts of one selection, once they have been written."""

    sharding: Sharding
    files: list[ShardFile]  # one for each shard


def spread(part_uris: list[str], selections: list[Selection[Any]], uri: str) -> None:
    """Write some parts' windows to a file with a bucket for each shard of each selection."""
    buckets.write(uri, indexing.spread(map(parts.read_windows, part_uris), selections))


def gather(inbox: Inbox, shard: int, sharding: Sharding, uri: str) -> ShardFile:
    """Write one shard of contexts."""
    blocks = [block.to_arrow() for block in indexing.gather(inbox.read(), shard, sharding)]
    buckets.write(uri, blocks)
    return ShardFile(uri, sum(block.nbytes for block in blocks))


def load_block(actor: ActorCache, file: ShardFile, block: int) -> ContextShard:
    """One block of a shard. An actor that has room keeps the whole shard, for the next blocks."""
    if actor.would_keep(file.uri, file.size):
        return actor.shard(file.uri, partial(_load_all_blocks, device=actor.device))[block]
    return on_device(buckets.read(file.uri, block), actor.device)


def on_device(batch: pa.RecordBatch, device: str) -> ContextShard:
    return backend_for(device).upload(ContextShard.from_arrow(batch), device)


def _load_all_blocks(uri: str, device: str) -> tuple[list[ContextShard], int]:
    batches = buckets.read_each(uri)
    return [on_device(batch, device) for batch in batches], sum(batch.nbytes for batch in batches)
