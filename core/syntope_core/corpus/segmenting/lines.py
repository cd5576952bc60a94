"""Telling whether a text's lines were broken to fit a page, and joining them again."""

import re
from statistics import median

import regex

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
_ENDS_SENTENCE = regex.compile(rf"(?r)(?:{STOP}|{CLOSER}|[:…]|{TYPED_ETHIOPIC_STOP})$", regex.V1)
_STOP = regex.compile(f"{STOP}|{TYPED_ETHIOPIC_STOP}", regex.V1)
_WIDEST_PAGE = 160  # characters


def are_wrapped(text: str) -> bool:
    """Whether most lines within paragraphs stop in mid-sentence, and do so near a common margin."""
    inner_lines = re.findall(r"^(.*\S)[ \t]*\n(?=[ \t]*\S)", text, re.MULTILINE)
    broken_lengths = [len(line) for line in inner_lines if not _ENDS_SENTENCE.match(line)]
    if 2 * len(broken_lengths) < len(inner_lines) or not broken_lengths:
        return False
    margin = sorted(map(len, inner_lines))[len(inner_lines) * 19 // 20]  # the 95th percentile
    is_near_margin = margin <= _WIDEST_PAGE and median(broken_lengths) >= 0.75 * margin
    return is_near_margin and bool(_STOP.search(text))


def join_into_paragraphs(data: bytes, is_raw: bool) -> tuple[bytes, int]:
    """The text with each paragraph on one line, and the number of broken words that were joined."""
    # The text has no NUL, so NUL can mark the ends of paragraphs while line ends are removed.
    text = _PARAGRAPH_END.sub(b"\0", data).decode()
    n_words = 0
    if is_raw:
        text, n_words = _BROKEN_WORD.subn("", text)
        text = "".join(part.rstrip(" \t") for part in _WITHIN_UNSPACED.split(text))
    return text.replace("\n", " ").replace("\0", "\n").encode(), n_words
