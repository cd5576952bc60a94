"""Conditions on one token, such as `tag="NOUN" & word!="thing"`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np
import polars as pl

from syntope_core.arrays import Bools

FIELDS = ("word", "form", "tag", "class", "lemma", "features")
_MARKS = r"\p{Mn}"


@dataclass(frozen=True)
class Comparison:
    """A field whose whole value must match a regular expression."""

    field: str
    regex: str
    ignores_case: bool = False
    ignores_accents: bool = False

    def holds_for(self, values: pl.Series) -> Bools:
        """Rust's engine takes linear time, whatever the expression."""
        regex = self._normalised(pl.Series([self.regex])).item()
        flags = "si" if self.ignores_case else "s"
        found = self._normalised(values).str.contains(f"^(?{flags}:{regex})$")
        return found.to_numpy()

    def _normalised(self, texts: pl.Series) -> pl.Series:
        if self.ignores_accents:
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
