"""A sample of a corpus's sentences, chosen by their content and not by their order."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from syntope_core.arrays import Int64s
from syntope_core.limits import LONGEST_PASSAGE


def sample_sentences(forms: pl.Series, lengths: Int64s, n_tokens: int) -> pl.Series:
    """The candidates of one shard, as lists of forms."""
    tokens = pl.DataFrame({"form": forms, "sentence": np.repeat(np.arange(len(lengths)), lengths)})
    stretch = pl.int_range(pl.len()).over("sentence") // LONGEST_PASSAGE
    sentences = tokens.group_by("sentence", stretch.alias("stretch")).agg("form")["form"]
    return merge_candidates([sentences], n_tokens)


def merge_candidates(candidates: Sequence[pl.Series], n_tokens: int) -> pl.Series:
    """The distinct sentences with the lowest hashes that fit in the sample, and the next one.

    Without that one, a later merge could put a shorter sentence in its place, and the sample would
    depend on the shards.
    """
    forms = pl.col("forms")
    return (
        pl.concat(candidates)
        .to_frame("forms")
        .with_columns(text=forms.list.join("\n"))
        .unique("text")
        .sort(pl.col("text").hash(), "text")
        .filter(forms.list.len().cum_sum() - forms.list.len() <= n_tokens)["forms"]
    )
