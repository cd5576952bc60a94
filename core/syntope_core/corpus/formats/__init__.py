"""Tokens from a piece of a corpus, in whatever format it is."""

from syntope_core.corpus.formats import records, running_text, token_lines
from syntope_core.corpus.formats.tokens import Tokens
from syntope_core.corpus.pieces import Piece, memory_named

_READERS = {
    "text": running_text.read,
    "tagged": running_text.read_tagged,
    "conllu": token_lines.read_conllu,
    "columns": token_lines.read_columns,
    "jsonl": records.read_json_lines,
    "csv": records.read,
    "parquet": records.read,
}


def read(piece: Piece) -> Tokens:
    with memory_named([piece]):
        return _READERS[piece.form.format](piece, piece.changes.copy())
