"""Ranked answers as the tables of `guesses`.

Each use keeps its own answers. Its affixes pool those of all their words, and so carry what the
corpus taught over to unseen words, and to the rare ones that a tagger's file leaves out.
"""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from syntope_core.arrays import Floats, Int64s, UInt64s
from syntope_core.tagging.morphology.guesses import Table, Uses, numbered
from syntope_core.tagging.privacy import LEAST_PUBLIC_COUNT

WIDTH = 8  # answers in a row
LEAST_WORDS = 3  # that have an affix or an edit, if it is to hold for others
_LEAST_SHARE = 0.01


def likeliest(ranked: pl.DataFrame) -> pl.DataFrame:
    """Each use's row with the highest share, in the order of the uses."""
    ordered = ranked.sort("use", -pl.col("share"), maintain_order=True)
    return ordered.unique("use", keep="first", maintain_order=True)


def affix_table(uses: Uses, counts: Floats, ranked: pl.DataFrame) -> Table:
    """From (use, answer, share). Only the affixes of several words and enough tokens are kept."""
    ranked = ranked.filter(pl.col("share") > _LEAST_SHARE)
    use, answer, share = (ranked[name].to_numpy() for name in ("use", "answer", "share"))
    keys = np.hstack([uses.affixes[0], uses.affixes[1, :, 1:]])
    groups = numbered(keys)
    n_words = np.bincount(groups.ravel())
    n_tokens = np.bincount(groups.ravel(), counts.repeat(keys.shape[1]))
    is_kept = ((n_words >= LEAST_WORDS) & (n_tokens >= LEAST_PUBLIC_COUNT))[groups]
    is_kept[:, 0] = True  # the tag alone
    rows, columns = np.nonzero(is_kept[use])
    return table_of(keys[use[rows], columns], answer[rows], share[rows], WIDTH)


def table_of(keys: UInt64s, answers: Int64s, weights: Floats, width: int) -> Table:
    """Each key's likeliest answers, by their total weights."""
    distinct, rows = np.unique(keys, return_inverse=True)
    n_answers = int(answers.max(initial=0)) + 1
    cells, places = np.unique(rows * n_answers + answers, return_inverse=True)
    totals = np.bincount(places, weights)
    order = np.lexsort((-totals, cells // n_answers))
    rows, answers = np.divmod(np.append(cells[order], len(distinct) * n_answers), n_answers)
    shares = in_rows(rows, np.append(totals[order], 1), width)
    shares /= shares.sum(axis=1, keepdims=True)
    return Table(
        distinct, in_rows(rows, answers, width).astype(np.int32), shares.astype(np.float16)
    )


def in_rows(rows: Int64s, values: NDArray[Any], width: int) -> NDArray[Any]:
    """(rows, width) the first values of each of some sorted rows, filled up with zeros."""
    columns = np.arange(len(rows)) - np.searchsorted(rows, rows)
    table, fits = np.zeros((rows[-1] + 1, width), values.dtype), columns < width
    table[rows[fits], columns[fits]] = values[fits]
    return table
