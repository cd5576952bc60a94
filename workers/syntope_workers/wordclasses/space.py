"""The actor call that scores a batch of partitions, for `space`."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from syntope_core.arrays import Int32s, ranges_of
from syntope_core.wordclasses import stored_classes
from syntope_core.wordclasses.information import Measures, Statistics
from syntope_core.wordclasses.neighbourhood import PartitionVariant
from syntope_workers.runtime.calls import ActorCache, ActorCall
from syntope_workers.wordclasses.score import load_onto_device, tally_patterns

if TYPE_CHECKING:
    from syntope_core.wordclasses.torch_sequences import DeviceSequences

_WORDS_AT_ONCE = 1 << 23  # over all the partitions that are held together


def measure_variants(
    actor: ActorCache,
    part_uris: list[str],
    classes_uri: str,
    variants: Sequence[PartitionVariant],
    seeds: list[int],
) -> list[tuple[int, Statistics | Measures]]:
    """Build each variant of the partition at `classes_uri`, and count its patterns.

    Returns each variant's number of classes, and its statistics over the whole corpus. One actor
    reads every part, so all of a variant's patterns must fit in its memory.
    """
    given = stored_classes.read(classes_uri)
    rng = np.random.default_rng(seeds)
    measured: list[tuple[int, Statistics | Measures]] = []
    for some in ranges_of(len(variants), max(_WORDS_AT_ONCE // len(given), 1)):
        built = np.stack([variants[number].build(given, rng) for number in some])
        n_classes = [int(np.count_nonzero(np.bincount(classes))) for classes in built]
        partitions = np.column_stack([built, built.max(axis=1) + 1])  # the boundary has its own
        found = actor.on_device(ActorCall(_measure, part_uris, partitions))
        measured += zip(n_classes, found, strict=True)
    return measured


def _measure(
    actor: ActorCache, part_uris: list[str], partitions: Int32s
) -> Sequence[Statistics | Measures]:
    """A GPU scores as many partitions at once as it has room for."""
    if whole := _whole_on_gpu(actor, part_uris):
        batches = ranges_of(len(partitions), actor.room_for_shards // whole.bytes_to_measure)
        return [each for some in batches for each in whole.measure(partitions[some])]
    tallies = (tally_patterns(actor, part_uris, classes) for classes in partitions)
    return [Statistics.from_tallies(patterns, patterns.bags()) for patterns in tallies]


def _whole_on_gpu(actor: ActorCache, part_uris: list[str]) -> "DeviceSequences | None":
    """All the parts as one, if the actor has a GPU with the room to score a partition on them."""
    if actor.device == "cpu":
        return None
    from syntope_core.wordclasses.torch_sequences import DeviceSequences

    parts = []
    for uri in part_uris:
        parts.append(actor.shard(uri, partial(load_onto_device, device=actor.device)))
        if sum(part.bytes_to_measure for part in parts) > actor.room_for_shards:
            return None
    whole = DeviceSequences.joined(parts)
    return whole if 0 < whole.bytes_to_measure <= actor.room_for_shards else None
