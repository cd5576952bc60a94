"""A sample of a corpus's sentences, chosen by their content and not by their order."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from syntope_core.arrays import Int64s

SAMPLE_TOKENS = 100_000
_LONGEST_SENTENCE = 200  # a longer one is cut up, so that a corpus with no line ends has a sample


def sample_sentences(forms: pl.Series, lengths: Int64s) -> pl.Series:
    """The sample of one shard, as lists of forms."""
    tokens = pl.DataFrame({"form": forms, "sentence": np.repeat(np.arange(len(lengths)), lengths)})
    stretch = pl.int_range(pl.len()).over("sentence") // _LONGEST_SENTENCE
    return merge_samples(
        [tokens.group_by("sentence", stretch.alias("stretch")).agg("form")["form"]]
    )


def merge_samples(samples: Sequence[pl.Series]) -> pl.Series:
    """The distinct sentences with the lowest hashes, up to SAMPLE_TOKENS tokens."""
    forms = pl.col("forms")
    return (
        pl.concat(samples)
        .to_frame("forms")
        .with_columns(text=forms.list.join("\n"))
        .unique("text")
        .sort(pl.col("text").hash(), "text")
        .filter(forms.list.len().cum_sum() <= SAMPLE_TOKENS)["forms"]
    )
