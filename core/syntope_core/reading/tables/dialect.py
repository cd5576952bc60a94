"""Delimited text, such as CSV and TSV: working out a file's dialect, and parsing its rows."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from syntope_core.errors import InputError
from syntope_core.reading.tables import stray_quotes
from syntope_core.reading.tables.column_names import find_column

DELIMITERS = "\t;,|"  # in order of preference, where several fit equally well
_HEADER_WITHIN_ROWS = 12  # a title may stand above it
_SAMPLE_ROWS = 200
_SAMPLE_LINES = 50 * _SAMPLE_ROWS  # a quoted field may span many lines
csv.field_size_limit(2**31 - 1)  # a field may be a whole document

# Is told of a broken row: its first line, from 1, what is wrong with it, and its number of lines.
Reject = Callable[[int, str, int], None]


@dataclass(frozen=True)
class Dialect:
    """How one file is written: its delimiter, its header, and whether it quotes fields."""

    delimiter: str
    header: tuple[str, ...]  # the columns' names, trimmed; a column without a name is ""
    header_line: int  # counted from 1, since a title may stand above it; 0 if there is no header
    quoted: bool = True

    @classmethod
    def sniff(
        cls, text: str, origin: str, is_header: Callable[[list[str]], bool] = lambda row: False
    ) -> "Dialect":
        """Work out the dialect from the start of a file.

        The header is the first row that `is_header` knows, or else the first that has about as many
        filled fields as most rows do.
        """
        lines = text.split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]
        n_tabbed_columns = 1 + next((line.count("\t") for line in lines[:12] if "\t" in line), 0)
        sample = "\n".join(lines).encode()
        # A program that writes one stray quote in a TSV file quotes none of its fields.
        tsv_is_quoted = stray_quotes.escaped(sample, n_tabbed_columns, is_whole=False) == sample
        declared = re.match(rf"sep=([{DELIMITERS}])\n", text)  # a first line that Excel writes
        delimiter = declared[1] if declared else find_delimiter(lines, DELIMITERS) or "\t"
        quoted = tsv_is_quoted or delimiter != "\t"
        rows = list(
            islice(parse_rows(lines, delimiter, quoted, False), bool(declared), _SAMPLE_ROWS)
        )
        if not rows:
            raise InputError(f"{origin}: the file is empty")
        for line, fields in rows[:_HEADER_WITHIN_ROWS]:
            if is_header(names := [field.strip() for field in fields]):
                return cls(delimiter, tuple(names), line, quoted)

        first_line, first_fields = rows[0]
        is_only_text = len(first_fields) == 1 and find_column(first_fields[0], ["text", "sentence"])
        if is_only_text or _n_of_one_width(rows) < min(2, len(rows)):
            # The file has one column. Reading it as TSV leaves the commas in its text alone.
            return cls("\t", (first_fields[0].strip(),), first_line, tsv_is_quoted)

        n_filled = [sum(bool(field.strip()) for field in fields) for _, fields in rows]
        times_seen = Counter(n_filled)
        usual = max(times_seen, key=lambda count: (times_seen[count], count))
        least = max(usual - 1, min(usual, 2))  # one fewer will do: pandas does not name its index
        line, header = next(row for row, n in zip(rows, n_filled, strict=True) if n >= least)
        return cls(delimiter, tuple(name.strip() for name in header), line, quoted)

    @classmethod
    def unquoted_tsv(cls, text: str) -> "Dialect":
        """The dialect of `--input-format tsv`: tabs, and quotes that are ordinary characters."""
        rows = parse_rows(text.split("\n"), "\t", quoted=False)
        line, header = next((row for row in rows if row[1][1:] or row[1][0][0] != "#"), (0, []))
        return cls("\t", tuple(name.strip() for name in header), line, quoted=False)

    def with_stray_quotes_escaped(self, rows: bytes, is_whole: bool = True) -> bytes:
        """Rows of TSV as `stray_quotes.escaped` gives them. In CSV, every quote has its meaning."""
        if self.quoted and self.delimiter == "\t":
            return stray_quotes.escaped(rows, len(self.header), is_whole)
        return rows

    def rows(
        self, lines: Iterable[str], reject: Reject, first_line: int = 1
    ) -> Iterator[tuple[int, list[str]]]:
        """Each row below the header, with its line. Fields are trimmed, and short rows padded.

        Lines count from 1 within `lines`, the first of which is the file's line `first_line`.
        """
        header = list(self.header)
        width = len(header)
        for line, fields in parse_rows(lines, self.delimiter, self.quoted, reject=reject):
            if first_line + line - 1 <= self.header_line:
                continue
            n_line_ends = "".join(fields).count("\n")
            fields = [field.strip() for field in fields]
            repeats_header = self.header_line and fields == header  # in files joined by `cat`
            if any(fields[width:]):
                cause = f"this row has {len(fields)} fields, and the header {width}"
                reject(line - n_line_ends, cause, 1 + n_line_ends)
            elif not repeats_header:
                yield line, fields + [""] * (width - len(fields))


def find_delimiter(lines: list[str], candidates: str) -> str | None:
    """The first candidate that gives the greatest share of rows one number of fields, if any does.

    A share, since a wrong delimiter makes a row of each line in a quoted field.
    """

    def fit(delimiter: str) -> float:
        ways = [True, False] if delimiter in "\t " else [True]  # there, quotes may be only text
        parsed = (parse_rows(lines, delimiter, quoted, strict=False) for quoted in ways)
        samples = (list(islice(rows, _SAMPLE_ROWS)) for rows in parsed)
        return max(_n_of_one_width(rows) / max(len(rows), 1) for rows in samples)

    best = max(candidates, key=fit)
    return best if fit(best) else None


def _n_of_one_width(rows: Iterable[tuple[int, list[str]]]) -> int:
    return max(Counter(len(fields) for _, fields in rows if fields[1:]).values(), default=0)


def parse_rows(
    lines: Iterable[str],
    delimiter: str,
    quoted: bool = True,
    strict: bool = True,
    reject: Reject = lambda line, cause, n_lines: None,
    as_typed: bool = False,
) -> Iterator[tuple[int, list[str]]]:
    """The number of the last line, and the fields, of each row that is not blank.

    With `strict`, a row whose quotes do not pair up goes to `reject`, and parsing goes on after it.
    `as_typed`, fields keep their first spaces, and "" alone is a row.
    """
    terminated_lines = (line.removesuffix("\n") + "\n" for line in lines)
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader = csv.reader(
        terminated_lines,
        delimiter=delimiter,
        quoting=quoting,
        skipinitialspace=not as_typed,
        strict=strict,
    )
    while True:
        n_lines_above = reader.line_num
        try:
            row = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            cause = f"the quotes do not pair up ({error})"
            reject(n_lines_above + 1, cause, reader.line_num - n_lines_above)
        else:
            if any(map(str.strip, row)) or (as_typed and row == [""]):
                yield reader.line_num, row
