"""Reading a piece of a file into tokens, whatever its format. `format_table` lists the readers.

text, tagged                      running text: tokenised, raw, or written as word/TAG
markup, subtitles                 take the running text out of XML, HTML and subtitles
conllu, columns                   one token a line
word_list                         a word with its tags or its class in each row
toolbox, unimorph                 dictionaries
json_lines, delimited, parquet    `records`, whose columns `record_layout` chooses
"""

from collections import Counter
from dataclasses import replace
from pkgutil import resolve_name

import polars as pl

from syntope_core.corpus.segmenting import sentences
from syntope_core.reading import analyses, doubts
from syntope_core.reading.format_table import FORMATS
from syntope_core.reading.pieces import Piece, Shard, naming_oversized_record
from syntope_core.reading.reader import Reader
from syntope_core.reading.report import ReadingReport
from syntope_core.reading.tag_map import TagMap
from syntope_core.reading.tokens import Tokens
from syntope_core.reading.tracing import unused_options


def reader_of(format: str) -> Reader:
    reader: Reader = resolve_name(f"{__name__}.{FORMATS[format].reader}")
    return reader


def read_shard(shard: Shard) -> tuple[list[Tokens], ReadingReport]:
    """The tokens of each piece, and the report on them all, with its doubts."""
    pieces = list(map(read, shard))
    report = ReadingReport(doubts=doubts.check(shard, pieces))
    for piece, tokens in zip(shard, pieces, strict=True):
        if piece.start == 0:
            report.notes[f"file(s) were read as {piece.layout}"] += 1
            report.first_file_of_format.setdefault(piece.layout.format, piece.name)
        report.add(tokens.report)
    return pieces, report


def read(piece: Piece) -> Tokens:
    """Read a piece with the reader of its format. The piece itself is left as it was."""
    layout = piece.layout
    if (tracing := piece.options.tracing) and not layout.has_records:
        piece = replace(piece, content=piece.stored())  # which is read twice
    with naming_oversized_record([piece]):
        tokens = reader_of(layout.format).read(piece, ReadingReport.total([piece.report]))
    if tracing and tokens.trace and not layout.has_records and piece.start == 0:
        tokens.report.losses += Counter(unused_options(tokens.trace, tracing))
    named = {kind: tokens.tags[kind].replace(names) for kind, names in layout.tag_names.items()}
    tokens = analyses.settled(replace(tokens, tags=tokens.tags | named), piece)
    if piece.options.tag_map:
        tag_map = TagMap(piece.options.tag_map)
        kinds = layout.tag_columns.keys() & tokens.tags
        renamed = {kind: tag_map.of_tokens(tokens.tags[kind]) for kind in kinds}
        tokens = replace(tokens, tags=tokens.tags | renamed)
    has_own_ends = layout.raw or layout.format == "conllu" or layout.may_be_list
    if piece.options.sentence_ends != "stops" or has_own_ends:
        return tokens
    lengths = sentences.ended_at_stops(pl.Series(tokens.forms), tokens.lengths)
    return replace(tokens, lengths=lengths)
