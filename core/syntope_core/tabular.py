"""Tables as programs and spreadsheets save them: Parquet, and delimited text of any dialect."""

import csv
import io
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import polars as pl
import pyarrow as pa

from syntope_core import decoding, parquet
from syntope_core.arrays import Floats
from syntope_core.corpus.sources import Source
from syntope_core.errors import InputError, excerpt, suggestion

_DELIMITERS, _SAMPLE, _ROWS_AT_ONCE = "\t;,|", 200, 4096
csv.field_size_limit(2**31 - 1)


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    header: tuple[str, ...]  # trimmed; a column without a name is ""
    lines: int  # up to and including the header: a title may stand above it

    @classmethod
    def sniff(cls, text: str, origin: str) -> "Dialect":
        """The delimiter that gives most rows one width. The header is the first full row."""

        def sample(delimiter: str) -> list[tuple[int, list[str]]]:
            return list(islice(records(text, delimiter, strict=False), _SAMPLE))

        def regularity(delimiter: str) -> int:
            widths = Counter(len(fields) for _, fields in sample(delimiter) if len(fields) > 1)
            return max(widths.values(), default=0)

        if hint := re.match(r"sep=(.)\n", text):  # as Excel writes it
            delimiter = hint[1]
        else:
            delimiter = max(_DELIMITERS, key=regularity)
        rows = sample(delimiter)[bool(hint) :]
        if not rows:
            raise InputError(f"{origin}: the file is empty")
        if 2 * regularity(delimiter) <= len(rows):  # one column, whose text may hold commas
            return cls("\t", (sample("\t")[0][1][0].strip(),), sample("\t")[0][0])
        filled = [sum(bool(field.strip()) for field in fields) for _, fields in rows]
        usual = max(Counter(filled).items(), key=lambda item: item[::-1])[0]
        least = max(usual - 1, min(usual, 2))  # pandas leaves its index without a name
        line, header = next(row for row, count in zip(rows, filled, strict=True) if count >= least)
        return cls(delimiter, tuple(name.strip() for name in header), line)


def records(text: str, delimiter: str, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with the number of its last line."""
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    try:
        yield from ((reader.line_num, row) for row in reader if any(map(str.strip, row)))
    except csv.Error as error:
        raise BrokenRow(reader.line_num, f"the quotes do not pair up ({error})") from None


class BrokenRow(ValueError):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(line, cause)
        self.line, self.cause = line, cause


def named(name: str, columns: Sequence[str]) -> str | None:
    """The column of a name, exactly or else whatever its case and padding."""
    alike = (column for column in columns if column.strip().lower() == name.strip().lower())
    return name if name in columns else next(alike, None)


def no_column(name: str, columns: Sequence[str], origin: str) -> InputError:
    listed = ", ".join(columns[:12]) + ", …" * (len(columns) > 12)
    return InputError(
        f"{origin} has no column {excerpt(name)}, only {listed}{suggestion(name, columns)}"
    )


class Table(ABC):
    uri: str
    columns: list[str]

    @abstractmethod
    def frames(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        """Some columns, a few thousand rows at a time. An empty field is null."""

    @abstractmethod
    def is_numeric(self, column: str) -> bool: ...

    @abstractmethod
    def place(self, row: int) -> str:
        """Where a user finds a row, counted from 0."""

    def find(self, name: str) -> str | None:
        return named(name, self.columns)

    def column(self, name: str) -> str:
        if found := self.find(name):
            return found
        raise no_column(name, self.columns, self.uri)

    def numbers(self, frame: pl.DataFrame, first_row: int) -> Floats:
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
    if column.dtype == pl.String:  # a decimal comma, and a typeset minus
        column = column.str.replace(",", ".", literal=True).str.replace("−", "-")
    return column.cast(pl.Float64, strict=False)


def open_table(source: Source, encoding: str = "utf-8") -> Table:
    return _Parquet(source.uri) if source.read(0, 4) == b"PAR1" else _Delimited(source, encoding)


class _Parquet(Table):
    def __init__(self, uri: str) -> None:
        self.uri = uri
        try:
            with parquet.opened(uri) as file:
                self._schema = pl.DataFrame(file.schema_arrow.empty_table()).schema
        except (pa.ArrowException, OSError, pl.exceptions.PolarsError) as error:
            raise InputError(f"{uri}: the Parquet file is damaged ({error})") from None
        self.columns = [name for name in self._schema if not name.startswith("__index_level_")]

    def frames(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        with parquet.opened(self.uri) as file:
            try:
                yield from map(
                    pl.DataFrame,
                    file.iter_batches(_ROWS_AT_ONCE, columns=columns, use_threads=False),
                )
            except (pa.ArrowException, OSError) as error:
                raise InputError(f"{self.uri}: the Parquet file is damaged ({error})") from None

    def is_numeric(self, column: str) -> bool:
        return self._schema[column].is_numeric()

    def place(self, row: int) -> str:
        return f"{self.uri}, row {row + 1}"


class _Delimited(Table):
    def __init__(self, source: Source, encoding: str) -> None:
        self.uri = source.uri
        remedy = "save the file as UTF-8, or name its encoding, as in --encoding windows-1252"
        self._text = decoding.text_of(b"".join(source.chunks()), self.uri, encoding, remedy)
        self._dialect = Dialect.sniff(self._text, self.uri)
        self.columns = [name for name in self._dialect.header if name]
        for name, times in Counter(self.columns).most_common(1):
            if times > 1:
                raise InputError(f"{self.uri} has two columns named {excerpt(name)}")
        self._head = next(self.frames(self.columns), pl.DataFrame())

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        header, width = list(self._dialect.header), len(self._dialect.header)
        try:
            for line, fields in records(self._text, self._dialect.delimiter):
                fields = [field.strip() for field in fields]
                if line <= self._dialect.lines or fields == header:  # as `cat` repeats it
                    continue
                if any(fields[width:]):
                    raise BrokenRow(line, f"this row has {len(fields)} fields, the header {width}")
                yield line, fields + [""] * (width - len(fields))
        except BrokenRow as error:
            raise InputError(f"{self.uri}, line {error.line}: {error.cause}") from None

    def frames(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        rows, places = self._rows(), {name: self._dialect.header.index(name) for name in columns}
        while some := [fields for _, fields in islice(rows, _ROWS_AT_ONCE)]:
            values = {name: [fields[at] or None for fields in some] for name, at in places.items()}
            yield pl.DataFrame(values, dict.fromkeys(columns, pl.String))

    def is_numeric(self, column: str) -> bool:
        """Whether most of it is, so that one stray value is an error and not a new factor."""
        values = self._head.get_column(column, default=pl.Series(dtype=pl.String)).drop_nulls()
        return 2 * _as_numbers(values).count() > len(values)

    def place(self, row: int) -> str:
        return f"{self.uri}, line {next(islice(self._rows(), row, None))[0]}"
