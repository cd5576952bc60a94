"""Finding the sentences and words of raw prose, by ICU's rules and dictionaries (UAX #29)."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from syntope_core.corpus.cutting import PARAGRAPH_END
from syntope_core.corpus.sniffing.prose import UNSPACED_SCRIPTS

_WORDS_AT_ONCE = 1 << 16  # held as Python strings at one time, which takes a few MB
# In a script without spaces, wrapping breaks lines anywhere, even within a word.
_LINE_END_IN_UNSPACED_SCRIPT = re.compile(
    f"(?<=[{UNSPACED_SCRIPTS}，、。])[ \t]*\n[ \t]*(?=[{UNSPACED_SCRIPTS}，、。])"
)
# ICU keeps l'homme whole, where these languages' grammars and treebanks see two words.
_LANGUAGES_WITH_ELISION = ("fr", "it", "ca")
_ELISION = re.compile(r"(?<!\S)((?:[cdjlmnst]|\w*qu|\w+ll|un|quest)['’])(?=\w)", re.IGNORECASE)


def segmented(data: bytes, wrapped: bool, language: str | None) -> bytes:
    """Turn raw prose into tokenised text: a sentence on each line, and spaces between tokens.

    If the prose is `wrapped`, the lines of each paragraph are first joined again.
    """
    from icu4py.breakers import SentenceBreaker

    if wrapped:
        # The text has no NUL, so NUL can mark the ends of paragraphs while line ends are removed.
        text = PARAGRAPH_END.sub(lambda end: end[0] + b"\0", data).decode()
        text = _LINE_END_IN_UNSPACED_SCRIPT.sub("", text).replace("\n", " ").replace("\0", "\n")
    else:
        text = data.decode()
    # `ss=standard` loads a language's abbreviations, such as Mr., which then end no sentence.
    locale = f"{language}@ss=standard" if language else "und"
    paragraphs = map(_single_spaced, text.split("\n"))
    sentences = "\n".join(SentenceBreaker("\n".join(paragraphs), locale))
    # No word reaches across a space, so each distinct stretch between spaces is cut up only once.
    lines = _lines_of(sentences)
    stretches_by_line = pc.split_pattern(lines, " ")
    stretches = pc.dictionary_encode(stretches_by_line.values)
    cut_up = _cut_into_words(stretches.dictionary, language).take(stretches.indices)
    return _on_lines(_joined(cut_up, stretches_by_line.offsets, " "))


def _cut_into_words(stretches: pa.LargeStringArray, language: str | None) -> pa.LargeStringArray:
    """Each stretch of text, with spaces between its words."""
    from icu4py.breakers import WordBreaker

    tokenised = _join_with_spaces(WordBreaker(_on_lines(stretches).decode(), language or "und"))
    if language and language[:2] in _LANGUAGES_WITH_ELISION:
        tokenised = _ELISION.sub(r"\1 ", tokenised)
    return _lines_of(tokenised)


def _lines_of(text: str) -> pa.LargeStringArray:
    return pc.split_pattern(pa.array([text], pa.large_string()), "\n").values


def _on_lines(texts: pa.LargeStringArray) -> bytes:
    return _joined(texts, [0, len(texts)], "\n").cast(pa.large_binary())[0].as_py()


def _joined(texts: pa.LargeStringArray, offsets: Any, separator: str) -> pa.LargeStringArray:
    """The texts between each two offsets, joined into one."""
    groups = pa.LargeListArray.from_arrays(offsets, texts)
    return pc.binary_join(groups, pa.scalar(separator, pa.large_string()))


def _single_spaced(paragraph: str) -> str:
    """A paragraph with each run of white space reduced to one space."""
    if len(paragraph) <= _WORDS_AT_ONCE:
        return " ".join(paragraph.split())
    return _join_with_spaces(word[0] for word in re.finditer(r"\S+", paragraph))


def _join_with_spaces(words: Iterable[str]) -> str:
    """Join words in batches. A list of all the words would take twenty times the text's memory."""
    remaining = (word for word in words)  # ICU's iterator would start again at each `islice`
    batches = []
    while batch := list(islice(remaining, _WORDS_AT_ONCE)):
        batches.append(" ".join(batch))
    return " ".join(batches)
