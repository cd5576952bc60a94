"""Reading only what a search needs from one part of the table `tokens`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from syntope_core.arrays import Int64s, offsets_of
from syntope_core.io import parquet

_CODED = ("form", "word", "tag", "class", "document")  # are read as dictionaries
_FROM_THE_END = {"lemma": -8, "features": -5}  # their places in a row of CoNLL-U
UNKNOWN = "_"  # as in CoNLL-U


@dataclass(frozen=True)
class TokenFile:
    """An open part. A column that an earlier release did not write reads as null."""

    file: pq.ParquetFile

    @property
    def group_offsets(self) -> Int64s:
        """The first token of each row group, and then the number of tokens."""
        groups = map(self.file.metadata.row_group, range(self.file.num_row_groups))
        return offsets_of(np.array([group.num_rows for group in groups], np.int64))

    def column(self, name: str, group: int) -> pa.Array:
        """A column or a field of CoNLL-U, for the tokens of a row group."""
        if name in _FROM_THE_END:
            texts = pl.Series(self.column("conllu", group)).cast(pl.String)
            return pc.dictionary_encode(_conllu_field(texts, name).to_arrow().cast(pa.string()))
        if name not in self.file.schema.names:
            return pa.nulls(self.file.metadata.row_group(group).num_rows)
        chunks = self.file.read_row_group(group, [name], use_threads=False)[name]
        return chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()

    def has(self, field: str) -> bool:
        """Whether a token of the first row group has a value for the field."""
        values = self.column(field, 0)
        if field in _FROM_THE_END:
            return values.dictionary.to_pylist() != [UNKNOWN]
        return bool(values.null_count < len(values))

    def take(self, name: str, rows: Int64s) -> pa.Array:
        """A column's values at some rows. Row groups outside their range are not read."""
        offsets = self.group_offsets
        first, last = np.searchsorted(offsets, [rows.min(), rows.max()], "right") - 1
        chunks = [self.column(name, group) for group in range(first, last + 1)]
        rows = rows - offsets[first]
        if not pa.types.is_dictionary(chunks[0].type):
            return pa.concat_arrays(chunks).take(rows)
        # Arrow would merge the groups' dictionaries, where it is enough to join them end to end.
        bases = offsets_of(np.array([len(chunk.dictionary) for chunk in chunks])).astype(np.int32)
        codes = [pc.add(chunk.indices, base) for chunk, base in zip(chunks, bases, strict=False)]
        values = pa.concat_arrays([chunk.dictionary for chunk in chunks])
        return values.take(pa.concat_arrays(codes).take(rows))

    def sentence_offsets(self) -> Int64s:
        """The first token of each sentence, and then the number of tokens."""
        offsets = self.group_offsets
        starts = [
            offset + np.flatnonzero(self.column("position", group).to_numpy() == 1)
            for group, offset in enumerate(offsets[:-1])
        ]
        return np.concatenate([*starts, offsets[-1:]])


@contextmanager
def opened(uri: str) -> Iterator[TokenFile]:
    with parquet.opened(uri, _CODED) as file:
        yield TokenFile(file)


def _conllu_field(texts: pl.Series, name: str) -> pl.Series:
    """A token's own row ends its text, unless the token is the last of a sentence or a file."""
    may_go_on = texts.str.ends_with("\n\n").arg_true()
    rows = (
        texts.gather(may_go_on)
        .to_frame("text")
        .select(
            pl.coalesce(
                pl.col("text").str.extract(r"(?m)^\d+-\d+\t.*", 0),  # a token of --surface
                pl.col("text").str.extract_all(r"(?m)^\d+\t.*").list.last(),
            )
        )
    )
    fields = texts.clone().scatter(may_go_on, rows.to_series()).str.split("\t")
    return fields.list.get(_FROM_THE_END[name], null_on_oob=True).fill_null(UNKNOWN)
