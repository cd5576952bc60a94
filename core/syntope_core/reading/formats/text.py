"""Reading running text: tokenised or raw, and WikiExtractor's articles."""

import re
from dataclasses import replace
from functools import partial
from xml.sax.saxutils import unescape

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from syntope_core.arrays import Int64s
from syntope_core.corpus.segmenting import lines, scripts
from syntope_core.corpus.segmenting.stretches import WordRules
from syntope_core.reading import tracing
from syntope_core.reading.decoding import occurrences
from syntope_core.reading.layout import FileLayout, Sample
from syntope_core.reading.pieces import READ_AS_SPACES, Piece
from syntope_core.reading.prose import with_prose_settings
from syntope_core.reading.reader import Reader
from syntope_core.reading.report import ReadingReport
from syntope_core.reading.tokens import Tokens
from syntope_core.reading.tracing import Trace

_NO_BREAK_SPACES = [space.encode() for space in "\xa0\u2007\u202f"]
_ONLY_INVISIBLE = f"^[\u200c{scripts.INVISIBLE}]+$"
MARKUP_LEFT_OUT = "line(s) of markup were left out"
_FIRST_DOC_LINE = re.compile(r'<doc id="[^"]*" (?:\w+="[^"]*" )*url="[^"]*" title=".*">\n')
_DOC_LINE = r"^(?:<doc(?: .*)?>|</doc>)$"
_QUOTES = {"&quot;": '"', "&apos;": "'"}
_REJOINED = (
    "file(s) had their paragraphs' broken lines rejoined; if each line is a sentence or a heading, "
    "add --sentence-ends lines"
)


def layout_within_markup(sample: Sample, format: str) -> FileLayout:
    """The layout of the text that has been taken out of markup or subtitles."""
    options = replace(sample.options, leans_to_raw=True)
    text = unescape(re.sub(f"{_DOC_LINE}\n?", "", sample.text, flags=re.MULTILINE), _QUOTES)
    layout = with_prose_settings(FileLayout(format), [text], options)
    if options.sentence_ends != "auto":
        return layout
    # A sentence often runs through several subtitles, and a paragraph of markup is on one line.
    return replace(layout, wrapped=layout.raw and format == "subtitles")


def _layout(sample: Sample) -> FileLayout:
    if sample.options.format == "auto" and re.match(r"<doc( .*)?>\n", sample.text):
        return layout_within_markup(sample, "wikiextractor")
    return with_prose_settings(FileLayout("text"), [sample.text], sample.options)


def read(piece: Piece, report: ReadingReport) -> Tokens:
    """Read a piece of tokenised text or raw prose."""
    if piece.options.text_column and not piece.start:
        report.notes["file(s) have no columns, so --text-column is not used on them"] += 1
    tokens = tokens_of_text(piece.read(report), piece, report)
    trace = tracing.of_text(piece.as_given()) if piece.options.tracing else None
    return replace(tokens, trace=trace)


def read_documents(piece: Piece, report: ReadingReport) -> Tokens:
    """Read text with entities between <doc> lines. It is not XML: a < may stand for itself."""
    data, trace = without_markup(piece, _DOC_LINE, report)
    if trace:
        texts = pl.col("text").str.replace_many(tracing.CHARACTER_OF_ENTITY)
        trace = Trace(trace.passages.with_columns(texts))
    tokens = tokens_of_text(unescape(data.decode(), _QUOTES).encode(), piece, report)
    return replace(tokens, trace=trace)


def without_markup(piece: Piece, markup: str, report: ReadingReport) -> tuple[bytes, Trace | None]:
    """The piece's text without the lines that match `markup`, and its trace if that is wanted."""
    data, n_lines = re.subn(markup.encode(), b"", piece.read(report), flags=re.MULTILINE)
    report.notes[MARKUP_LEFT_OUT] += n_lines
    options = piece.options.tracing
    return data, tracing.of_marked_text(piece.as_given(), markup, options) if options else None


def tokens_of_text(data: bytes, piece: Piece, report: ReadingReport) -> Tokens:
    """Cut text into sentences and tokens, as the piece's layout says."""
    from syntope_core.corpus.segmenting import prose, splitting  # which load Numba

    layout, options = piece.layout, piece.options
    report.notes[READ_AS_SPACES] += sum(occurrences(data, space) for space in _NO_BREAK_SPACES)
    if layout.wrapped:
        data, n_words = lines.join_into_paragraphs(data, layout.raw)
        report.notes["word(s) that were broken at a line's end were rejoined"] += n_words
        if options.sentence_ends == "auto" and layout.format != "subtitles" and not piece.start:
            report.notes[_REJOINED] += 1
    if layout.raw:
        has_stops = options.sentence_ends != "lines-only"
        rules = WordRules(options.language, options.apostrophes, layout.has_capitals, has_stops)
        found = prose.segment(data, rules)
        return Tokens(found.tokens, found.lengths, report, space_after=found.space_after)
    return Tokens(*_without_invisible_tokens(*splitting.split(data)), report)


def _without_invisible_tokens(
    tokens: pa.DictionaryArray, lengths: Int64s
) -> tuple[pa.DictionaryArray, Int64s]:
    is_word = ~pl.Series(tokens.dictionary).str.contains(_ONLY_INVISIBLE).to_numpy()
    if is_word.all():
        return tokens, lengths
    form_of_token = tokens.indices.to_numpy()
    dropped = np.flatnonzero(~is_word[form_of_token])
    sentences = np.searchsorted(lengths.cumsum(), dropped, side="right")
    lengths = lengths - np.bincount(sentences, minlength=len(lengths))
    renumbered = (is_word.cumsum(dtype=np.int32) - 1).take(np.delete(form_of_token, dropped))
    kept = pa.DictionaryArray.from_arrays(renumbered, tokens.dictionary.filter(is_word), safe=False)
    return kept, lengths[lengths > 0]


def lines_of(data: bytes) -> pa.LargeStringArray:
    """Split UTF-8 text at each LF."""
    return pc.split_pattern(pa.array([data], pa.large_string()), "\n").values


TEXT = Reader(lambda sample: True, _layout, read)
WIKIEXTRACTOR = Reader(
    lambda sample: bool(_FIRST_DOC_LINE.match(sample.text)),
    partial(layout_within_markup, format="wikiextractor"),
    read_documents,
)
