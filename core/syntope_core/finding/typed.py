"""What people type into a search box: plain words, or a pattern with a phone's curly quotes."""

import re

import polars as pl

# A lone quote or bracket is a word to look for, and so is Hausa 'yan.
_LOOKS_LIKE_A_PATTERN = r"""(?s)\[\s*\S|"\s*\S|\S\s*"|(?:^|[\s(])'\S*'(?:$|[\s%)|?*+{])"""
_CURLY_QUOTES = "[“”„]"
_APOSTROPHES = "['’ʼ]"


def as_pattern(typed: str) -> str:
    """Plain words match in any case and with any apostrophe, and a * stands for any letters."""
    if '"' not in typed and len(re.findall(_CURLY_QUOTES, typed)) > 1:
        typed = re.sub(_CURLY_QUOTES, '"', typed)
    if re.search(_LOOKS_LIKE_A_PATTERN, typed):
        return typed
    return " ".join(map(_token, typed.split()))


def literal(value: str) -> str:
    """A value in quotes that matches only itself."""
    return '"{}"'.format(pl.escape_regex(value).replace(r"\-", "-").replace('"', r"\""))


def _token(word: str) -> str:
    value = re.sub(_APOSTROPHES, _APOSTROPHES, literal(word))
    if word.strip("*"):
        value = value.replace(r"\*", ".*")
    # `word` is in lower case by its language's rules, but may have lost its digits.
    return f"[form={value}%c | word={value}%c]"
