"""What people type into a search box: plain words, or a pattern with a phone's curly quotes."""

import re

import polars as pl

from syntope_core.corpus.segmenting.scripts import UNSPACED
from syntope_core.corpus.segmenting.stretches import WordRules, with_spaces_between_words

# A lone quote or bracket is a word to look for, and so is Hausa 'yan.
_LOOKS_LIKE_A_PATTERN = r"""(?s)\[\s*\S|"\s*\S|\S\s*"|(?:^|[\s(])'\S*'(?:$|[\s%)|?*+{])"""
_CURLY_QUOTES = "[“”„]"
_APOSTROPHES = "['’ʼ]"
_MOST_PIECES = 6  # that are joined in every way, since each one doubles the ways


def as_pattern(typed: str) -> str:
    """Plain words match in any case and with any apostrophe, and a * stands for any letters."""
    if '"' not in typed and len(re.findall(_CURLY_QUOTES, typed)) > 1:
        typed = re.sub(_CURLY_QUOTES, '"', typed)
    if re.search(_LOOKS_LIKE_A_PATTERN, typed):
        return typed
    return " ".join(map(_in_any_tokens, typed.split()))


def literal(value: str) -> str:
    """A value in quotes that matches only itself."""
    return '"{}"'.format(pl.escape_regex(value).replace(r"\-", "-").replace('"', r"\""))


def _in_any_tokens(word: str) -> str:
    """A word as one token, or as the several that a text may have for it: l'eau, or l' and eau."""
    has_wildcards = bool(word.strip("*"))

    def token(pieces: list[str]) -> str:
        value = re.sub(_APOSTROPHES, _APOSTROPHES, literal("".join(pieces)))
        if has_wildcards:
            value = value.replace(r"\*", ".*")
        # `word` is in lower case by its language's rules, but may have lost its digits.
        return f"[form={value}%c | word={value}%c]"

    def every_way(pieces: list[str]) -> str:
        cut = (f"{token(pieces[:n])} {every_way(pieces[n:])}" for n in range(1, len(pieces)))
        return f"({' | '.join([token(pieces), *cut])})" if pieces[1:] else token(pieces)

    pieces = _pieces(word)
    if len(pieces) <= _MOST_PIECES:
        return every_way(pieces)
    return f"({token(pieces)} | {' '.join(token([piece]) for piece in pieces)})"


def _pieces(word: str) -> list[str]:
    """A word, cut wherever a tokeniser might: at marks, before n't, and within Chinese or Thai."""
    text = pl.Series([word]).str.replace(f"(?i)(n{_APOSTROPHES}t)$", " $1")
    if "*" not in word and text.str.contains(UNSPACED).item():
        text = with_spaces_between_words(text, WordRules())
    return text.str.extract_all(r"[\w*]+|\S").item().to_list()
