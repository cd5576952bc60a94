"""The task that ranks one layer's pairs of words."""

import polars as pl

from syntope_core.embeddings.cells.stored_statistics import StoredStatistics
from syntope_core.store.parts import Part


def rank(source: StoredStatistics, layer: int | None, part: Part) -> int:
    """Write a layer's rows of `phrases`, the most idiomatic first. Returns how many have a rank."""
    from syntope_core.embeddings.interactions.phrases.ranking import idiomaticity

    found = idiomaticity(source.read(layer))
    pairs = pl.DataFrame(
        {
            "position": source.positions,
            "cell": source.grid.cells(source.positions),
            "count": source.counts,
            "idiomaticity": found.estimate,
            "idiomaticity_low": found.low,
            "idiomaticity_high": found.high,
            "withheld": pl.Series(found.withheld, dtype=pl.String),
        },
        nan_to_null=True,
    )
    ranked = pairs.with_columns(
        layer=pl.lit(layer, pl.Int32), rank=pl.col("idiomaticity").rank("ordinal", descending=True)
    )
    part.write(ranked.sort("rank", -pl.col("count"), "position", nulls_last=True).to_dict())
    return ranked["rank"].count()
