"""Telling raw prose from tokenised text."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from syntope_core.corpus.segmenting import lines
from syntope_core.corpus.segmenting.scripts import (
    CLOSER,
    LETTER,
    PAUSE,
    SCRIPT_OF_TYPED_STOP,
    UNSPACED,
)
from syntope_core.reading.layout import FileLayout
from syntope_core.reading.options import ReadingOptions

_TYPED_STOP = "(?:{})".format(
    "|".join(script + pl.escape_regex(typed) for typed, script in SCRIPT_OF_TYPED_STOP.items())
)
_PATTERNS = {
    # In a script with capitals, a full stop counts only after four letters, since tokenised text
    # keeps "Mr." whole. Marks beyond ASCII are in no abbreviation or address, and some scripts put
    # no space after them.
    "attached": (
        rf"(?:\w\w[,;?!]|(?:{LETTER}{{4}}|\p{{Lo}}{LETTER})\.){CLOSER}*(?:\s|$)"
        rf"|\w[{PAUSE}--[[:ascii:]]]|{UNSPACED}\u200b{UNSPACED}|{_TYPED_STOP}\s"
    ),
    "apart": rf"(?:^|\s){PAUSE}(?:\s|$)",
    "unspaced": rf"[{UNSPACED}\p{{Script=Tibetan}}]",
    "unspaced runs": rf"[{UNSPACED}\p{{Script=Tibetan}}]+",
    # French and Hindi prose set the other marks apart.
    "stop apart": r"(?:^|\s)[,.،。，、](?:\s|$)",
    "any attached": rf"\S[{PAUSE}:…]{CLOSER}*(?:\s|$)",
    # A stop that is no abbreviation's, since it ends a line, or follows small letters only.
    "sentence ends": rf"\w[.?!]{CLOSER}*(?:\n|$)|\s\p{{Ll}}+\.\s+\p{{Lu}}",
    "abbreviations": rf"{UNSPACED}\.",
    "words": r"\S+",
}
_SHORT_TEXT = 100  # words; so few may well have no punctuation


def with_prose_settings(
    layout: FileLayout, texts: Sequence[Any], options: ReadingOptions
) -> FileLayout:
    """The layout with `raw` and `wrapped` settled, from the options and some sample texts."""
    sample = "\n\n".join(text for text in texts if isinstance(text, str))
    sample = sample.encode(errors="replace").decode()  # JSON may have half a character
    if options.tokenize == "auto":
        raw = _is_raw(sample, options.leans_to_raw)
    else:
        raw = options.tokenize == "unicode"
    if options.sentence_ends == "auto":
        wrapped = raw and bool(lines.are_wrapped(pl.Series([sample]))[0])
    else:
        wrapped = options.sentence_ends == "stops"
    if raw and sample:  # any tags would not line up with the words that the segmenter finds
        has_capitals = not (options.sentence_ends == "stops" and sample.islower())
        return replace(layout, raw=True, wrapped=wrapped, has_capitals=has_capitals, tag_columns={})
    return replace(layout, wrapped=wrapped)


def _is_raw(text: str, leans_to_raw: bool) -> bool:
    """Whether a text is raw prose, and not yet tokenised.

    It is raw if more punctuation marks stick to words than stand alone, if none stands alone
    and most lines end in a stop, or if much of it is long runs of a script without spaces. With
    `leans_to_raw`, so is a text that shows no tokenising, and is short or has any attached mark.
    """
    # With its spaces doubled, two matches in a row do not need the same one.
    doubled = text.replace(" ", "  ").replace("\n", "\n\n")
    sample = pl.Series([doubled])

    def count(sign: str) -> int:
        return sample.str.count_matches(_PATTERNS[sign]).item()

    n_attached = count("attached")
    n_apart = count("apart")
    n_lines = len(text.split("\n")) - text.count("\n\n") - text.endswith("\n")
    if n_attached > n_apart or (not n_apart and 2 * count("sentence ends") > n_lines):
        return True
    n_unspaced = 0 if text.isascii() else count("unspaced")
    n_runs = n_unspaced and count("unspaced runs") - count("abbreviations")
    if n_unspaced > len(text) / 4 and n_unspaced > 9 * n_runs:
        return True
    if not leans_to_raw or count("stop apart"):
        return False
    return bool(count("any attached")) or count("words") < _SHORT_TEXT
