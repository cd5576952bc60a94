"""The factors of a grid of tokens: a field or a feature, of the token at some place in a match."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl

from syntope_core.arrays import Int64s
from syntope_core.errors import InputError, excerpt, suggestion
from syntope_core.finding.conditions import FIELDS
from syntope_core.finding.pattern import OTHER_NAMES
from syntope_core.finding.token_files import UNKNOWN
from syntope_core.limits import MOST_FACTORS

FEATURE = r"[A-Z]\w*(?:\[\w+\])?"  # as Universal Dependencies names them: Case, Number[psor]
LAST = -1
_USUAL_FEATURES = ("Case", "Number", "Gender", "Person", "Tense", "Mood", "Aspect", "Voice")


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
        if what in FIELDS:
            return cls(name, place, what)
        meant = OTHER_NAMES.get(what.lower(), what.lower())
        if re.fullmatch(FEATURE, what) and meant not in FIELDS:
            return cls(name, place, "features", what)
        advice = suggestion(meant, FIELDS + _USUAL_FEATURES)
        raise InputError(
            f"--factors: {excerpt(name)} is none of {', '.join(FIELDS)}, or a feature such as "
            f"Case, perhaps after its token's place, as in 1.lemma or last.Case{advice}"
        )

    def values(self, tokens: pl.DataFrame, starts: Int64s, ends: Int64s) -> pl.Series:
        """For each match of the rows from a start to before an end: its value, or else null."""
        rows = ends - 1 if self.place == LAST else starts + (self.place or 0)
        values = tokens[self.field].gather(pl.Series(rows).set(pl.Series(rows >= ends), None))
        if self.feature:
            values = values.str.extract(rf"(?:^|\|){pl.escape_regex(self.feature)}=([^|]+)")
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
