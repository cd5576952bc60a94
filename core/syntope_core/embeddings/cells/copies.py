"""Telling a table's replicates from its copies, which would make the noise look too small."""

import numpy as np
import polars as pl

from syntope_core.arrays import Bools
from syntope_core.embeddings.cells.grid import Layout


def originals(layout: Layout, contents: pl.Series) -> Bools:
    """Whether each row is no copy, given what each holds. Rows of different items never are.

    Among different rows, a repeat is a copy. But a cell with one content may have no noise, so it
    loses only as many rows as the other cells show to be copies. If no cell shows that, pairs are
    taken for a table that was pasted in twice.
    """
    cells = (layout.by_item() if layout.items else layout).positions()
    rows = pl.DataFrame({"cell": cells, "content": contents}).with_columns(
        times=pl.len().over("cell", "content"),
        earlier=pl.int_range(pl.len()).over("cell", "content"),
        varies=pl.n_unique("content").over("cell") > 1,
        is_shared=pl.n_unique("cell").over("content") > 1,
    )
    times, earlier, varies, is_shared = (column.to_numpy() for column in rows[:, 2:])
    if is_shared[earlier == 0].mean() > 0.5:  # as with ratings, which repeat by chance
        return earlier < times // np.gcd.reduce(times)
    n_pasted = times[varies].max() if varies.any() else 1 + (times.max() == 2)
    return earlier < np.where(varies, 1, times / n_pasted)
