"""Text that must come back from a spreadsheet as it went in.

A spreadsheet runs `=x` as a formula, and turns `007` into 7 and `1/2` into a date. An apostrophe in
front keeps such a cell as text. Text that already looks guarded gets one more apostrophe, so that
the guard can always be taken off again. Other text, such as Hausa `'yan`, is never touched.
"""

import polars as pl

BYTE_ORDER_MARK = "\ufeff".encode()  # without it, Excel does not read a CSV file as UTF-8

_FORMULA = r"\s*[=+\-@]"
_NUMBER = r"[\p{Sc}\s(.,]*\d[\d\p{Sc}\s.,:/%e+)-]*(?:[ap]m)?"
_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_DATE = rf"(?:\d+[ ./-]*{_MONTH}|{_MONTH}[ ./-]*\d)[\d .,/-]*"
_INTERPRETED = f"(?:{_FORMULA}|(?i:{_NUMBER}|{_DATE}|true|false)$)"
# A whole number of up to 11 digits is saved as it was, and a year has no more than 4 digits.
_SAVED_AS_IT_WAS = r"^(?:0|[1-9][0-9]{0,10}|[0-9]{5,}-.*)$"


def guard(cells: pl.Series) -> pl.Series:
    """Put an apostrophe before each text that a spreadsheet would run or change."""
    is_at_risk = cells.str.contains(f"^'*{_INTERPRETED}") & ~cells.str.contains(_SAVED_AS_IT_WAS)
    return ("'" + cells).zip_with(is_at_risk.fill_null(False), cells).alias(cells.name)


def unguard(cells: pl.Series) -> pl.Series:
    """The texts as they were before `guard`."""
    return cells.str.replace(f"^'('*{_INTERPRETED})", "$1")
