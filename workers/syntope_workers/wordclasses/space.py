"""The actor call that scores a batch of partitions, for `space`."""

from collections.abc import Sequence

import numpy as np

from syntope_core.wordclasses.information import Statistics
from syntope_core.wordclasses.neighbourhood import PartitionVariant
from syntope_workers.runtime.calls import ActorCache
from syntope_workers.wordclasses.score import read_classes, tally_patterns


def measure_variants(
    actor: ActorCache,
    part_uris: list[str],
    classes_uri: str,
    variants: Sequence[PartitionVariant],
    seeds: list[int],
) -> list[tuple[int, Statistics]]:
    """Build each variant of the partition at `classes_uri`, and count its patterns.

    Returns each variant's number of classes, and its statistics over the whole corpus. This one
    actor reads every part, so all of a variant's patterns must fit in its memory.
    """
    given = read_classes(classes_uri)
    rng = np.random.default_rng(seeds)
    measured = []
    for variant in variants:
        class_of_word = variant.build(given, rng)
        boundary = class_of_word.max() + 1
        class_of_symbol = np.append(class_of_word, boundary)
        patterns = tally_patterns(actor, part_uris, class_of_symbol)
        n_classes = int(np.count_nonzero(np.bincount(class_of_word)))
        measured.append((n_classes, Statistics.from_tallies(patterns, patterns.bags())))
    return measured
