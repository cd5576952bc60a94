"""Tables as programs and spreadsheets save them: Parquet, and delimited text of any dialect."""

import csv
import io
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import polars as pl

from syntope_core.arrays import Floats
from syntope_core.errors import InputError, excerpt, suggestion
from syntope_core.io import decoding, parquet, streams
from syntope_core.io.sources import Source

_DELIMITERS, _SAMPLE, _ROWS_AT_ONCE = "\t;,|", 200, 4096
csv.field_size_limit(2**31 - 1)


Reject = Callable[[int, str], None]  # a line's number, and what is wrong with it


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    header: tuple[str, ...]  # trimmed; a column without a name is ""
    lines: int  # up to and including the header: a title may stand above it
    quoted: bool = True

    @classmethod
    def sniff(cls, text: str, origin: str) -> "Dialect":
        """The delimiter that gives most rows one width. The header is the first full row."""
        lines = text.split("\n", 50 * _SAMPLE)[: 50 * _SAMPLE]
        samples = {d: list(islice(records(lines, d, strict=False), _SAMPLE)) for d in _DELIMITERS}

        def regularity(delimiter: str) -> int:
            widths = Counter(len(fields) for _, fields in samples[delimiter] if len(fields) > 1)
            return max(widths.values(), default=0)

        hint = re.match(rf"sep=([{_DELIMITERS}])\n", text)  # as Excel writes it
        delimiter = hint[1] if hint else max(_DELIMITERS, key=regularity)
        if not (rows := samples[delimiter][bool(hint) :]):
            raise InputError(f"{origin}: the file is empty")
        alone = len(rows[0][1]) == 1 and named(rows[0][1][0], ["text", "sentence"])
        if alone or regularity(delimiter) < min(2, len(rows)):  # whose text may hold commas
            return cls("\t", (rows[0][1][0].strip(),), rows[0][0], _has_sound_quotes(lines, "\t"))
        filled = [sum(bool(field.strip()) for field in fields) for _, fields in rows]
        usual = max(Counter(filled).items(), key=lambda item: item[::-1])[0]
        least = max(usual - 1, min(usual, 2))  # pandas leaves its index without a name
        line, header = next(row for row, count in zip(rows, filled, strict=True) if count >= least)
        quoted = delimiter != "\t" or _has_sound_quotes(lines, delimiter)
        return cls(delimiter, tuple(name.strip() for name in header), line, quoted)

    @classmethod
    def plain(cls, text: str) -> "Dialect":
        """Tabs, and quotes that mean nothing."""
        line, header = next(records(text.split("\n"), "\t", quoted=False), (0, []))
        return cls("\t", tuple(name.strip() for name in header), line, quoted=False)

    def rows(self, lines: Iterable[str], reject: Reject) -> Iterator[tuple[int, list[str]]]:
        """The rows under the header, trimmed and as wide as it, each with its line."""
        header, width = list(self.header), len(self.header)
        for line, fields in records(lines, self.delimiter, self.quoted, reject=reject):
            fields = [field.strip() for field in fields]
            if any(fields[width:]) and line > self.lines:
                reject(line, f"this row has {len(fields)} fields, and the header {width}")
            elif line > self.lines and not (self.lines and fields == header):  # `cat` repeats it
                yield line, fields + [""] * (width - len(fields))


def _has_sound_quotes(lines: list[str], delimiter: str) -> bool:
    """Many programs write TSV without quoting, so a field may just begin with a quotation."""
    faults: list[int] = []
    list(records(lines, delimiter, reject=lambda line, _: faults.append(line)))
    return not any(line < len(lines) for line in faults)  # the sample may end inside a field


def records(
    lines: Iterable[str],
    delimiter: str,
    quoted: bool = True,
    strict: bool = True,
    reject: Reject = lambda line, cause: None,
) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with the number of its last line."""
    ended = (line.removesuffix("\n") + "\n" for line in lines)
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader = csv.reader(
        ended, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=strict
    )
    while True:
        try:
            yield from ((reader.line_num, row) for row in reader if any(map(str.strip, row)))
            return
        except csv.Error as error:
            hint = "; if quotes mean nothing here, add --input-format tsv" * (delimiter == "\t")
            reject(reader.line_num, f"the quotes do not pair up ({error}){hint}")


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

    def filled(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        """Like `frames`, for columns that must have a value in every row."""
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
    return (
        ParquetTable(source.uri) if source.read(0, 4) == b"PAR1" else _Delimited(source, encoding)
    )


class ParquetTable(Table):
    def __init__(self, uri: str) -> None:
        self.uri = uri
        with parquet.opened(uri) as file:
            self._schema = pl.DataFrame(file.schema_arrow.empty_table()).schema
        self.columns = [name for name in self._schema if not name.startswith("__index_level_")]

    def frames(self, columns: list[str], rows: int = _ROWS_AT_ONCE) -> Iterator[pl.DataFrame]:
        with parquet.opened(self.uri) as file:
            batches = file.iter_batches(rows, columns=columns, use_threads=False)
            yield from map(pl.DataFrame, batches)

    def is_numeric(self, column: str) -> bool:
        return self._schema[column].is_numeric()

    def place(self, row: int) -> str:
        return f"{self.uri}, row {row + 1}"


class _Delimited(Table):
    def __init__(self, source: Source, encoding: str) -> None:
        self.uri = source.uri
        self._text = decoding.text_of(
            streams.content(source), self.uri, encoding, decoding.NAME_THE_ENCODING
        )
        self._dialect = Dialect.sniff(self._text, self.uri)
        self.columns = [name for name in self._dialect.header if name]
        for name, times in Counter(self.columns).most_common(1):
            if times > 1:
                raise InputError(f"{self.uri} has two columns named {excerpt(name)}")
        self._head = next(self.frames(self.columns), pl.DataFrame())

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        def reject(line: int, cause: str) -> None:
            raise InputError(f"{self.uri}, line {line}: {cause}")

        return self._dialect.rows(io.StringIO(self._text), reject)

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
