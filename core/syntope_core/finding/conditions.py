"""Conditions on one token, such as `tag="NOUN" & word!="thing"`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, reduce

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.arrays import Bools

FIELDS = ("word", "form", "tag", "class", "lemma", "features")
LABELS = ("tag", "class")  # the fields that have few values
_MARKS = r"\p{Mn}"


@dataclass(frozen=True)
class Comparison:
    """A field whose whole value must match a regular expression."""

    field: str
    regex: str
    ignores_case: bool = False
    ignores_accents: bool = False

    def holds_for(self, values: pa.Array) -> Bools:
        if self.field not in LABELS:
            return _matches(self, pl.Series(values)).to_numpy()
        labels = values.to_pylist()
        passing = _passing_labels(self, frozenset(labels))
        return np.array([label in passing for label in labels], bool)


@lru_cache(256)
def _passing_labels(comparison: Comparison, labels: frozenset[str]) -> frozenset[str]:
    """Nearly every part of a run has the same labels, so they are compared once."""
    values = pl.Series(list(labels), dtype=pl.String)
    return frozenset(values.filter(_matches(comparison, values)))


def _matches(comparison: Comparison, values: pl.Series) -> pl.Series:
    """Rust's engine takes linear time, whatever the expression."""
    texts = pl.Series([comparison.regex]).append(values)
    if comparison.ignores_accents:
        texts = texts.str.normalize("NFD").str.replace_all(_MARKS, "")
    texts = texts.str.normalize("NFC")
    flags = "si" if comparison.ignores_case else "s"
    return texts[1:].str.contains(f"^(?{flags}:{texts[0]})$")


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
