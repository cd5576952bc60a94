"""Actor calls that count category patterns and their bags."""

from functools import partial
from typing import TYPE_CHECKING

import pyarrow as pa

from syntope_core.arrays import Int32s
from syntope_core.io import buckets
from syntope_core.store.parts import Part
from syntope_core.wordclasses.information import Statistics
from syntope_core.wordclasses.sequences import Sequences
from syntope_workers.runtime.calls import ActorCache

if TYPE_CHECKING:
    from syntope_core.wordclasses.torch_sequences import DeviceSequences


def count_patterns(
    actor: ActorCache, part_uri: str, classes_uri: str, uri: str, bucket_count: int
) -> None:
    """Write one part's patterns under one partition, in buckets by bag."""
    patterns = patterns_of(actor, part_uri, read_classes(classes_uri))
    buckets.write(uri, patterns.split_by_bag(bucket_count))


def read_classes(uri: str) -> Int32s:
    return buckets.read(uri)["class"].to_numpy()


def patterns_of(actor: ActorCache, part_uri: str, classes: Int32s) -> Sequences:
    """A part stays on the actor's device, for the next partition."""
    if actor.device == "cpu":
        return actor.shard(part_uri, _load).relabel(classes).tally()
    return actor.shard(part_uri, partial(_upload, device=actor.device)).patterns(classes)


def _load(uri: str) -> tuple[Sequences, int]:
    batch = buckets.read(uri)
    return Sequences.from_arrow(batch), batch.nbytes


def _upload(uri: str, device: str) -> "tuple[DeviceSequences, int]":
    from syntope_core.wordclasses.torch_sequences import DeviceSequences

    batch = buckets.read(uri)
    return DeviceSequences.upload(Sequences.from_arrow(batch), device), batch.nbytes


def merge_patterns(
    actor: ActorCache,
    inputs: list[str],
    bucket: int,
    partition: str,
    labels: list[str | None],
    patterns_part: Part,
    bags_part: Part,
) -> Statistics:
    """Write one bucket of a partition's patterns and bags, and return its statistics."""
    patterns = Sequences.merge([buckets.read(uri, bucket) for uri in inputs])
    bags = patterns.bags()
    names = pa.array(labels, pa.large_string())
    for part, column, rows in [(patterns_part, "pattern", patterns), (bags_part, "bag", bags)]:
        whose = pa.repeat(partition, len(rows))
        part.write({"partition": whose, column: rows.spelled(names), "count": rows.counts})
    return Statistics.from_tallies(patterns, bags)
