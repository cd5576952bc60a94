"""Reading a piece of a corpus into tokens, whatever its format.

running_text    sentences on lines, raw prose, and word/TAG text
columns     one token a line: CoNLL-U, and plain columns
records         a text or a list of tokens in each record: JSON Lines, CSV and Parquet
"""

from dataclasses import replace

import polars as pl

from syntope_core.corpus.segmenting import sentences
from syntope_core.reading import doubts
from syntope_core.reading.formats import columns, records
from syntope_core.reading.formats import text as running_text
from syntope_core.reading.pieces import Piece, Shard, naming_oversized_record
from syntope_core.reading.report import ReadingReport
from syntope_core.reading.tokens import Tokens

_READER_BY_FORMAT = {
    **dict.fromkeys(["text", "xml", "html", "subtitles"], running_text.read),
    "wikiextractor": running_text.read_wikiextractor,
    "tagged": running_text.read_tagged,
    "conllu": columns.read_conllu,
    "columns": columns.read_columns,
    "jsonl": records.read_json_lines,
    "csv": records.read_delimited,
    "parquet": records.read_parquet,
}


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
    with naming_oversized_record([piece]):
        tokens = _READER_BY_FORMAT[piece.layout.format](piece, ReadingReport.total([piece.report]))
    has_own_ends = piece.layout.raw or piece.layout.format == "conllu"
    if piece.options.sentence_ends != "stops" or has_own_ends:
        return tokens
    return replace(
        tokens, lengths=sentences.ended_at_stops(pl.Series(tokens.forms), tokens.lengths)
    )
