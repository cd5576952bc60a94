"""Telling whether a text's lines were broken to fit a page, and joining them again."""

import re
from statistics import median

import regex

from syntope_core.corpus.scripts import CLOSER, LETTER, STOP, TYPED_ETHIOPIC_STOP, UNSPACED

# The line ends that end a paragraph. They are the places where `cutting` may cut wrapped text.
_PARAGRAPH_END = re.compile(r"\n(?:[ \t]*\n|(?:(?<=[a-z]{5}\.\n)|(?<=[?!]\n))(?=[A-Z]))")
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


def joined(data: bytes, is_raw: bool) -> tuple[bytes, int]:
    """The text with each paragraph on one line, and the number of broken words that were joined."""
    # The text has no NUL, so NUL can mark the ends of paragraphs while line ends are removed.
    text = _PARAGRAPH_END.sub("\0", data.decode())
    n_words = 0
    if is_raw:
        text, n_words = _BROKEN_WORD.subn("", text)
        text = "".join(part.rstrip(" \t") for part in _WITHIN_UNSPACED.split(text))
    return text.replace("\n", " ").replace("\0", "\n").encode(), n_words
