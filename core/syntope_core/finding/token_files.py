"""Reading only what a search needs from one part of the table `tokens`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from syntope_core.arrays import Int64s
from syntope_core.io import parquet
from syntope_core.tagging.amendments.overlay import Amendments

_CODED = ("form", "word", "tag", "class", "document", "lemma", "features")  # read as dictionaries
_FROM_THE_END = {"lemma": -8, "features": -5}  # their places in a row of CoNLL-U
UNKNOWN = "_"  # as in CoNLL-U


@dataclass(frozen=True)
class Coded:
    """A column of text, as the values of each row group in turn, and each token's place in them."""

    values: pa.Array
    codes: pa.Array

    @classmethod
    def of(cls, chunks: Sequence[pa.DictionaryArray]) -> Self:
        """Arrow would merge the chunks' dictionaries, where it is enough to join them."""
        if len(chunks) == 1:
            return cls(chunks[0].dictionary, chunks[0].indices)
        codes, n_values = [chunks[0].indices], len(chunks[0].dictionary)
        for chunk in chunks[1:]:
            codes.append(pc.add(chunk.indices, pa.scalar(n_values, pa.int32())))
            n_values += len(chunk.dictionary)
        return cls(pa.concat_arrays([each.dictionary for each in chunks]), pa.concat_arrays(codes))

    def take(self, rows: Int64s) -> pa.Array:
        return self.values.take(self.codes.take(rows))


class TokenFile:
    """An open part, which reads each column when it is first needed."""

    def __init__(self, file: pq.ParquetFile) -> None:
        self.n_tokens: int = file.metadata.num_rows
        self._file = file
        self._names = file.schema_arrow.names
        self._columns: dict[str, Coded | pa.ChunkedArray] = {}
        self._amended: pl.DataFrame | None = None

    def column(self, name: str) -> Coded | pa.ChunkedArray:
        """A column, or a field of CoNLL-U. One that an earlier release did not write is null."""
        if name not in self._columns:
            if self._amended is not None:
                column = _column_of(self._amended, name)
            elif name in _FROM_THE_END and name not in self._names:  # the input's own
                batches = self._file.iter_batches(columns=["conllu"], use_threads=False)
                column = Coded.of([conllu_field(batch[0], name) for batch in batches])
            elif name in self._names:
                column = self._file.read([name], use_threads=False)[0]
                column = Coded.of(column.chunks) if name in _CODED else column
            else:
                column = pa.chunked_array([pa.nulls(self.n_tokens)])
            self._columns[name] = column
        return self._columns[name]

    def amend(self, amendments: Amendments) -> None:
        """From now on, give the tokens as they now stand, with `is_labelled` and `typed`."""
        tokens = pl.DataFrame(self._file.read(use_threads=False)).cast({pl.Categorical: pl.String})
        self._amended = amendments.applied(tokens)
        self.n_tokens, self._columns = len(self._amended), {}

    def has(self, field: str) -> bool:
        """Whether any token has a value for the field."""
        column = self.column(field)
        return isinstance(column, Coded) and bool(set(column.values.to_pylist()) - {UNKNOWN})

    def sentence_offsets(self) -> Int64s:
        """The first token of each sentence, and then the number of tokens."""
        numbers = np.asarray(self.column("sentence"))
        return np.concatenate(
            [[0], np.flatnonzero(numbers[1:] != numbers[:-1]) + 1, [self.n_tokens]]
        )


def _column_of(tokens: pl.DataFrame, name: str) -> Coded | pa.ChunkedArray:
    if name in _FROM_THE_END and name not in tokens:
        return Coded.of([conllu_field(tokens["conllu"].to_arrow(), name)])
    values = tokens[name].to_arrow() if name in tokens else pa.nulls(len(tokens))
    if name in _CODED:
        return Coded.of([values.cast(pa.string()).dictionary_encode()])
    return pa.chunked_array([values])


@contextmanager
def opened(uri: str) -> Iterator[TokenFile]:
    with parquet.opened(uri, _CODED) as file:
        yield TokenFile(file)


def conllu_field(column: pa.Array, name: str) -> pa.DictionaryArray:
    """A token's own row ends its text, unless the token is the last of a sentence or a file."""
    texts = pl.Series(column)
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
    values = fields.list.get(_FROM_THE_END[name], null_on_oob=True).fill_null(UNKNOWN)
    return values.to_arrow().cast(pa.string()).dictionary_encode()
