"""Reading running text: tokenised, raw, or with a tag on every word."""

from collections import Counter

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from syntope_core.arrays import offsets_of
from syntope_core.corpus.formats.tokens import Tokens
from syntope_core.corpus.pieces import READ_AS_SPACES, Piece
from syntope_core.corpus.segmenting import segmented
from syntope_core.errors import excerpt
from syntope_core.io.decoding import occurrences

_NO_BREAK_SPACES = [space.encode() for space in "\xa0\u2007\u202f"]


def read(piece: Piece, changes: Counter[str]) -> Tokens:
    """Read a piece of tokenised text or raw prose."""
    return tokens_of_text(piece.read(changes), piece, changes)


def tokens_of_text(data: bytes, piece: Piece, changes: Counter[str]) -> Tokens:
    """Split text into a sentence for each line and a token between any Unicode white space.

    If the piece's layout says that the text is raw prose, it is segmented first.
    """
    from syntope_core.corpus.formats import splitting  # which loads Numba

    changes[READ_AS_SPACES] += sum(occurrences(data, space) for space in _NO_BREAK_SPACES)
    prose = data if piece.layout.raw else None
    if piece.layout.raw:
        data = segmented(data, piece.layout.wrapped, piece.options.language)
        if piece.layout.wrapped and not piece.start:
            changes["file(s) had their paragraphs' broken lines rejoined"] += 1
    return Tokens(*splitting.split(data), changes, prose=prose)


def lines_of(data: bytes) -> pa.LargeStringArray:
    """Split UTF-8 text at each LF."""
    return pc.split_pattern(pa.array([data], pa.large_string()), "\n").values


def read_tagged(piece: Piece, changes: Counter[str]) -> Tokens:
    """Read word/TAG text. A token's last separator starts its tag, so 1/2/NUM is the word 1/2."""
    data = piece.read(changes)
    tokens = tokens_of_text(data, piece, changes)
    pairs = pl.Series(tokens.forms).str.extract_groups(f"^(.+)[{piece.layout.separator}](.+)$")
    words, tags = pairs.struct.unnest().get_columns()
    if words.has_nulls():
        first_untagged = words.is_null().arg_true()[0]
        sentence = (
            int(np.searchsorted(offsets_of(tokens.lengths), first_untagged, side="right")) - 1
        )
        line = (pl.Series(lines_of(data)).str.strip_chars() != "").arg_true()[sentence]
        form = tokens.forms[first_untagged].as_py()
        cause = f"{excerpt(form)} has no tag; for untagged text, add --input-format text"
        # With --skip-errors the line is kept after all, so it is not counted as skipped.
        piece.reject(line, cause, Counter())
        changes["token(s) had no tag, and were kept whole"] += words.null_count()
    forms = words.fill_null(pl.Series(tokens.forms)).to_arrow()
    return Tokens(
        forms, tokens.lengths, changes, dict.fromkeys(piece.layout.tag_columns, tags.fill_null("_"))
    )
