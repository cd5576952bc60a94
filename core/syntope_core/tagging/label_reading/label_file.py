"""What one file of labels says, whatever its form."""

from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from syntope_core.errors import excerpt

# What an option declares a file to hold. With "auto", its content decides.
LabelForm = Literal["auto", "words", "sentences"]

# A cell is as it was typed, so it may hold several tags, or a mark for none.
WORD_ROWS = pl.Schema({"word": pl.String(), "cells": pl.List(pl.String), "fixed": pl.Boolean()})
TOKEN_ROWS = pl.Schema(
    {"sentence": pl.Int64(), "form": pl.String(), "upos": pl.String(), "xpos": pl.String()}
)


@dataclass(frozen=True)
class LabelFile:
    """A list of words, or the tokens of sentences, as they are written."""

    name: str
    words: pl.DataFrame = field(default_factory=WORD_ROWS.to_frame)
    tokens: pl.DataFrame = field(default_factory=TOKEN_ROWS.to_frame)
    warnings: tuple[str, ...] = ()
    separator: str = ""  # if there is one, the forms of `tokens` still end in their tags

    def __str__(self) -> str:
        """The words that finish "the file was read as …"."""
        if len(self.tokens):
            first = self.tokens.filter(sentence=self.tokens["sentence"][0])["form"]
            n_sentences = self.tokens["sentence"].n_unique()
            return f"{n_sentences:,} sentence(s), from {excerpt(' '.join(first))}"
        described = f"a list of {self.words['word'].n_unique():,} word(s)"
        return (
            f"{described}, from {excerpt(self.words['word'][0])}" if len(self.words) else described
        )

    def cells(self) -> set[str]:
        """All that is written where a tag belongs."""
        columns = [self.words["cells"].explode(), self.tokens["upos"], self.tokens["xpos"]]
        return set(pl.concat(columns).drop_nulls())
