"""Telling raw prose from tokenised text, and wrapped lines from whole ones."""

import re
from collections.abc import Sequence
from dataclasses import replace
from statistics import median
from typing import Any

from syntope_core.corpus.layout import Form
from syntope_core.corpus.options import Options

UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"  # Thai to Han


def with_text(form: Form, texts: Sequence[Any], options: Options) -> Form:
    """Settle, from a sample, whether the text is raw prose, and whether it is hard-wrapped."""
    sample = "\n\n".join(text for text in texts if isinstance(text, str))
    raw = options.tokenize == "unicode" or (options.tokenize == "auto" and _is_raw(sample))
    if raw and sample:  # tags line up only with words that are given
        return replace(form, raw=True, wrapped=_is_wrapped(sample), tags={})
    return form


def _is_raw(text: str) -> bool:
    """Tokenised text sets its punctuation apart, and puts spaces between words in every script."""
    stuck = len(re.findall(r"(?:\w\w[,;?!،؟।]|[^\W\d]{4}\.)[\"'”’)]*(?!\S)|\w[。，、！？]", text))
    free = len(re.findall(r"(?<!\S)[,.;?!،؟।。，、！？](?!\S)", text))
    runs = [len(run) for run in re.findall(f"[{UNSPACED}]+", text)]
    return stuck > free or (sum(runs) > len(text) / 4 and sum(runs) > 9 * len(runs))


def _is_wrapped(text: str) -> bool:
    """Most lines that another follows stop in mid-sentence, and near one margin."""
    followed = re.findall(r"^(.*\S)[ \t]*\n(?=[ \t]*\S)", text, re.MULTILINE)
    broken = [len(line) for line in followed if not re.search(r"[.?!:。！？…\"”»)]$", line)]
    if 2 * len(broken) < len(followed) or not broken:
        return False
    margin = sorted(map(len, followed))[len(followed) * 19 // 20]
    return (
        margin <= 160 and median(broken) >= 0.75 * margin and bool(re.search(r"[.?!。！？]", text))
    )
