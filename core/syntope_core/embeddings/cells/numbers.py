"""The numbers of a table of cells, as spreadsheets in any language write them."""

from collections.abc import Callable

import polars as pl

from syntope_core.errors import InputError, excerpt

_SPACED = r"^[-+]?\d{1,3}([\s'’]\d{3})+([.,]\d*)?$"  # 1 200,5 and 1'200.5
_COMMAS_GROUP = r"^[-+]?\d{1,3}(,\d{3})+(,\d{3}|\.\d*)$"  # 1,200.5 and 1,200,000
_POINTS_GROUP = r"^[-+]?\d{1,3}(\.\d{3})+(\.\d{3}|,\d*)$"  # 1.200,5 and 1.200.000
_EITHER_COMMA = r"^[-+]?[1-9]\d{0,2},\d{3}$"  # 1,200
_WITH_A_UNIT = r"^[-+−(\p{Sc}\s]*\d[\d.,\s]*[%)\p{Sc}]?$"  # 12%, $3 and (1.5)


def as_floats(values: pl.Series) -> pl.Series:
    """Each value by itself, or null if it is no number. A lone comma is a decimal mark."""
    if values.dtype != pl.String:
        return values if values.dtype == pl.Float32 else values.cast(pl.Float64, strict=False)
    plain = values.cast(pl.Float64, strict=False)
    if plain.count() == values.count():
        return plain
    return _ungrouped(values).str.replace(",", ".").cast(pl.Float64, strict=False)


def are_numbers(values: pl.Series) -> bool:
    """Whether most of a column's texts are meant as numbers.

    A stray word or a unit is then an error, and does not turn the column into a factor.
    """
    values = values.drop_nulls()
    has_units = values.is_unique().all() and values.str.contains(_WITH_A_UNIT).all()
    return 2 * as_floats(values).count() > len(values) or bool(len(values) and has_units)


class NumberReader:
    """Reads a table's numbers in turn, and requires that they agree on their decimal mark."""

    def __init__(self) -> None:
        # A number with each kind of mark, and its place. "?" is a comma that may group thousands.
        self._examples: dict[str, tuple[str, str]] = {}

    def read(self, values: pl.Series, place: Callable[[int], str]) -> pl.Series:
        """`place` gives the file, line and column of the value at an index."""
        numbers = as_floats(values)
        if numbers.has_nulls():
            at = numbers.is_null().arg_true()[0]
            raise InputError(f"{place(at)}: {excerpt(str(values[at]))} is not a number")
        if values.dtype != pl.String:
            return numbers
        marks = {".": values.str.contains(".", literal=True)}
        if values.str.contains(",", literal=True).any() or values.str.contains(r"\..*\.").any():
            plain, is_unclear = _ungrouped(values), values.str.contains(_EITHER_COMMA)
            marks = {
                ".": plain.str.contains(".", literal=True) | values.str.contains(_COMMAS_GROUP),
                ",": plain.str.contains(",") & ~is_unclear | values.str.contains(_POINTS_GROUP),
                "?": is_unclear,
            }
        for mark, has_mark in marks.items():
            if mark not in self._examples and has_mark.any():
                at = has_mark.arg_true()[0]
                self._examples[mark] = place(at), excerpt(values[at])
        comma = self._examples.get("?") or self._examples.get(",")
        if comma and (point := self._examples.get(".")):
            raise InputError(
                f"{comma[0]}: {comma[1]} stands beside {point[1]}, so the decimal mark is unclear; "
                "save the numbers with one decimal mark, and no thousands separator"
            )
        return numbers

    def finish(self) -> None:
        """Refuse a table all of whose commas could as well group thousands."""
        if (comma := self._examples.get("?")) and "," not in self._examples:
            raise InputError(
                f"{comma[0]}: the comma of {comma[1]} may be a decimal mark or a thousands "
                "separator; save the numbers with a decimal point, and no thousands separator"
            )


def _ungrouped(values: pl.Series) -> pl.Series:
    """Texts without the marks that can only group thousands, and with a plain minus sign."""
    values = values.str.strip_chars().str.replace_all("−", "-")
    for pattern, mark in [(_SPACED, r"[\s'’]"), (_COMMAS_GROUP, ","), (_POINTS_GROUP, r"\.")]:
        values = values.str.replace_all(mark, "").zip_with(values.str.contains(pattern), values)
    return values
