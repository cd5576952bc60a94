"""Actor calls that look through the counted sequences: for `space`, `grammar` and `tag`."""

import polars as pl

from syntope_core.arrays import Int64s
from syntope_core.io import buckets
from syntope_core.wordclasses.grammar import minimal
from syntope_core.wordclasses.sequences import Sequences
from syntope_workers.runtime.calls import ActorCache
from syntope_workers.wordclasses.score import patterns_of, read_classes


def tally(actor: ActorCache, part: str, classes_uri: str) -> pl.DataFrame:
    """(pattern, count) in one part."""
    return _frame(patterns_of(actor, part, read_classes(classes_uri)))


def look_up(
    actor: ActorCache, part: str, classes_uri: str | None, wanted: pl.Series
) -> pl.DataFrame:
    """(pattern, count, example) for the wanted patterns in one part. Without classes, of words."""
    sequences = Sequences.from_arrow(buckets.read(part))
    patterns = sequences.relabel(read_classes(classes_uri)) if classes_uri else sequences
    rows = _frame(patterns).with_columns(example=_frame(sequences)["pattern"])
    found = rows.join(wanted.to_frame("pattern"), on="pattern", how="semi")
    return (
        found.sort("count", "example", descending=[True, False])
        .group_by("pattern", maintain_order=True)
        .agg(pl.sum("count"), pl.first("example"))
    )


def link_slots(actor: ActorCache, part: str, words: int) -> Int64s:
    return minimal.links(Sequences.from_arrow(buckets.read(part)), words)


def _frame(sequences: Sequences) -> pl.DataFrame:
    return pl.DataFrame(sequences.to_arrow()).rename({"symbols": "pattern"})
