"""Telling raw prose from tokenised text, and wrapped lines from whole ones."""

import re
from collections.abc import Sequence
from dataclasses import replace
from statistics import median
from typing import Any

from syntope_core.corpus.layout import FileLayout
from syntope_core.corpus.options import ReadingOptions

# The scripts that put no spaces between words: Thai, Lao, Myanmar, Khmer, kana and Han.
UNSPACED_SCRIPTS = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"

# A full stop counts as attached only after four letters, since tokenised text keeps "Mr." whole.
# Both patterns start at the mark and look back from there, which makes a search far faster.
_ATTACHED_MARK = re.compile(
    r"[,.;?!،؟।。，、！？]"
    r"(?:(?:(?<=\w\w[,;?!،؟।])|(?<=[^\W\d]{4}\.))[\"'”’)]*(?!\S)|(?<=\w[。，、！？]))"
)
_SEPARATE_MARK = re.compile(r"[,.;?!،؟।。，、！？](?<!\S.)(?!\S)")
# French and Hindi prose set the other marks apart.
_SEPARATE_STOP = re.compile(r"(?<!\S)[,.،。，、](?!\S)")
_UNSPACED_RUN = re.compile(f"[{UNSPACED_SCRIPTS}][{UNSPACED_SCRIPTS}]*")
_SHORT_TEXT = 100  # words; so few may well have no punctuation


def with_prose_settings(
    layout: FileLayout, texts: Sequence[Any], options: ReadingOptions
) -> FileLayout:
    """The layout with `raw` and `wrapped` settled, from the options and some sample texts."""
    sample = "\n\n".join(text for text in texts if isinstance(text, str))
    raw = options.tokenize == "unicode"
    if options.tokenize == "auto":
        raw = _is_raw(sample) or (options.leans_to_raw and _may_be_raw(sample))
    if raw and sample:  # any tags would not line up with the words that the segmenter finds
        return replace(layout, raw=True, wrapped=is_wrapped(sample), tag_columns={})
    return layout


def _is_raw(text: str) -> bool:
    """Whether a text is raw prose, and not yet tokenised.

    It is raw if more punctuation marks stick to words than stand alone, or if much of it is long
    runs of a script without spaces.
    """
    if len(_ATTACHED_MARK.findall(text)) > len(_SEPARATE_MARK.findall(text)):
        return True
    run_lengths = [len(run) for run in _UNSPACED_RUN.findall(text)]
    n_unspaced = sum(run_lengths)
    return n_unspaced > len(text) / 4 and n_unspaced > 9 * len(run_lengths)


def _may_be_raw(text: str) -> bool:
    """Whether a text shows no tokenising, and is short or has some sign of raw prose."""
    if _SEPARATE_STOP.search(text):
        return False
    has_attached_mark = re.search(r"\S[.,;:?!…।॥።۔؟،][\"'”’»)]*(?!\S)", text)
    return bool(has_attached_mark) or len(text.split()) < _SHORT_TEXT


def is_wrapped(text: str) -> bool:
    """Whether a text's lines were broken to fit a page.

    They were if most lines within paragraphs stop in mid-sentence, and do so near a common margin.
    """
    inner_lines = re.findall(r"^(.*\S)[ \t]*\n(?=[ \t]*\S)", text, re.MULTILINE)
    mid_sentence_lengths = [
        len(line) for line in inner_lines if not re.search(r"[.?!:。！？…\"”»)]$", line)
    ]
    if 2 * len(mid_sentence_lengths) < len(inner_lines) or not mid_sentence_lengths:
        return False
    margin = sorted(map(len, inner_lines))[len(inner_lines) * 19 // 20]  # the 95th percentile
    return (
        margin <= 160
        and median(mid_sentence_lengths) >= 0.75 * margin
        and bool(re.search(r"[.?!。！？]", text))
    )
