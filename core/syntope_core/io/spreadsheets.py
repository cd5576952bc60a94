"""Words that must come back from a spreadsheet as they went in.

A spreadsheet runs `=x` as a formula, and turns `007` into 7 and `1/2` into a date. An apostrophe in
front keeps such a word as text. A word that already looks guarded gets one more apostrophe, so that
the guard can always be taken off again. Other words, such as Hausa `'yan`, are never touched.
"""

import polars as pl

BYTE_ORDER_MARK = "\ufeff".encode()  # without it, Excel does not read a CSV file as UTF-8

_FORMULA = r"[=+\-@]"
_NUMBER_OR_TRUTH = r"(?i:[$€£(.,]*\d[\d.,:/%e+)-]*(?:[ap]m)?|true|false)$"
_CHANGED = f"(?:{_FORMULA}|{_NUMBER_OR_TRUTH})"


def guard_words(words: pl.Series, for_excel: bool) -> pl.Series:
    """Guard the words that would be run, and `for_excel` also those that would be changed."""
    pattern = f"^'*{_CHANGED}" if for_excel else f"^'+{_CHANGED}|^{_FORMULA}."
    guarded = pl.when(words.str.contains(pattern)).then("'" + words).otherwise(words)
    return pl.select(guarded).to_series().alias(words.name)


def unguard_words(words: pl.Series) -> pl.Series:
    """The words as they were before `guard_words`."""
    return words.str.replace(f"^'('*{_CHANGED})", "$1")


def guard_formulas(words: pl.Series) -> pl.Series:
    """Guard only formulas, as tables of classes always have. So their `'90` is a word as it is."""
    return words.str.replace(f"^('*{_FORMULA}.)", "'$1")


def unguard_formulas(words: pl.Series) -> pl.Series:
    return words.str.replace(f"^'('*{_FORMULA}.)", "$1")
