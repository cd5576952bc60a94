"""Giving a sentence of raw text the tokens that a person labelled, where the tagger has others.

The person may have seen "peut - être" or "du", where the tagger has "peut-être" or "de le". Only
the labelled tokens change, with what is left of those that they overlap. Such sentences are few, so
this works on Python's values.
"""

import re
import unicodedata
from typing import Any

import numpy as np
import polars as pl

from syntope_core.corpus.words import Folding
from syntope_core.reading.tokens import sentence_lengths
from syntope_core.tagging.writing import conllu

Row = dict[str, Any]
Span = tuple[int, int]  # in the characters of a sentence
_UNKNOWN = {"lemma": "_", "features": "_", "probability": None}


def recut(
    tokens: pl.DataFrame, labels: pl.DataFrame, column: str, folding: Folding
) -> pl.DataFrame:
    """Sentences of the table `tokens`, each with labels as `LabelledPassages.found_in` gives them.

    Both have the column `label`, which the tokens take over. `column` has their tags in CoNLL-U.
    """
    of_sentence = labels.sort("order").partition_by("sentence", as_dict=True)
    rows, comments = [], []
    for number, given in tokens.partition_by("sentence", as_dict=True).items():
        sentence = _Sentence(given.to_dicts())
        for label in of_sentence[number].to_dicts():
            sentence.take(label)
        rows += sentence.rows()
        comments.append(re.split("(?m)^# text = ", given["conllu"][0])[0])
    for_writing = {"space_after": pl.Boolean, "contraction": pl.String, "n_words": pl.Int64}
    new = pl.DataFrame(rows, {**tokens.schema, **for_writing})
    lengths = sentence_lengths(new["sentence"])
    new = conllu.with_text(new, lengths, column, [])
    before = pl.repeat("", len(new), eager=True).scatter(np.cumsum(lengths) - lengths, comments)
    new = new.with_columns(conllu=before + new["conllu"], word=folding.words(new["form"]))
    return new.select(tokens.columns)


class _Sentence:
    """A sentence's text, and the words at each span of it. Only a contraction has several."""

    def __init__(self, rows: list[Row]) -> None:
        self._text = ""
        self._words: dict[Span, list[Row]] = {}
        self._origins: list[Row] = []  # for each character: its token, but with its own offsets
        units: list[list[Row]] = []
        for row in rows:
            if row["typed"] == "":
                units[-1].append(row)
            else:
                units.append([row])
        for words in units:
            self._append(words)
        self._character_of_letter = [
            at for at, it in enumerate(self._text) if not it.isspace() for _ in _decomposed(it)
        ]

    def _append(self, words: list[Row]) -> None:
        first, end = words[0], words[-1]["end"]
        typed = first["typed"] or first["form"]
        self._words[len(self._text), len(self._text) + len(typed)] = words
        starts = [min(first["start"] + n, end) for n in range(len(typed))]
        ends = [*starts[1:], end]
        self._origins += [first | {"start": a, "end": b} for a, b in zip(starts, ends, strict=True)]
        self._text += typed
        if "\tSpaceAfter=No\n" not in first["conllu"]:
            self._text += " "
            self._origins.append(first)

    def take(self, label: Row) -> None:
        """Make the label's token one of the sentence's, unless its spaces are not the text's."""
        if label["start"] == label["end"]:
            return
        start = self._character_of_letter[label["start"]]
        end = self._character_of_letter[label["end"] - 1] + 1
        if _decomposed(self._text[start:end]).split() != _decomposed(label["typed"]).split():
            return
        parts = label["parts"] if len(label["parts"]) > 1 else [self._text[start:end]]
        if [word["form"] for word in self._words.get((start, end), [])] != parts:
            for before, after in [it for it in self._words if it[0] < end and start < it[1]]:
                del self._words[before, after]
                self._keep(before, start)
                self._keep(end, after)
            self._words[start, end] = [self._token(start, end, form) for form in parts]
        self._words[start, end][label["nth"]]["label"] = label["label"]

    def _keep(self, start: int, end: int) -> None:
        """What is left of a token is one too, with the tag of the whole."""
        if form := self._text[start:end].strip():
            start = self._text.index(form, start)
            self._words[start, start + len(form)] = [self._token(start, start + len(form), form)]

    def _token(self, start: int, end: int, form: str) -> Row:
        own = {"form": form, "end": self._origins[end - 1]["end"], "label": None}
        return self._origins[start] | _UNKNOWN | own

    def rows(self) -> list[Row]:
        """With the columns that `conllu.with_text` takes."""
        rows: list[Row] = []
        for (start, end), words in sorted(self._words.items()):
            for nth, word in enumerate(words):
                typed = None if len(words) == 1 else "" if nth else self._text[start:end]
                place = {"position": len(rows) + 1, "space_after": self._text[end : end + 1] == " "}
                of_range = {"contraction": typed or None, "n_words": len(words) if typed else None}
                rows.append(word | place | of_range | {"typed": typed})
        return rows


def _decomposed(text: str) -> str:
    return unicodedata.normalize("NFD", text)
