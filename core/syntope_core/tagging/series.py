"""Fast operations on a long series of texts, such as the forms of a shard's tokens."""

from collections.abc import Callable

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from syntope_core.arrays import Int64s


def joined_in_runs(texts: pl.Series, edges: Int64s) -> pl.Series:
    """The texts from each edge to the next as one."""
    runs = pa.LargeListArray.from_arrays(edges, texts.to_arrow())
    return pl.Series(pc.binary_join(runs, pa.scalar("", pa.large_string())))


def replaced(texts: pl.Series, rows: Int64s, new: pl.Series) -> pl.Series:
    """As `scatter`, which would change the series itself."""
    return texts.clone().scatter(rows, new)


def distinct_of(texts: pl.Series) -> tuple[pl.Series, Int64s]:
    """The distinct texts, and the place of each text among them."""
    encoded = texts.rechunk().to_arrow(compat_level=pl.CompatLevel.newest()).dictionary_encode()
    places = encoded.indices.to_numpy().astype(np.int64)
    return pl.Series(encoded.dictionary, dtype=texts.dtype), places


def for_distinct(texts: pl.Series, change: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """The same as `change(texts)`, which sees each text only once."""
    distinct, places = distinct_of(texts)
    return change(distinct).gather(places)
