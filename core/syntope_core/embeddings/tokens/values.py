"""Which of a factor's values the grid has.

A share counts every value once, however few tokens it has. So three vocatives would blur every
share of a treebank's nouns, and so would the abbreviations that have no case. Such values are left
out, unless the pattern names them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from syntope_core.embeddings.interactions.ragged.design import MANY_VALUES
from syntope_core.embeddings.tokens.factors import TokenFactor
from syntope_core.embeddings.tokens.sampling import Selection
from syntope_core.finding.conditions import ABSENT, LABELS
from syntope_core.finding.typed import literal

_FEW_TOKENS, _RARE_SHARE = 30, 0.1  # of a value, and beside its factor's commonest value


class LeftOut(NamedTuple):
    """Some values of a factor that the grid will not have."""

    factor: TokenFactor
    values: list[str]
    others: list[str]  # that it will have

    @property
    def has_them(self) -> pl.Expr:
        return pl.col("cell").struct[self.factor.name].is_in(self.values)

    @property
    def reason(self) -> str:
        if self.values == [ABSENT]:
            return f"with no {self.factor.name}"
        return f"with a rare {self.factor.name} ({', '.join(self.values)})"

    @property
    def keeping(self) -> str:
        """A test for a pattern that names all the values."""
        named = "|".join(literal(value)[1:-1] for value in (*self.others, *self.values))
        return f'{self.factor.feature or self.factor.field}="{named}"'


def absences(cells: pl.DataFrame, selection: Selection) -> Iterator[LeftOut]:
    """The features whose absence is no value. `cells` has each `cell` and its `count`.

    Where a feature has one value, as Polarity has Neg, its absence is the other side of a contrast.
    """
    for factor in selection.factors:
        totals = _totals(cells, factor) if factor.feature else {}
        rare = _rare(totals, factor, selection)
        stated = [value for value in totals if value not in (ABSENT, *rare)]
        if ABSENT in totals and len(stated) != 1 and not _is_named(ABSENT, factor, selection):
            yield LeftOut(factor, [ABSENT], stated)


def rare_values(cells: pl.DataFrame, selection: Selection, item: str | None) -> Iterator[LeftOut]:
    """Those of the tags, classes and features. Rare words are for --min-count to leave out."""
    for factor in selection.factors:
        if factor.name == item or factor.field not in (*LABELS, "features"):
            continue
        totals = _totals(cells, factor)
        if rare := _rare(totals, factor, selection):
            yield LeftOut(factor, rare, [value for value in totals if value not in rare])


def _rare(totals: dict[str, int], factor: TokenFactor, selection: Selection) -> list[str]:
    """A factor with many values is a sample, and has no rare ones."""
    commonest = max((n for value, n in totals.items() if value != ABSENT), default=0)
    few = min(_FEW_TOKENS, _RARE_SHARE * commonest) if len(totals) < MANY_VALUES else 0
    return [v for v, n in totals.items() if n < few and not _is_named(v, factor, selection)]


def _totals(cells: pl.DataFrame, factor: TokenFactor) -> dict[str, int]:
    """Each value's tokens, the commonest first."""
    totals = cells.group_by(value=pl.col("cell").struct[factor.name]).agg(pl.sum("count"))
    return dict(totals.sort("count", "value", descending=[True, False]).rows())


def _is_named(value: str, factor: TokenFactor, selection: Selection) -> bool:
    return any(
        (test.field, test.feature) == (factor.field, factor.feature) and test.names(value)
        for test in selection.pattern.comparisons
    )
