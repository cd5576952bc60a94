"""One interface to the tables that users give, be they Parquet or delimited text such as CSV."""

import io
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import polars as pl

from syntope_core.arrays import Floats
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
    def is_numeric(self, column: str) -> bool:
        """Whether a column holds numbers."""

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

    def numbers(self, frame: pl.DataFrame, first_row: int) -> Floats:
        """A frame as a [rows, columns] array. `first_row` is its place in the table, for errors."""
        parsed = pl.DataFrame([_as_numbers(column) for column in frame])
        for given, column in zip(frame, parsed, strict=True):
            if column.has_nulls():
                row = column.is_null().arg_true()[0]
                raise InputError(
                    f"{self.place(first_row + row)}: {excerpt(given[row])} in the column "
                    f"{given.name} is not a number"
                )
        return parsed.to_numpy()


def _as_numbers(column: pl.Series) -> pl.Series:
    """A column as floats, with null for each value that is not a number."""
    if column.dtype == pl.String:  # accept a decimal comma, and a typeset minus sign
        column = column.str.replace(",", ".", literal=True).str.replace("−", "-")
    return column.cast(pl.Float64, strict=False)


def open_table(source: Source, encoding: str = "utf-8") -> Table:
    """Open a file as Parquet if its first bytes say so, and otherwise as delimited text."""
    if source.read(0, 4) == b"PAR1":
        return ParquetTable.open(source)
    return _DelimitedTable.open(source, encoding)


class ParquetTable(Table):
    """A Parquet file as a `Table`."""

    def __init__(self, source: Source, schema: pl.Schema) -> None:
        self.uri = source.uri
        self._source = source
        self._schema = schema
        # pandas saves a frame's index as a column with such a name.
        self.columns = [name for name in schema if not name.startswith("__index_level_")]

    @classmethod
    def open(cls, source: Source) -> "ParquetTable":
        with parquet.opened(source) as file:
            return cls(source, pl.DataFrame(file.schema_arrow.empty_table()).schema)

    def frames(self, columns: list[str], rows: int = _ROWS_AT_ONCE) -> Iterator[pl.DataFrame]:
        with parquet.opened(self._source) as file:
            batches = file.iter_batches(rows, columns=columns, use_threads=False)
            yield from map(pl.DataFrame, batches)

    def is_numeric(self, column: str) -> bool:
        return self._schema[column].is_numeric()

    def place(self, row: int) -> str:
        return f"{self.uri}, row {row + 1}"


class _DelimitedTable(Table):
    """A CSV or TSV file as a `Table`. Its text is held in memory, and every field is a string."""

    def __init__(self, uri: str, text: str, dialect: Dialect) -> None:
        self.uri = uri
        self._text = dialect.with_stray_quotes_escaped(text.encode()).decode()
        self._dialect = dialect
        self.columns = [name for name in dialect.header if name]
        self._head = pl.DataFrame()  # the first frame, from which `is_numeric` judges

    @classmethod
    def open(cls, source: Source, encoding: str) -> "_DelimitedTable":
        """Read the file, and check its header and its first rows."""
        content = streams.content(source)
        text = decoding.text_of(content, source.uri, encoding, decoding.NAME_THE_ENCODING)
        table = cls(source.uri, text, Dialect.sniff(text, source.uri))
        if len(set(table.columns)) < len(table.columns):
            repeated = Counter(table.columns).most_common(1)[0][0]
            raise InputError(f"{source.uri} has two columns named {excerpt(repeated)}")
        table._head = next(table.frames(table.columns), pl.DataFrame())
        return table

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

    def is_numeric(self, column: str) -> bool:
        """Whether most of the column's first values are numbers.

        A stray word among numbers is then reported as an error, and does not turn the column into a
        factor.
        """
        values = self._head.get_column(column, default=pl.Series(dtype=pl.String)).drop_nulls()
        return 2 * _as_numbers(values).count() > len(values)

    def place(self, row: int) -> str:
        return f"{self.uri}, line {next(islice(self._rows(), row, None))[0]}"
