"""Where labelled tokens lie in a tagged text.

Each tagger may cut raw text in its own way. So a sentence is known by its letters, without its
spaces, and a token by the letters that it covers. The column `typed` has a contraction such as "du"
at its first word, "" at its other words, and null at every other token.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from syntope_core.arrays import Int64s, offsets_of
from syntope_core.limits import LONGEST_PASSAGE
from syntope_core.reading.tokens import sentence_lengths
from syntope_core.tagging.labelled_sentences import positions_in
from syntope_core.tagging.series import for_distinct, joined_in_runs

_PLACE = ["sentence", "start", "end", "nth", "word"]
_DRIFT = 0.1  # the share by which two taggers' counts of the same tokens are taken to differ
_FOUND = {"sentence": pl.Int64, "text": pl.String, "shift": pl.Int64}


@dataclass(frozen=True)
class LabelledPassages:
    """The sentences that have labels. A long one is in parts, as people are shown it."""

    # For each token with a tag, oldest first: its `order`, its passage's `text`, its place there,
    # the `parts` that it was `typed` with, and its label.
    tokens: pl.DataFrame
    texts: frozenset[str]
    full_texts: frozenset[str]  # of the passages that may be from the middle of a long sentence

    @classmethod
    def of(cls, tokens: pl.DataFrame) -> Self:
        """`tokens` has whole sentences, as (sentence, form, typed, tag) and any further labels."""
        begins = positions_in(sentence_lengths(tokens["sentence"])) % LONGEST_PASSAGE == 0
        lengths = np.diff(np.append(np.flatnonzero(begins), len(tokens)))
        texts, places = _spelt(tokens, lengths)
        labelled = (
            places.hstack(tokens.drop("sentence"))
            .with_row_index("order")
            .with_columns(
                text=texts.gather(begins.cumsum() - 1), unit=pl.col("order") - pl.col("nth")
            )
            .with_columns(
                typed=pl.coalesce("typed", "form").first().over("unit"),
                parts=pl.col("form").over("unit", mapping_strategy="join"),
            )
            .drop("unit", "form")
            .drop_nulls("tag")
        )
        full = texts.filter(lengths == LONGEST_PASSAGE)
        return cls(labelled, frozenset(labelled["text"]), frozenset(full) - {""})

    def found_in(self, tokens: pl.DataFrame) -> pl.DataFrame:
        """The labels that lie in some whole sentences, by `sentence` and the letters there.

        `row` is that of the label's token, or null if the sentence was cut otherwise.
        """
        lengths = sentence_lengths(tokens["sentence"])
        texts, places = _spelt(tokens, lengths)
        edges = offsets_of(lengths)
        numbers = tokens["sentence"].gather(edges[:-1]).cast(pl.Int64)
        within = [
            (numbers[n], *part)
            for n in np.flatnonzero(lengths > LONGEST_PASSAGE // 2).tolist()
            for part in self._parts_of(texts[n], places["start"][edges[n] : edges[n + 1]].to_list())
        ]
        whole = pl.DataFrame({"sentence": numbers, "text": texts, "shift": 0}, _FOUND)
        passages = pl.concat([whole, pl.DataFrame(within, _FOUND, orient="row")]).unique()
        labels = passages.join(self.tokens, "text")
        labels = labels.with_columns(pl.col("start", "end") + pl.col("shift")).drop("text", "shift")
        places = places.with_columns(tokens["sentence"].cast(pl.Int64)).with_row_index("row")
        places = places.filter(pl.col("sentence").is_in(labels["sentence"].unique().implode()))
        return labels.join(places, _PLACE, "left")

    def _parts_of(self, text: str, starts: list[int]) -> Iterator[tuple[str, int]]:
        """The passages within a long sentence, each with its place. Only its last can be short."""
        found = [
            (passage, match.start())
            for passage in self.full_texts
            if passage in text
            for match in re.finditer(re.escape(passage), text)
        ]
        yield from found
        ends = {start + len(passage) for passage, start in found}
        for n_before, start in list(enumerate(starts))[-2 * LONGEST_PASSAGE :]:
            if (start in ends or _may_begin_a_passage(n_before)) and text[start:] in self.texts:
                yield text[start:], start


def _may_begin_a_passage(n_tokens_before: int) -> bool:
    """Anywhere else, a sentence only happens to end in the words of a labelled one."""
    nearest = max(round(n_tokens_before / LONGEST_PASSAGE), 1) * LONGEST_PASSAGE
    return abs(n_tokens_before - nearest) <= _DRIFT * nearest


def _letters(forms: pl.Series) -> pl.Series:
    """Decomposed, so that the letters of two parts of a word add up to those of the whole."""
    return for_distinct(forms, lambda it: it.str.normalize("NFD").str.replace_all(r"\s", ""))


def _spelt(tokens: pl.DataFrame, lengths: Int64s) -> tuple[pl.Series, pl.DataFrame]:
    """The letters of some runs of tokens, and each token's `start` and `end` among those.

    The words of a contraction all lie where it does. `nth` counts them, and `word` spells each.
    """
    words, typed = _letters(tokens["form"].fill_null("")), tokens["typed"]
    letters = _letters(typed.fill_null("")).zip_with(typed.is_not_null(), words)
    edges, rows = offsets_of(lengths), np.arange(len(tokens))
    first_of_run = np.repeat(edges[:-1], lengths)
    first = np.maximum.accumulate(np.where(typed.eq_missing("").to_numpy(), first_of_run, rows))
    offsets = offsets_of(letters.str.len_chars().cast(pl.Int64).to_numpy())
    places = {
        "start": offsets[first] - offsets[first_of_run],
        "end": offsets[first + 1] - offsets[first_of_run],
        "nth": rows - first,
        "word": words,
    }
    return joined_in_runs(letters, edges), pl.DataFrame(places)
