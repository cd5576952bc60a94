"""Joining the passages of a corpus's shards into documents, and finding two with one id.

A document may span shards, so a shard alone does not know its documents' rows, or how much of its
first document went before. All that went before can be summed up as a single passage. Put in front
of a shard's passages, that settles them.
"""

import hashlib
import posixpath
from dataclasses import dataclass

import numpy as np
import polars as pl

from syntope_core.errors import UnfitIds, excerpt
from syntope_core.io import buckets
from syntope_core.reading.pieces import Piece
from syntope_core.reading.tracing import NO_IDS
from syntope_core.store import input_copies

COLUMNS = ("document", "file", "row", "tokens", "metadata")  # of the table `documents`
_BYTES_FOR_A_BUCKET = 64 << 20  # of a corpus: its ids are compared by one task, at 100 bytes each
_BEGUN = pl.col("begun")
_BEGINS = _BEGUN > 0


@dataclass(frozen=True)
class Passage:
    """A stretch of a corpus, by what it adds to its last file and to its last document."""

    file: str  # the URI of that file, or of its archive
    name: str  # the same, with the member's path
    before_row: str  # in the id of a document that has none of its own
    after_row: str
    begun: int | None  # the documents that it begins in that file; null if only `id` can tell
    id: str | None
    metadata: str | None
    tokens: int
    length: int  # in code points


SCHEMA = pl.Schema(
    dict.fromkeys(["file", "name", "before_row", "after_row"], pl.String)
    | {"begun": pl.Int64, "id": pl.String, "metadata": pl.String}
    | {"tokens": pl.Int64, "length": pl.Int64}
)


def of_piece(passages: pl.DataFrame, piece: Piece) -> pl.DataFrame:
    """A piece's traced passages, each with its `tokens` and `length`, in the columns of SCHEMA.

    What stands before a file's first marked document is a document too, if it has any tokens.
    """
    begun = passages["begun"].clone()
    if piece.start == 0 and len(passages):
        n_unmarked = begun.index_of(1)
        if n_unmarked is None or passages["tokens"][:n_unmarked].sum():
            begun[0] = 1
    before_row, after_row = _default_id(piece)
    passages = passages.with_columns(
        begun,
        file=pl.lit(piece.source.uri),
        name=pl.lit(piece.name),
        before_row=pl.lit(before_row),
        after_row=pl.lit(after_row),
    )
    return passages.select(SCHEMA.names()).cast(SCHEMA)


def _default_id(piece: Piece) -> tuple[str, str]:
    """A hash of the folder tells files of one name apart, and does not give the folder away."""
    tracing = piece.options.tracing
    folder, name = posixpath.split(input_copies.original(piece.source.uri))
    member = piece.name.removeprefix(piece.source.uri)
    if tracing and piece.source.uri == tracing.standard_input:
        return f"standard-input{member}:", ""
    return f"{name}{member}:", f"@{hashlib.sha256(folder.encode()).hexdigest()[:12]}"


def of_shard(pieces: list[pl.DataFrame]) -> pl.DataFrame:
    """The passages of all pieces. Whether the first begins a document may still be unknown."""
    passages = pl.concat([SCHEMA.to_frame(), *pieces])
    return pl.concat([passages[:1], _decided(passages)[1:]])


def _decided(passages: pl.DataFrame) -> pl.DataFrame:
    is_new = pl.col("id").is_not_null() & pl.col("id").ne_missing(pl.col("id").shift())
    return passages.with_columns(_BEGUN.fill_null(is_new.cast(pl.Int64)))


def outline(passages: pl.DataFrame) -> list[Passage]:
    """At most two passages that leave a corpus where those of a shard do."""
    first = [Passage(**row) for row in passages[:1].iter_rows(named=True)]
    return first + _summed_up(passages[1:])


def after(before: list[Passage], outline: list[Passage]) -> list[Passage]:
    """All that went before a shard, and the shard's outline, as one passage, or none."""
    summed = _summed_up(_decided(_as_frame([*before, *outline])))
    return [passage for passage in summed if passage.begun]


def _as_frame(passages: list[Passage]) -> pl.DataFrame:
    return pl.DataFrame(list(map(vars, passages)), SCHEMA)


def _summed_up(passages: pl.DataFrame) -> list[Passage]:
    if passages.is_empty():
        return []
    start = int(np.flatnonzero(passages["begun"].to_numpy()).max(initial=0))
    first = passages.row(start, named=True)
    first |= passages[start:].select(pl.sum("tokens", "length")).row(0, named=True)
    first["begun"] = passages.filter(name=first["name"])["begun"].sum()
    return [Passage(**first)]


def settle(before: list[Passage], passages: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A shard's documents, and for each passage its `document`, its `offset` there, and whether
    it has the document's first token (`is_first`).

    The documents have the COLUMNS and `name`. They begin with the last one that went before, and
    their `tokens` are counted up to the shard's end.
    """

    def earlier_in_document(column: str) -> pl.Expr:
        earlier = pl.col(column).cum_sum() - pl.col(column)
        return earlier - pl.when(_BEGINS).then(earlier).forward_fill()

    joined = _decided(pl.concat([_as_frame(before), passages]))
    joined = joined.with_columns(row=_BEGUN.cum_sum().over("name") - 1)
    default_id = pl.concat_str("before_row", "row", "after_row")
    joined = joined.with_columns(
        document=pl.when(_BEGINS).then(pl.col("id").replace("", None).fill_null(default_id)),
        offset=earlier_in_document("length"),
        earlier=earlier_in_document("tokens"),
    )
    ends = _BEGINS.shift(-1, fill_value=True)
    total = pl.when(ends).then(pl.col("earlier") + pl.col("tokens")).backward_fill()
    documents = joined.with_columns(pl.col("metadata").fill_null("{}"), tokens=total)
    places = joined.select(
        pl.col("document").forward_fill(), "offset", is_first=pl.col("earlier") == 0
    )
    return documents.filter(_BEGINS).select(*COLUMNS, "name"), places[len(before) :]


def count_buckets(corpus_size: int) -> int:
    return corpus_size // _BYTES_FOR_A_BUCKET + 1


def write_ids(documents: pl.DataFrame, n_buckets: int, uri: str) -> None:
    """Write documents in buckets by their ids, so that one task can compare all that are alike."""
    groups = buckets.group(
        documents["document"].hash().to_numpy() % np.uint64(n_buckets), n_buckets
    )
    places = buckets.from_frame(documents.select("document", "name", "row"))
    buckets.write(uri, map(places.take, groups), compress=True)


def refuse_repeated_ids(documents: pl.DataFrame) -> None:
    """Raise an error that names the first two of these documents with one id, if any have."""
    repeats = documents.filter(~pl.col("document").is_first_distinct())
    if len(repeats):
        repeated = repeats["document"][0]
        alike = documents.filter(document=repeated).head(2).select("row", "name")
        places = " and ".join(f"row {row} of {name}" for row, name in alike.iter_rows())
        raise UnfitIds(
            f"two documents have the id {excerpt(repeated, 200)}: {places}, counting from 0. Name "
            f"another column with --id-column, or have ids made with --id-column {NO_IDS}"
        )
