"""A text's tokens, with all that is needed to write the text again."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from syntope_core.arrays import Bools, Int64s, offsets_of
from syntope_core.corpus import offsets
from syntope_core.reading.tokens import Tokens
from syntope_core.tagging.series import joined_in_runs, replaced

# A contraction as it was `typed`, the place of its `first` word among the forms, its number of
# words, and whether those words, end to end, are what was typed, as `do` and `n't` are.
CONTRACTIONS = pl.Schema(
    {"typed": pl.String(), "first": pl.Int64(), "size": pl.Int64(), "is_spelt_out": pl.Boolean()}
)


@dataclass(frozen=True)
class CutText:
    """Tokens, sentence after sentence. Each word of a contraction is a token."""

    forms: pl.Series
    lengths: Int64s  # (sentences,)
    space_after: Bools  # (tokens,) whether white space followed the token in the text
    contractions: pl.DataFrame = field(default_factory=CONTRACTIONS.to_frame)

    @classmethod
    def as_read(cls, tokens: Tokens) -> Self:
        """Tokens that do not come from raw prose all stand apart."""
        forms = pl.Series(tokens.forms)
        is_apart = np.ones(len(forms), bool) if tokens.space_after is None else tokens.space_after
        return cls(forms, tokens.lengths, is_apart)

    def is_last(self) -> Bools:
        """(tokens,) whether each token ends its sentence."""
        is_last = np.zeros(len(self.forms), bool)
        is_last[self.lengths.cumsum() - 1] = True
        return is_last

    def joined(self, ends_token: Bools) -> "CutText":
        """The text with each token joined to the next, unless it `ends_token`."""
        if ends_token.all():
            return self
        inner_spaces = np.flatnonzero(self.space_after & ~ends_token)
        forms = replaced(self.forms, inner_spaces, self.forms.gather(inner_spaces) + " ")
        return CutText(
            joined_in_runs(forms, np.flatnonzero(np.append(True, ends_token))),
            np.add.reduceat(ends_token.astype(np.int64), offsets_of(self.lengths)[:-1]),
            self.space_after[ends_token],
        )

    def split(self, rows: Int64s, pieces: pl.Series) -> "CutText":
        """The text with a list of `pieces` in place of the token in each of the rising `rows`."""
        if not len(rows):
            return self
        sizes = np.ones(len(self.forms), np.int64)
        sizes[rows] = pieces.list.len().to_numpy()
        places = np.repeat(np.arange(len(sizes)), sizes)
        is_piece = np.isin(places, rows, kind="table")
        places[is_piece] = len(sizes) + np.arange(is_piece.sum())
        space_after = np.zeros(len(places), bool)
        space_after[sizes.cumsum() - 1] = self.space_after
        lengths = np.add.reduceat(sizes, offsets_of(self.lengths)[:-1])
        return CutText(
            pl.concat([self.forms, pieces.explode()]).gather(places), lengths, space_after
        )

    def places(self, texts: pl.Series, endings: pl.Series | None = None) -> pl.DataFrame:
        """Each token's (text, start, end), as `offsets.locate` gives them.

        The words of a contraction that does not spell them out all lie where the whole of it does.
        """
        fused = self.contractions.filter(~pl.col("is_spelt_out"))
        if fused.is_empty():
            return offsets.locate(texts, self.forms, endings)
        typed, is_first = as_typed(self.forms, fused)
        return offsets.locate(texts, typed.filter(is_first))[is_first.cumsum() - 1]


def as_typed(forms: pl.Series, contractions: pl.DataFrame) -> tuple[pl.Series, Bools]:
    """The forms with each contraction in place of its first word, and False for its other words."""
    first = contractions["first"].to_numpy()
    is_first = np.ones(len(forms), bool)
    is_first[places_in_runs(first + 1, contractions["size"].to_numpy() - 1)] = False
    return replaced(forms, first, contractions["typed"]), is_first


def places_in_runs(starts: Int64s, sizes: Int64s) -> Int64s:
    """The places that some runs cover: starts [4, 9] and sizes [2, 1] -> [4, 5, 9]."""
    edges = offsets_of(sizes)
    return np.repeat(starts - edges[:-1], sizes) + np.arange(edges[-1])


def straightened(words: pl.Series) -> pl.Series:
    return words.str.replace_all("’", "'", literal=True)
