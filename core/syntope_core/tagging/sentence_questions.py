"""Which sentences a person should correct next."""

import numpy as np
import polars as pl

from syntope_core.arrays import Int64s
from syntope_core.corpus.words import Folding
from syntope_core.tagging.labels import Labels

_LONGEST = 60  # tokens; a longer sentence is tiring to check, and is often several or a list


def choose_sentences(
    forms: pl.Series, lengths: Int64s, labels: Labels, folding: Folding, n: int
) -> pl.Series:
    """Up to n sentences of a random sample, as lists of forms. The labels hold none of them."""
    asked = _sentences(labels.forms, labels.lengths, folding)
    candidates = _sentences(forms, lengths, folding).unique(
        "text", keep="first", maintain_order=True
    )
    return (
        candidates.join(asked, "text", "anti", maintain_order="left")
        .sort(pl.col("form").list.len() > _LONGEST, maintain_order=True)["form"]
        .head(n)
    )


def _sentences(forms: pl.Series, lengths: Int64s, folding: Folding) -> pl.DataFrame:
    """Each sentence's forms, and a text that stays the same if a person cuts it otherwise."""
    sentences = np.repeat(np.arange(len(lengths)), lengths)
    tokens = pl.DataFrame({"form": forms, "word": folding.words(forms), "sentence": sentences})
    text = pl.col("word").str.join("").str.replace_all(" ", "")
    return tokens.group_by("sentence", maintain_order=True).agg("form", text=text)
