"""Tokens from a piece of a corpus, in whatever format it is."""

from syntope_core.corpus.formats import records, rows, text
from syntope_core.corpus.formats.tokens import Tokens
from syntope_core.corpus.pieces import Piece, memory_named

_READERS = {
    "text": text.read,
    "tagged": text.read_tagged,
    "conllu": rows.read_conllu,
    "columns": rows.read_columns,
    "jsonl": records.read_json_lines,
    "csv": records.read,
    "parquet": records.read,
}


def read(piece: Piece) -> Tokens:
    with memory_named([piece]):
        return _READERS[piece.form.format](piece, piece.changes.copy())
