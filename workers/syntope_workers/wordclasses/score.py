"""Actor calls that count the patterns of classes in a corpus, and their bags.

A corpus's distinct sequences of words are stored in several files, its parts. Scoring takes two
rounds: `count_patterns` for each group of parts, and then `merge_patterns` for each bucket of their
output.
"""

from functools import partial
from typing import TYPE_CHECKING

import pyarrow as pa

from syntope_core.arrays import Int32s
from syntope_core.io import buckets
from syntope_core.io.shuffle import Inbox
from syntope_core.store.parts import Part
from syntope_core.wordclasses import parts, stored_classes
from syntope_core.wordclasses.information import Statistics
from syntope_core.wordclasses.relabelling import patterns_of
from syntope_core.wordclasses.sequences import Sequences
from syntope_workers.runtime.calls import ActorCache

if TYPE_CHECKING:
    from syntope_core.wordclasses.torch_sequences import DeviceSequences


def count_patterns(
    actor: ActorCache, part_uris: list[str], classes_uri: str, output_uri: str, n_buckets: int
) -> None:
    """Tally some parts' patterns under one partition, and write them in buckets by their bag."""
    patterns = tally_patterns(actor, part_uris, stored_classes.read(classes_uri))
    buckets.write(output_uri, patterns.split_by_bag(n_buckets))


def merge_patterns(
    actor: ActorCache,
    inbox: Inbox,
    partition_name: str,
    labels: list[str | None],
    patterns_part: Part,
    bags_part: Part,
) -> Statistics:
    """Add up one bucket of every output of `count_patterns`, and return its statistics.

    The bucket's patterns and bags are also written to the run's tables, with the classes' labels.
    """
    patterns = Sequences.merge(inbox.read())
    bags = patterns.bags()
    names = pa.array(labels, pa.large_string())
    for part, column, rows in [(patterns_part, "pattern", patterns), (bags_part, "bag", bags)]:
        partition = pa.repeat(partition_name, len(rows))
        part.write({"partition": partition, column: rows.spelled(names), "count": rows.counts})
    return Statistics.from_tallies(patterns, bags)


def tally_patterns(actor: ActorCache, part_uris: list[str], class_of_symbol: Int32s) -> Sequences:
    """The tally of some parts' patterns. The actor keeps the parts, for the next partition."""
    if actor.device == "cpu":
        return patterns_of((actor.shard(uri, parts.load) for uri in part_uris), class_of_symbol)
    load = partial(load_onto_device, device=actor.device)
    return Sequences.total([actor.shard(uri, load).patterns(class_of_symbol) for uri in part_uris])


def load_onto_device(uri: str, device: str) -> "tuple[DeviceSequences, int]":
    """The same as `parts.load`, for a GPU. Only this imports torch."""
    from syntope_core.wordclasses.torch_sequences import DeviceSequences

    on_device = DeviceSequences.upload(parts.read_sequences(uri), device)
    return on_device, on_device.n_bytes
