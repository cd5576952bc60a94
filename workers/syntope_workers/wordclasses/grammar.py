"""Actor calls that read one part of the counted sequences, for `grammar` and `probe`."""

import polars as pl

from syntope_core.arrays import Int64s
from syntope_core.wordclasses import parts, stored_classes
from syntope_core.wordclasses.grammar import minimal
from syntope_core.wordclasses.sequences import Sequences
from syntope_workers.runtime.calls import ActorCache
from syntope_workers.wordclasses.score import tally_patterns


def tally(actor: ActorCache, part_uri: str, classes_uri: str) -> pl.DataFrame:
    """The (pattern, count) of every pattern in one part."""
    return _as_frame(tally_patterns(actor, [part_uri], stored_classes.read(classes_uri)))


def look_up(
    actor: ActorCache, part_uri: str, classes_uri: str | None, wanted: pl.Series
) -> pl.DataFrame:
    """The (pattern, count, example) of each wanted pattern that one part has.

    The example is the most frequent sequence of words with that pattern. Without `classes_uri`, the
    wanted patterns are themselves sequences of words.
    """
    sequences = parts.read_sequences(part_uri)
    patterns = sequences.relabel(stored_classes.read(classes_uri)) if classes_uri else sequences
    rows = _as_frame(patterns).with_columns(example=_as_frame(sequences)["pattern"])
    found = rows.join(wanted.to_frame("pattern"), on="pattern", how="semi")
    return (
        found.sort("count", "example", descending=[True, False])
        .group_by("pattern", maintain_order=True)
        .agg(pl.sum("count"), pl.first("example"))
    )


def word_slot_edges(actor: ActorCache, part_uri: str, n_words: int) -> Int64s:
    """One part's share of the graph whose components are the canonical minimal partition."""
    return minimal.word_slot_edges(parts.read_sequences(part_uri), n_words)


def _as_frame(sequences: Sequences) -> pl.DataFrame:
    """The rows as a frame of (pattern, count)."""
    return pl.DataFrame(sequences.to_arrow()).rename({"symbols": "pattern"})
