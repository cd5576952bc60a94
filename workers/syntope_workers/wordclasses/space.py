"""The actor call that scores a batch of partitions, for `space`."""

from collections.abc import Sequence

import numpy as np

from syntope_core.wordclasses.information import Statistics
from syntope_core.wordclasses.neighbourhood import Recipe
from syntope_core.wordclasses.sequences import Sequences
from syntope_workers.runtime.calls import ActorCache
from syntope_workers.wordclasses.score import patterns_of, read_classes


def measure(
    actor: ActorCache,
    parts: list[str],
    classes_uri: str,
    recipes: Sequence[Recipe],
    seeds: list[int],
) -> list[tuple[int, Statistics]]:
    """Each partition's number of classes, and its statistics over the whole corpus."""
    given, rng, measured = read_classes(classes_uri), np.random.default_rng(seeds), []
    for recipe in recipes:
        classes = recipe.make(given, rng)
        symbols = np.append(classes, classes.max() + 1)  # and the boundary
        patterns = Sequences.total([patterns_of(actor, part, symbols) for part in parts])
        measured.append(
            (
                int(np.count_nonzero(np.bincount(classes))),
                Statistics.from_tallies(patterns, patterns.bags()),
            )
        )
    return measured
