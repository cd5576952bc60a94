"""Sentences as they were typed, and as a corpus or its labels cut them.

A sentence is a list of *entries*, so that it can be sampled like any other. An entry is a token as
it was typed, a mark for what follows it, and the words that it stands for if it is a contraction.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from syntope_core.arrays import Bools, Int64s
from syntope_core.corpus.segmenting.scripts import UNSPACED
from syntope_core.reading.tokens import Tokens, sentence_lengths
from syntope_core.tagging.cutting.contractions import BETWEEN_WORDS
from syntope_core.tagging.cutting.text import CutText, as_typed

_TOUCHES = "touches"
_BETWEEN_PARTS = "\x1f"
_NO_SPACE = r"[\t|]SpaceAfter=No(?:\||\s*$)"
_ROW = r"^(?<first>\d{1,9})(?:-(?<last>\d{1,9}))?\t(?<typed>[^\t]+)\t"


def entries_of(tokens: Tokens) -> tuple[pl.Series, Int64s]:
    """A piece's entries, and its sentences' lengths. Raw prose has none: the rules cut that."""
    if tokens.space_after is not None:
        return pl.Series(dtype=pl.String), np.zeros(0, np.int64)
    forms = pl.Series(tokens.forms)
    if tokens.lines is None or forms.is_empty():
        return forms, tokens.lengths

    line = pl.col("line")
    rows = tokens.lines.select(
        line.str.extract_groups(_ROW).struct.unnest(),
        "is_token",
        touches=line.str.contains(_NO_SPACE),
        place=pl.col("is_token").cum_sum().cast(pl.Int64),
    )
    sentences = np.repeat(np.arange(len(tokens.lengths)), tokens.lengths)
    touches = rows.filter("is_token")["touches"].to_numpy().copy()
    size = pl.col("last").cast(pl.Int64) - pl.col("first").cast(pl.Int64) + 1
    ranges = rows.filter(~pl.col("is_token")).select("typed", "touches", first="place", size=size)
    end = pl.col("first") + pl.col("size")
    ranges = ranges.filter(pl.col("size") > 1, end <= len(forms))
    ranges = ranges.filter(pl.col("first") >= end.cum_max().shift(fill_value=0))
    first, last = ranges["first"].to_numpy(), ranges.select(end - 1).to_series().to_numpy()
    ranges = ranges.filter(sentences[first] == sentences[last])
    touches[ranges["first"].to_numpy()] = ranges["touches"].to_numpy()

    typed, is_first = as_typed(forms, ranges)
    by_entry = pl.DataFrame({"word": forms, "entry": is_first.cumsum()})
    words = by_entry.group_by("entry", maintain_order=True).agg("word")["word"]
    entries = pl.concat_str(
        typed.filter(is_first),
        pl.when(pl.Series(touches[is_first])).then(pl.lit(_TOUCHES)).otherwise(pl.lit("")),
        pl.when(words.list.len() > 1).then(words.list.join(BETWEEN_WORDS)),
        separator=_BETWEEN_PARTS,
        ignore_nulls=True,
    )
    lengths = sentence_lengths(pl.Series(sentences[is_first]))
    return pl.select(entries).to_series(), lengths


@dataclass(frozen=True)
class Examples:
    """Distinct sentences, with each contraction as one token."""

    text: CutText
    words: pl.Series  # (tokens,) what a contraction stands for, and null for other tokens
    # (tokens,) whether the token's sentence says where it had no space. If it does not, the spaces
    # are put back between all tokens but those of scripts without spaces.
    has_spacing: Bools

    @classmethod
    def of(cls, sentences: pl.Series) -> Self:
        """From lists of entries."""
        sentences = sentences.unique(maintain_order=True)
        lengths = sentences.list.len().to_numpy().astype(np.int64)
        parts = sentences.explode().str.splitn(_BETWEEN_PARTS, 3).struct.unnest()
        typed, spacing, words = parts.get_columns()
        touches = (spacing == _TOUCHES).fill_null(False).to_numpy()
        sentence = np.repeat(np.arange(len(lengths)), lengths)
        has_spacing = np.bincount(sentence, touches)[sentence] > 0
        is_unspaced = typed.str.contains(rf"{UNSPACED}\p{{M}}*$").to_numpy()
        is_unspaced = is_unspaced | np.roll(typed.str.contains(f"^{UNSPACED}").to_numpy(), -1)
        space_after = ~np.where(has_spacing, touches, is_unspaced)
        return cls(CutText(typed, lengths, space_after), words, has_spacing)

    @property
    def show_cuts(self) -> bool:
        """Whether they say more than their vocabulary does, as tokenised English does not."""
        has_telling_forms = self.text.forms.str.contains(rf"\s|{UNSPACED}").any()
        return bool(has_telling_forms or self.has_spacing.any() or self.words.count())
