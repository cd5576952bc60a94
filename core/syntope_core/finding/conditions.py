"""Conditions on one token, such as `tag="NOUN" & word!="thing"`."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial, reduce

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.arrays import Bools

FIELDS = ("word", "form", "tag", "class", "lemma", "features")
LABELS = ("tag", "class")  # the fields that have few values
FEATURE = r"[A-Z]\w*(?:\[\w+\])?"  # as Universal Dependencies names them: Case, Number[psor]
ABSENT = "_"  # a feature's value for a token that lacks it, as CoNLL-U writes an empty field
_MARKS = r"\p{Mn}"


@dataclass(frozen=True)
class Comparison:
    """A field, or one of the features, whose whole value must match a regular expression."""

    field: str
    regex: str
    ignores_case: bool = False
    ignores_accents: bool = False
    feature: str | None = None  # within the field `features`

    @cached_property
    def anchored(self) -> str:
        """The expression for Rust's engine, which takes linear time whatever it is given."""
        [regex] = _normalised(pl.Series([self.regex]), self.ignores_accents)
        return f"^(?{'si' if self.ignores_case else 's'}:{regex})$"

    def names(self, value: str) -> bool:
        """Whether the value is spelt out among the alternatives, as Par is in Nom|Par."""
        alternatives = re.findall(r"(?:\\.|[^|()])+", self.regex)
        named = (re.sub(r"\\(\W)", r"\1", each) for each in alternatives)
        return value.lower() in map(str.lower, named) if self.ignores_case else value in named


class Values:
    """Some values of one field, to be compared with several expressions."""

    def __init__(self, values: pa.Array) -> None:
        self._values = values
        self._normalised = cache(partial(_normalised, pl.Series(values)))

    def passing(self, test: Comparison) -> Bools:
        if test.feature:
            values = values_of_feature(self._normalised(False), test.feature)
            passes = _normalised(values, test.ignores_accents).str.contains(test.anchored)
            return passes.fill_null(test.names(ABSENT)).to_numpy()
        if test.field not in LABELS:
            return self._normalised(test.ignores_accents).str.contains(test.anchored).to_numpy()
        labels = self._values.to_pylist()
        passing = _passing_labels(test, frozenset(labels))
        return np.array([label in passing for label in labels], bool)


def values_of_feature(features: pl.Series, name: str) -> pl.Series:
    """Such as Nom, from Case=Nom|Number=Sing. It is null for a token that lacks the feature."""
    return features.str.extract(rf"(?:^|\|){pl.escape_regex(name)}=([^|]+)")


def labels_among(field: str, values: pa.Array | pl.Series) -> set[tuple[str, str]]:
    """Each (field, label) of one of the `LABELS`, or each (feature, value) of `features`."""
    if field in LABELS:
        return {(field, label) for label in pl.Series(values).unique()}
    if field != "features":
        return set()
    pairs = "|".join(pl.Series(values).drop_nulls().unique())
    return set(re.findall(rf"(?:^|\|)({FEATURE})=([^|]+)", pairs))


@lru_cache(256)
def _passing_labels(test: Comparison, labels: frozenset[str]) -> frozenset[str]:
    """Nearly every part of a run has the same labels, so they are compared once."""
    values = pl.Series(list(labels), dtype=pl.String)
    passes = _normalised(values, test.ignores_accents).str.contains(test.anchored)
    return frozenset(values.filter(passes))


def _normalised(texts: pl.Series, without_accents: bool) -> pl.Series:
    if without_accents:
        texts = texts.str.normalize("NFD").str.replace_all(_MARKS, "")
    return texts.str.normalize("NFC")


@dataclass(frozen=True)
class Not:
    """The opposite of a condition."""

    part: "Condition"


@dataclass(frozen=True)
class Joined:
    """Several conditions, of which all must hold, or else any."""

    parts: tuple["Condition", ...]
    needs_all: bool


Condition = Comparison | Not | Joined


def evaluate(condition: Condition, compare: Callable[[Comparison], Bools]) -> Bools:
    """Which tokens meet a condition, given which pass each comparison."""
    if isinstance(condition, Comparison):
        return compare(condition)
    if isinstance(condition, Not):
        return ~evaluate(condition.part, compare)
    join = np.logical_and if condition.needs_all else np.logical_or
    return reduce(join, (evaluate(part, compare) for part in condition.parts))
