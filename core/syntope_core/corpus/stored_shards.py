"""Shards on their way from the task that cut them to the tasks that read them.

They go through the run's scratch, so the driver sees neither their text nor each of their files.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import pyarrow as pa
from pydantic import TypeAdapter

from syntope_core.io import buckets
from syntope_core.reading.pieces import Piece, Shard


@dataclass(frozen=True)
class StoredShard(Sequence[Piece]):
    """A shard whose pieces are in a file, which is read when they are first needed."""

    uri: str

    @cached_property
    def _pieces(self) -> list[Piece]:
        return [
            replace(_piece_adapter().validate_json(row["piece"]), content=row["content"])
            for row in buckets.read(self.uri).to_pylist()
        ]

    def __len__(self) -> int:
        return len(self._pieces)

    def __getitem__(self, index: Any) -> Any:
        return self._pieces[index]


SmallShard = StoredShard | tuple[Piece]  # which a checkpoint can hold as JSON


def store(shard: Shard, uri: str) -> SmallShard:
    """A shard that is small to send. Unless it only points into one file, it goes to `uri`."""
    if len(shard) == 1 and shard[0].content is None:
        return (shard[0],)
    described = [_piece_adapter().dump_json(piece, exclude={"content"}) for piece in shard]
    contents = pa.array([piece.content for piece in shard], pa.large_binary())
    buckets.write(uri, [pa.record_batch({"piece": described, "content": contents})], compress=True)
    return StoredShard(uri)


@cache
def _piece_adapter() -> TypeAdapter[Piece]:
    return TypeAdapter(Piece)
