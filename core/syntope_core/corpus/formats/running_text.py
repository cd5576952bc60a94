"""Running text: tokenised, raw, or with a tag on every word."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from syntope_core.arrays import offsets_of
from syntope_core.corpus.cutting import PARAGRAPH_END
from syntope_core.corpus.formats.tokens import Tokens
from syntope_core.corpus.pieces import AS_SPACES, Piece
from syntope_core.corpus.sniffing.prose import UNSPACED
from syntope_core.errors import excerpt

_WORDS_AT_ONCE = 1 << 16
_NO_BREAK_SPACES = [space.encode() for space in "\xa0\u2007\u202f"]
_WITHIN_UNSPACED = re.compile(f"(?<=[{UNSPACED}，、。])[ \t]*\n[ \t]*(?=[{UNSPACED}，、。])")
# ICU keeps l'homme whole, where these languages' grammars and treebanks see two words.
_ELIDING = ("fr", "it", "ca")
_ELISION = re.compile(r"(?<!\S)((?:[cdjlmnst]|\w*qu|\w+ll|un|quest)['’])(?=\w)", re.IGNORECASE)


def read(piece: Piece, changes: Counter[str]) -> Tokens:
    return of_text(piece.read(changes), piece, changes)


def of_text(data: bytes, piece: Piece, changes: Counter[str]) -> Tokens:
    """One sentence a line, with any Unicode white space between its words, once segmented."""
    if not data.isascii():
        changes[AS_SPACES] += sum(map(data.count, _NO_BREAK_SPACES))
    if piece.form.raw:
        data = segmented(data, piece.form.wrapped, piece.options.language)
        if piece.form.wrapped and not piece.start:
            changes["file(s) had their paragraphs' broken lines rejoined"] += 1
    lines = pc.utf8_trim_whitespace(lines_of(data))
    lines = lines.filter(pc.not_equal(lines, ""))
    sentences = pc.utf8_split_whitespace(lines)
    return Tokens(sentences.values, np.diff(sentences.offsets.to_numpy()).astype(np.int64), changes)


def lines_of(data: bytes) -> pa.LargeStringArray:
    return pc.split_pattern(pa.array([data], pa.large_string()), "\n").values


def segmented(data: bytes, wrapped: bool, language: str | None) -> bytes:
    """Raw prose as tokenised text, by ICU's rules and dictionaries (Unicode's UAX #29)."""
    from icu4py.breakers import SentenceBreaker, WordBreaker

    if wrapped:  # NUL, which the text no longer has, keeps the ends of paragraphs for a moment
        text = PARAGRAPH_END.sub(lambda end: end[0] + b"\0", data).decode()
        text = _WITHIN_UNSPACED.sub("", text).replace("\n", " ").replace("\0", "\n")
    else:
        text = data.decode()
    # Only a language that is named brings its abbreviations, such as Mr., which end no sentence.
    locale = f"{language}@ss=standard" if language else "und"
    paragraphs = map(_single_spaced, text.split("\n"))
    sentences = "\n".join(SentenceBreaker("\n".join(paragraphs), locale))
    words = _joined(WordBreaker(sentences, language or "und"))
    return (_ELISION.sub(r"\1 ", words) if (language or "")[:2] in _ELIDING else words).encode()


def _single_spaced(paragraph: str) -> str:
    if len(paragraph) <= _WORDS_AT_ONCE:
        return " ".join(paragraph.split())
    return _joined(word[0] for word in re.finditer(r"\S+", paragraph))


def _joined(words: Iterable[str]) -> str:
    """With spaces between them. A list of them all would take twenty times the text's memory."""
    remaining = (word for word in words)  # ICU's iterator would start again at each `islice`
    batches = []
    while batch := list(islice(remaining, _WORDS_AT_ONCE)):
        batches.append(" ".join(batch))
    return " ".join(batches)


def read_tagged(piece: Piece, changes: Counter[str]) -> Tokens:
    """The last separator in a token starts its tag, so 1/2/NUM is the word 1/2."""
    data = piece.read(changes)
    tokens = of_text(data, piece, changes)
    pairs = pl.Series(tokens.forms).str.extract_groups(f"^(.+)[{piece.form.separator}](.+)$")
    words, tags = pairs.struct.unnest().get_columns()
    if words.has_nulls():
        first = words.is_null().arg_true()[0]
        sentence = int(np.searchsorted(offsets_of(tokens.lengths), first, side="right")) - 1
        line = (pl.Series(lines_of(data)).str.strip_chars() != "").arg_true()[sentence]
        form = tokens.forms[first].as_py()
        cause = f"{excerpt(form)} has no tag; for untagged text, add --input-format text"
        piece.reject(line, cause, Counter())
        changes["token(s) had no tag, and were kept whole"] += words.null_count()
    forms = words.fill_null(pl.Series(tokens.forms)).to_arrow()
    return Tokens(
        forms, tokens.lengths, changes, dict.fromkeys(piece.form.tags, tags.fill_null("_"))
    )
