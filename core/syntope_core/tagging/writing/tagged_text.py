"""A tagged corpus as one stream of rows for other programs: each token, with its document's data.

The rows have the columns of the table `tokens`, and then `metadata`. A document with no tokens is
a row with no `form`.
"""

from collections.abc import Iterable, Iterator

import polars as pl
import pyarrow as pa

from syntope_core.store.parts import in_schema

# Some rows of `tokens`, and the rows of `documents` that begin among them, or go on there.
Stretch = tuple[pl.DataFrame, pl.DataFrame]

_NO_DOCUMENTS = pl.DataFrame(schema={"document": pl.String, "metadata": pl.String})
_ROWS_AT_ONCE = 16_384
_METADATA_AT_ONCE = 1 << 24  # bytes. A document's are repeated for each token, and may be long


def stretches(tokens: Iterable[pa.Table], documents: Iterator[pa.Table]) -> Iterator[Stretch]:
    """Read a run's two tables side by side. They are in one order, and may be cut anywhere."""
    ahead = pl.DataFrame(next(documents))
    begun = None
    for batch in map(pl.DataFrame, tokens):
        n_beginning = 0
        if len(batch) and (last := batch["document"][-1]) != begun:
            while (place := ahead["document"].index_of(last)) is None:
                ahead = pl.concat([ahead, pl.DataFrame(next(documents))])
            begun, n_beginning = last, place + 1
        yield batch, ahead[:n_beginning]
        ahead = ahead[n_beginning:]
    yield batch[:0], ahead
    yield from ((batch[:0], pl.DataFrame(rest)) for rest in documents)


def rows_of(text: Iterable[Stretch], schema: pa.Schema) -> Iterator[pa.Table]:
    """The rows, after one empty batch. `schema` is that of the tokens."""
    schema = schema.append(pa.field("metadata", pa.string()))
    yield schema.empty_table()
    begun = _NO_DOCUMENTS
    for tokens, documents in text:
        going_on = begun.join(tokens.head(1), on="document", how="semi")
        beginning = documents.select(begun.columns).filter(
            ~pl.col("document").is_in(begun["document"].implode())
        )
        begun = pl.concat([begun, beginning]).tail(1)

        rows = pl.concat([going_on, beginning]).join(
            tokens, on="document", how="left", maintain_order="left_right"
        )
        n_bytes = rows["metadata"].str.len_bytes().cast(pl.Int64).sum()
        size = max(len(rows) // (1 + int(n_bytes) // _METADATA_AT_ONCE), 1)
        for some in rows.iter_slices(min(size, _ROWS_AT_ONCE)):
            yield in_schema(some.to_arrow(), schema)


def only_tokens(rows: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """The rows without those of empty documents. Any other table passes as it is."""
    for batch in rows:
        has_empty = {"form", "metadata"} <= {*batch.column_names} and batch["form"].null_count
        yield batch.filter(batch["form"].is_valid()) if has_empty else batch
