"""Telling whether a text's lines were broken to fit a page, and joining them again."""

import numpy as np
import polars as pl
import regex

from syntope_core.arrays import Bools
from syntope_core.corpus.segmenting.scripts import (
    CLOSER,
    LETTER,
    STOP,
    TYPED_ETHIOPIC_STOP,
    UNSPACED,
)

# Wrapped text is cut into pieces as bytes, at a blank line or at a line end that surely ends a
# sentence. Such a line ends in a sure stop, or in a full stop on a word too long for an
# abbreviation, and the next starts with a capital, or with a letter of a script that has none.
_SMALL_LETTER = rb"(?:[a-z]|[\xc3-\xe1\xe3-\xed][\x80-\xbf]{1,2})"  # or any beyond ASCII
SURE_END = rb"(?:%b{5}\.|[^.] \.|%b)" % (
    _SMALL_LETTER,
    "|".join("。！？।።۔؟։།។။").encode() + b"|[?!]",
)
_GREEK_OR_CYRILLIC_CAPITAL = rb"\xce[\x91-\xa9]|\xd0[\x80-\xaf]"
_CASELESS = rb"[\xd7-\xdf\xe0\xe1\xe4-\xed]|\xe3[\x81-\x83]"
SURE_START = rb"(?=[A-Z]|%b|%b)" % (_GREEK_OR_CYRILLIC_CAPITAL, _CASELESS)
_PARAGRAPH_END = regex.compile(rb"\n(?:[ \t]*\n|%b(?<=%b\n))" % (SURE_START, SURE_END))
# A word that has another hyphen, as mother-in-law does, or goes on with a capital, is a compound.
_BROKEN_WORD = regex.compile(
    rf"[-‐](?=[ \t]*\n)(?<=(?<![-‐]|{LETTER}){LETTER}{{2,}}.)[ \t]*\n[ \t]*"
    rf"(?=[\p{{Ll}}\p{{Lo}}]{LETTER}*+(?![-‐]\w))"
    r"|\xad[ \t]*\n[ \t]*",
    regex.V1,
)
# In a script without spaces, wrapping breaks lines anywhere, even within a word.
_WITHIN_UNSPACED = regex.compile(
    rf"\n(?<=[{UNSPACED}，、。][ \t]*\n)[ \t]*(?=[{UNSPACED}，、。])", regex.V1
)
_STOP = f"{STOP}|{TYPED_ETHIOPIC_STOP}"
_SENTENCE_END = f"(?:{_STOP}|{CLOSER}|[:…])"
_BROKEN_LINE = rf"[\S--{STOP}--{CLOSER}][^\S\n]*\n[^\S\n]*\S"  # which wrapped text must have
_WIDEST_PAGE = 160  # characters


def are_wrapped(texts: pl.Series) -> Bools:
    """For each text, whether most lines within paragraphs stop in mid-sentence, near one margin."""
    found = np.zeros(len(texts), bool)
    rows = (texts.str.contains(_BROKEN_LINE) & texts.str.contains(_STOP)).arg_true()
    if rows.is_empty():
        return found
    line, length = pl.col("line"), pl.col("line").str.len_chars()
    is_inner = (line != "") & (line.shift(-1) != "") & (pl.col("row") == pl.col("row").shift(-1))
    broken = length.filter(~line.str.contains(f"{_SENTENCE_END}$"))
    margin = length.sort().get(pl.len() * 19 // 20)  # the 95th percentile
    margin = pl.max_horizontal(margin, pl.median("next_length"))  # a title is short of its body
    is_near_margin = (margin <= _WIDEST_PAGE) & (broken.median() >= 0.75 * margin)
    wrapped = (
        pl.LazyFrame({"row": rows, "line": texts.gather(rows).str.split("\n")})
        .explode("line")
        .with_columns(line.str.strip_chars_end())
        .with_columns(next_length=length.shift(-1))
        .filter(is_inner)
        .group_by("row")
        .agg(is_wrapped=(2 * broken.len() >= pl.len()) & is_near_margin)
        .filter("is_wrapped")
        .collect()
    )
    found[wrapped["row"].to_numpy()] = True
    return found


def join_into_paragraphs(data: bytes, is_raw: bool) -> tuple[bytes, int]:
    """The text with each paragraph on one line, and the number of broken words that were joined."""
    # The text has no NUL, so NUL can mark the ends of paragraphs while line ends are removed.
    text = _PARAGRAPH_END.sub(b"\0", data).decode()
    n_words = 0
    if is_raw:
        text, n_words = _BROKEN_WORD.subn("", text)
        text = "".join(part.rstrip(" \t") for part in _WITHIN_UNSPACED.split(text))
    return text.replace("\n", " ").replace("\0", "\n").encode(), n_words
