"""One interface to the tables that users give, be they Parquet or delimited text such as CSV."""

import io
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import polars as pl

from syntope_core.errors import InputError, excerpt
from syntope_core.io import parquet, streams
from syntope_core.io.sources import Source
from syntope_core.reading import decoding
from syntope_core.reading.tables.column_names import find_column, missing_column_error
from syntope_core.reading.tables.dialect import Dialect

_ROWS_AT_ONCE = 4096  # in a frame; few enough for rows that each hold a long vector


class Table(ABC):
    """A user's table with named columns, which is read a frame at a time. See `open_table`."""

    uri: str
    columns: list[str]

    @abstractmethod
    def frames(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        """Read some columns, a few thousand rows at a time. An empty field is null."""

    @abstractmethod
    def place(self, row: int) -> str:
        """The file's name and the line or row where a user finds a row. `row` counts from 0."""

    def filled(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        """Like `frames`, but an empty field is an error, and so is a table without rows."""
        row = 0
        for frame in self.frames(columns):
            for column in frame:
                if column.has_nulls():
                    place = self.place(row + column.is_null().arg_true()[0])
                    raise InputError(f"{place}: the column {column.name} is empty")
            yield frame
            row += len(frame)
        if not row:
            raise InputError(f"{self.uri} has no rows")

    def find(self, name: str) -> str | None:
        """The column with this name, whatever its case and padding, or None."""
        return find_column(name, self.columns)

    def column(self, name: str) -> str:
        """Like `find`, but a missing column is an error."""
        found = self.find(name)
        if not found:
            raise missing_column_error(name, self.columns, self.uri)
        return found


def open_table(source: Source, encoding: str = "utf-8") -> Table:
    """Open a file as Parquet if its first bytes say so, and otherwise as delimited text."""
    if parquet.is_parquet(source.uri, source.read(0, 16)):
        return _ParquetTable(source)
    return _DelimitedTable(source, encoding)


class _ParquetTable(Table):
    """A Parquet file as a `Table`."""

    def __init__(self, source: Source) -> None:
        self.uri = source.uri
        self._source = source
        with parquet.opened(source) as file:
            names = file.schema_arrow.names
        # pandas saves a frame's index as a column with such a name.
        self.columns = [name for name in names if not name.startswith("__index_level_")]

    def frames(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        with parquet.opened(self._source) as file:
            batches = file.iter_batches(_ROWS_AT_ONCE, columns=columns, use_threads=False)
            yield from map(pl.DataFrame, batches)

    def place(self, row: int) -> str:
        return f"{self.uri}, row {row + 1}"


class _DelimitedTable(Table):
    """A CSV or TSV file as a `Table`. Its text is held in memory, and every field is a string."""

    def __init__(self, source: Source, encoding: str) -> None:
        self.uri = source.uri
        content = streams.content(source)
        text = decoding.text_of(content, source.uri, encoding, decoding.name_the_encoding())
        self._dialect = Dialect.sniff(text, source.uri)
        self._text = self._dialect.with_stray_quotes_escaped(text.encode()).decode()
        self.columns = [name for name in self._dialect.header if name]
        if len(set(self.columns)) < len(self.columns):
            repeated = Counter(self.columns).most_common(1)[0][0]
            raise InputError(f"{source.uri} has two columns named {excerpt(repeated)}")

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        def reject(line: int, cause: str, n_lines: int) -> None:
            raise InputError(f"{self.uri}, line {line}: {cause}")

        return self._dialect.rows(io.StringIO(self._text), reject)

    def frames(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        rows = self._rows()
        places = {name: self._dialect.header.index(name) for name in columns}
        while batch := [fields for _, fields in islice(rows, _ROWS_AT_ONCE)]:
            values = {name: [fields[at] or None for fields in batch] for name, at in places.items()}
            yield pl.DataFrame(values, dict.fromkeys(columns, pl.String))

    def place(self, row: int) -> str:
        return f"{self.uri}, line {next(islice(self._rows(), row, None))[0]}"
