"""The factors of a grid of tokens: a field or a feature, of the token at some place in a match."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl

from syntope_core.arrays import Int64s
from syntope_core.errors import InputError, excerpt
from syntope_core.finding.conditions import ABSENT, FEATURE, values_of_feature
from syntope_core.finding.pattern import field_named
from syntope_core.finding.token_files import UNKNOWN
from syntope_core.limits import MOST_FACTORS

LAST = -1


@dataclass(frozen=True)
class TokenFactor:
    """One of `--factors`, such as `lemma`, `Case`, `2.lemma` or `last.Number`."""

    name: str
    place: int | None  # from 0, or LAST. None is for a match of a single token
    field: str
    feature: str | None = None  # within the field `features`

    @classmethod
    def parse(cls, name: str) -> Self:
        placed = re.fullmatch(r"([1-9][0-9]{0,3}|last)\.(.*)", name)
        what = placed[2] if placed else name
        place = (LAST if placed[1] == "last" else int(placed[1]) - 1) if placed else None
        if not placed and re.search(r"[\d.]", name) and not re.fullmatch(FEATURE, name):
            raise InputError(
                f"the factor {excerpt(name)}: a token's place comes first, and counts from 1, as "
                "in 1.lemma or last.Case"
            )
        if len(name.split()) > 1:
            raise InputError(f"the factor {excerpt(name)} has spaces; name each factor by itself")
        try:
            return cls(name, place, *field_named(what))
        except InputError as error:
            raise InputError(f"the factor {error}") from None

    def values(self, tokens: pl.DataFrame, starts: Int64s, ends: Int64s) -> pl.Series:
        """For each match of the rows from a start to before an end: its value, or else null."""
        rows = ends - 1 if self.place == LAST else starts + (self.place or 0)
        values = tokens[self.field].gather(pl.Series(rows).set(pl.Series(rows >= ends), None))
        if self.feature:
            stated = values_of_feature(values, self.feature)
            values = stated.fill_null(ABSENT).set(values.is_null(), None)
        elif self.field not in ("word", "form"):
            values = values.replace(UNKNOWN, None)
        return values.str.normalize("NFC").alias(self.name)


def parse_all(names: Sequence[str]) -> tuple[TokenFactor, ...]:
    if len(names) > MOST_FACTORS:
        raise InputError(f"--factors: a grid of tokens has at most {MOST_FACTORS} factors")
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"--factors names {excerpt(twice)} twice")
    return tuple(map(TokenFactor.parse, names))


def require_places(factors: Sequence[TokenFactor]) -> None:
    """For a pattern that matches several tokens."""
    for factor in factors:
        if factor.place is None:
            raise InputError(
                f"--factors: the pattern matches several tokens, so say whose {factor.name} is "
                f"meant, as in 1.{factor.name}, 2.{factor.name} or last.{factor.name}"
            )
