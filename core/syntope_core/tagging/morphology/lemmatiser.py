"""A word's lemma: the result of an edit at its two ends, with the right capitals."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from syntope_core.arrays import Int32s, Int64s, UInt64s
from syntope_core.corpus.words import LONG_TOKEN, Folding
from syntope_core.tagging.morphology.guesses import Guesses, Uses
from syntope_core.tagging.spelling import find

# An edit cuts letters from each end of a word, and adds others. What it leaves is the stem.
FRONT, BACK = ["cut_front", "add_front"], ["cut", "add"]
EDIT = FRONT + BACK
LOWER, TITLE, UPPER, AS_TYPED = range(4)  # the ways to write a lemma
_KNOWN_LEMMA = 30.0  # multiplies the odds of an edit that leads to one


def stem_length(word: pl.Expr) -> pl.Expr:
    """In a frame with the columns of an edit."""
    cut = pl.col("cut_front").str.len_chars() + pl.col("cut").str.len_chars()
    return word.str.len_chars().cast(pl.Int64) - cut


def edited(word: pl.Expr) -> pl.Expr:
    """In a frame with the columns of an edit."""
    stem = word.str.slice(pl.col("cut_front").str.len_chars(), stem_length(word).clip(0))
    return pl.concat_str("add_front", stem, "add")


@dataclass(frozen=True)
class Lemmatiser:
    """The answers of its guesses are places in `edits`, of which the first changes nothing."""

    edits: list[list[str]]  # each has the parts of EDIT
    guesses: Guesses
    lemmas: UInt64s  # sorted keys of the known lemmas, each with its tag
    styles: NDArray[np.int8]  # (lemmas,) how each is written
    name_tags: UInt64s  # the tags whose other lemmas keep the capitals of their tokens

    @cached_property
    def _edits(self) -> pl.DataFrame:
        return pl.DataFrame(self.edits, dict.fromkeys(EDIT, pl.String), orient="row")

    def lemmatise(self, uses: Uses, forms: pl.Series, folding: Folding) -> pl.Series:
        """The lemma of each use, which is written as its form."""
        answers, _, unknown = self.guesses.of_known(uses)
        chosen = answers[:, 0].copy()
        if len(unknown):
            chosen[unknown] = self._guess(uses, unknown)
        rows = self._edits[chosen].with_columns(word=uses.words, form=forms.str.normalize("NFC"))
        rows = rows.with_columns(lemma=edited(pl.col("word")))

        places = find(self.lemmas, Uses(rows["lemma"], uses.tags).keys)
        usual = np.where(np.isin(uses.tags, self.name_tags), AS_TYPED, LOWER)
        styles = np.where(places < len(self.lemmas), np.append(self.styles, 0)[places], usual)
        styles[(uses.words == LONG_TOKEN).to_numpy()] = AS_TYPED
        styled = np.flatnonzero(styles != LOWER)
        written = _written(rows[styled].with_columns(style=styles[styled]), folding)
        return rows["lemma"].scatter(styled, written).str.strip_chars().str.normalize("NFC")

    def _guess(self, uses: Uses, unknown: Int64s) -> Int32s:
        """The likeliest edit that fits each unknown use, and else the one that changes nothing."""
        answers, odds = self.guesses.of_unknown(uses, unknown)
        cells = np.nonzero(odds * _KNOWN_LEMMA > odds.max(axis=1, keepdims=True))
        word, places = pl.col("word"), unknown[cells[0]]
        tried = self._edits[answers[cells]].with_columns(word=uses.words.gather(places))
        has_ends = word.str.starts_with(pl.col("cut_front")) & word.str.ends_with(pl.col("cut"))
        tried = tried.select(lemma=edited(word), fits=has_ends & (stem_length(word) > 0))
        rivals = np.flatnonzero(np.bincount(cells[0])[cells[0]] > 1)  # the others need no lookup
        keys = Uses(tried["lemma"].gather(rivals), uses.tags[places[rivals]]).keys
        is_known = np.zeros(len(tried), bool)
        is_known[rivals] = find(self.lemmas, keys) < len(self.lemmas)
        scores = np.zeros_like(odds)
        scores[cells] = odds[cells] * tried["fits"].to_numpy() * np.where(is_known, _KNOWN_LEMMA, 1)
        return np.where(scores.any(axis=1), answers[np.arange(len(odds)), scores.argmax(axis=1)], 0)


def _written(rows: pl.DataFrame, folding: Folding) -> pl.Series:
    """Each `lemma` in its `style`, given its edit, word and form."""
    lemma, form, word = pl.col("lemma"), pl.col("form"), pl.col("word")
    dotted = lemma.str.replace_all("i", "İ") if folding.has_dotless_i else lemma
    upper = dotted.str.to_uppercase()
    title = dotted.str.head(1).str.to_uppercase() + lemma.str.slice(1)
    is_aligned = (form.str.len_chars() == word.str.len_chars()) & (pl.col("cut_front") == "")
    written = (
        pl.when(style=UPPER)
        .then(upper)
        .when(style=TITLE)
        .then(title)
        .when(lemma == word)
        .then(form)
        .when(form.str.contains(r"^\p{Lu}{2}\P{Ll}*$"))
        .then(upper)
        .when(is_aligned & (pl.col("add_front") == "") & (stem_length(word) > 0))
        .then(edited(form))
        .when(form.str.contains(r"[\p{Lu}\p{Lt}]"))
        .then(title)
        .otherwise(lemma)
    )
    return rows.select(written).to_series()
