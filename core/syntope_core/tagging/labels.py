"""What a person has said about words and sentences."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl

from syntope_core.arrays import Bools, Int64s
from syntope_core.corpus.words import Folding

WORD_LABELS = pl.Schema({"word": pl.String(), "tag": pl.String(), "fixed": pl.Boolean()})


def _no_texts() -> pl.Series:
    return pl.Series(dtype=pl.String)


@dataclass(frozen=True)
class Labels:
    """Any mix of word labels and tagged sentences. Words may be written in any case.

    A word has a row for each of its tags. A word with `fixed` rows only ever gets their tags.
    """

    words: pl.DataFrame = field(default_factory=WORD_LABELS.to_frame)
    unanswered: pl.Series = field(default_factory=_no_texts)  # words that were asked in vain
    forms: pl.Series = field(default_factory=_no_texts)  # the sentences, end to end
    tags: pl.Series = field(default_factory=_no_texts)  # for each form; null where it has none
    lengths: Int64s = field(default_factory=lambda: np.zeros(0, np.int64))

    def tag_names(self) -> pl.Series:
        """The tags in use, sorted. A tag's number is its place here."""
        return pl.concat([self.words["tag"], self.tags.drop_nulls()]).unique().sort()

    def with_sentences(self, are_kept: Bools) -> Self:
        """All the word labels, and only some of the sentences."""
        tokens = np.repeat(are_kept, self.lengths)
        forms, tags = self.forms.filter(tokens), self.tags.filter(tokens)
        return replace(self, forms=forms, tags=tags, lengths=self.lengths[are_kept])

    def without_repeats(self) -> Self:
        """The labels without the tags that an earlier copy of the same sentence already gives.

        Such a tag is no further evidence, and would give the answer away to the estimate.
        """
        sentences = np.repeat(np.arange(len(self.lengths)), self.lengths)
        tokens = pl.DataFrame({"form": self.forms, "tag": self.tags, "sentence": sentences})
        place = pl.struct(
            "tag",
            text=pl.col("form").str.join("\n").over("sentence"),
            position=pl.int_range(pl.len()).over("sentence"),
        )
        tags = tokens.select(pl.when(place.is_first_distinct()).then("tag")).to_series()
        return replace(self, tags=tags)

    def word_labels(self, folding: Folding) -> pl.DataFrame:
        """The word labels with their words folded, each once, sorted."""
        folded = self.words.with_columns(word=folding.words(self.words["word"]))
        return folded.group_by("word", "tag").agg(pl.col("fixed").any()).sort("word", "tag")

    def token_labels(self, folding: Folding) -> pl.DataFrame:
        """(token, word, tag) for each tagged token, where token is a place in `forms`."""
        tokens = pl.DataFrame({"word": folding.words(self.forms), "tag": self.tags})
        return tokens.with_row_index("token").drop_nulls("tag")

    def labelled_words(self, folding: Folding) -> pl.Series:
        """The words that have a label of either kind, each once, sorted."""
        words = [self.word_labels(folding)["word"], self.token_labels(folding)["word"]]
        return pl.concat(words).unique().sort()


def places_in(known: pl.Series, texts: pl.Series) -> Int64s:
    """The place of each text among some distinct ones, or -1."""
    places = pl.DataFrame({"text": known}).with_row_index("place")
    found = pl.DataFrame({"text": texts}).join(places, "text", "left", maintain_order="left")
    return found["place"].cast(pl.Int64).fill_null(-1).to_numpy()
