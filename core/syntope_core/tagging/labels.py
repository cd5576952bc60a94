"""What a person has said about words and sentences."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl

from syntope_core.arrays import Bools, Int64s
from syntope_core.corpus.words import Folding

WORD_LABELS = pl.Schema({"word": pl.String(), "tag": pl.String(), "fixed": pl.Boolean()})
# A lemma or features are null where none are given. Features are written as in CoNLL-U's FEATS,
# sorted, and are "" for a word that is said to have none.
ANALYSES = pl.Schema(dict.fromkeys(["word", "tag", "lemma", "features"], pl.String()))


def _no_texts() -> pl.Series:
    return pl.Series(dtype=pl.String)


@dataclass(frozen=True)
class Labels:
    """Any mix of word labels, tagged sentences and a dictionary. Words may be in any case.

    A word has a row for each of its tags. A word with `fixed` rows only ever gets their tags.
    The dictionary has the tags that a word can have, however rarely, and may lack some of them.
    """

    words: pl.DataFrame = field(default_factory=WORD_LABELS.to_frame)
    unanswered: pl.Series = field(default_factory=_no_texts)  # words that were asked in vain
    forms: pl.Series = field(default_factory=_no_texts)  # the sentences, end to end
    tags: pl.Series = field(default_factory=_no_texts)  # for each form; null where it has none
    lengths: Int64s = field(default_factory=lambda: np.zeros(0, np.int64))
    dictionary: pl.DataFrame = field(default_factory=ANALYSES.to_frame)  # each row has a tag
    # The rest is only read for a job that learns lemmas or features.
    word_analyses: pl.DataFrame = field(default_factory=ANALYSES.to_frame)  # a tag may be null
    lemmas: pl.Series | None = None  # for each form
    features: pl.Series | None = None  # likewise

    def tag_names(self) -> pl.Series:
        """The tags in use, sorted. A tag's number is its place here."""
        tags = [self.words["tag"], self.tags.drop_nulls(), self.dictionary["tag"]]
        return pl.concat(tags).unique().sort()

    def with_sentences(self, are_kept: Bools) -> Self:
        """All the word labels, and only some of the sentences."""
        tokens = np.repeat(are_kept, self.lengths)
        return replace(
            self,
            forms=self.forms.filter(tokens),
            tags=self.tags.filter(tokens),
            lengths=self.lengths[are_kept],
            lemmas=None if self.lemmas is None else self.lemmas.filter(tokens),
            features=None if self.features is None else self.features.filter(tokens),
        )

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

    def first_tags(self, folding: Folding) -> pl.DataFrame:
        """Each folded word's first label, whose tag is taken for its commonest."""
        folded = self.words.with_columns(word=folding.words(self.words["word"]))
        return folded.filter(pl.col("word").is_first_distinct())

    def token_labels(self, folding: Folding) -> pl.DataFrame:
        """(token, word, tag) for each tagged token, where token is a place in `forms`."""
        tokens = pl.DataFrame({"word": folding.words(self.forms), "tag": self.tags})
        return tokens.with_row_index("token").drop_nulls("tag")

    def dictionary_labels(self, folding: Folding) -> pl.DataFrame:
        """(word, tag) for each tag that the dictionary allows a folded word, once, sorted."""
        entries = self.dictionary.select(word=folding.words(self.dictionary["word"]), tag="tag")
        return entries.unique().sort("word", "tag")

    def token_analyses(self) -> pl.DataFrame:
        """(token, word, tag, lemma, features) for each form that has a lemma or features."""
        tokens = pl.DataFrame({"word": self.forms, "tag": self.tags}).with_columns(
            lemma=pl.lit(self.lemmas, pl.String), features=pl.lit(self.features, pl.String)
        )
        is_analysed = pl.any_horizontal(pl.col("lemma", "features").is_not_null())
        return tokens.with_row_index("token").filter(is_analysed)

    def has_sentences(self, texts: pl.Series, folding: Folding) -> pl.Series:
        """Whether it holds each of some `texts_of` sentences, with tags or without."""
        return texts.is_in(texts_of(self.forms, self.lengths, folding).implode())

    def labelled_words(self, folding: Folding) -> pl.Series:
        """The words with a word label or a tagged token, each once, sorted."""
        words = [self.word_labels(folding)["word"], self.token_labels(folding)["word"]]
        return pl.concat(words).unique().sort()


def texts_of(forms: pl.Series, lengths: Int64s, folding: Folding) -> pl.Series:
    """For each sentence, a text that stays the same if a person cuts its tokens otherwise."""
    sentences = np.repeat(np.arange(len(lengths)), lengths)
    tokens = pl.DataFrame({"word": folding.words(forms), "sentence": sentences})
    text = pl.col("word").str.join("").str.replace_all(" ", "")
    return tokens.group_by("sentence", maintain_order=True).agg(text)["word"]


def places_in(known: pl.Series, texts: pl.Series) -> Int64s:
    """The place of each text among some distinct ones, or -1."""
    places = pl.DataFrame({"text": known}).with_row_index("place")
    found = pl.DataFrame({"text": texts}).join(places, "text", "left", maintain_order="left")
    return found["place"].cast(pl.Int64).fill_null(-1).to_numpy()
