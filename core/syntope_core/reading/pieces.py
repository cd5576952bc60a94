"""Pieces of files, and shards of pieces: the units in which workers read a corpus."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from syntope_core.errors import InputError
from syntope_core.io.sources import Source
from syntope_core.reading import cutting, decoding
from syntope_core.reading.layout import FileLayout
from syntope_core.reading.options import ReadingOptions
from syntope_core.reading.report import BrokenLines, ReadingReport

# ASCII's control characters, other than the tab, LF and CR.
_CONTROLS = bytes([*range(0x09), 0x0B, 0x0C, *range(0x0E, 0x20), 0x7F])
_CONTROLS_TO_SPACES = bytes.maketrans(_CONTROLS, b" " * len(_CONTROLS))
_IS_CONTROL = np.array([byte in _CONTROLS for byte in range(256)])
_ODD_LINE_ENDS = [character.encode() for character in "\u2028\u2029"]
_LATIN_1_CONTROLS = re.compile(rb"\xc2[\x80-\x9f]")
_INVALID_LINE = re.compile(r"(?<![^\r\n])[^\r\n]*[\udc80-\udcff][^\r\n]*")
LINE_BREAKERS = r"[\p{Cc}\u2028\u2029]"  # within a token, they would break a line of an export
READ_AS_SPACES = "control character(s) or unusual space(s) were read as spaces"
_CUT_SHORT = "the file is cut short in the middle of a character, or is not UTF-8"
MAY_BE_WINDOWS = (
    "control character(s) of Latin-1 were read as spaces; if they are quotation marks and dashes, "
    "the text is in --encoding windows-1252"
)


@dataclass(frozen=True)
class Piece:
    """A part of one file that holds whole sentences, with all that a worker needs to read it.

    Where it can, a piece only points into its file: to `size` bytes from the offset `start`, or to
    the Parquet row group number `start`. Where a file cannot be read by range, the piece carries
    its data along. A piece whose `start` is 0 is the first of its file.
    """

    name: str  # the file's URI, followed by the member's path if the file is an archive
    source: Source
    layout: FileLayout
    options: ReadingOptions
    start: int
    size: int
    content: bytes | None = None  # its text, or rows of Parquet as an Arrow stream
    first_line: int | None = None  # its line or row in the file, from 1, if that is known
    report: ReadingReport = field(default_factory=ReadingReport)  # from cutting the file up

    def read(self, report: ReadingReport) -> bytes:
        """The piece's text as valid UTF-8, with LF line ends and no control characters."""
        return controls_to_spaces(self.valid_text(self.stored(), report), report)

    def stored(self) -> bytes:
        return self.source.read(self.start, self.size) if self.content is None else self.content

    def as_given(self) -> str:
        """The text with all of its characters. A line that `read` leaves out becomes spaces."""
        try:
            return self.stored().decode()
        except UnicodeDecodeError:
            text = self.stored().decode(errors="surrogateescape")
            return _INVALID_LINE.sub(lambda line: " " * len(line[0]), text)

    def valid_text(
        self, data: bytes, report: ReadingReport, tidy: Callable[[bytes], bytes] = decoding.tidied
    ) -> bytes:
        """The piece's bytes as valid UTF-8 with LF line ends. Invalid lines are rejected."""
        data = tidy(data)
        if decoding.is_utf8(data):
            return data
        lines = data.split(b"\n")
        for number, line in enumerate(lines):
            try:
                line.decode()
            except UnicodeDecodeError as error:
                is_cut_short = number == len(lines) - 1 and error.reason == "unexpected end of data"
                name_it = decoding.name_the_encoding(self.options.encoding_option)
                remedy = _CUT_SHORT if is_cut_short else name_it
                self.reject(number, decoding.complaint(error, remedy), report)
                lines[number] = b""
        return b"\n".join(lines)

    def reject(self, line: int, cause: str, report: ReadingReport, times: int = 1) -> None:
        """Raise an error for a broken line, or with `--skip-errors` count it in `report`.

        `line` counts from 0 within the piece. `times` is the number of broken lines, of which
        `line` is the first.
        """
        if self.options.skip_errors:
            offset = 0 if self.first_line else self.start
            first = (self.first_line or 1) + line
            report.skip(self.name, BrokenLines(times, cause, self.source, offset, first))
            return
        unit = "row" if self.layout.format == "parquet" else "line"
        raise InputError(f"{self.place(line)}: {cause} (--skip-errors leaves such {unit}s out)")

    def place(self, line: int) -> str:
        """The file's name and line, for a message. `line` counts from 0 within the piece."""
        unit = "row" if self.layout.format == "parquet" else "line"
        first_line = self.first_line or 1 + decoding.lines_before(self.source, self.start)
        return f"{self.name}, {unit} {first_line + line}"


def record_too_large(place: str) -> InputError:
    """The error for a JSON record that does not fit in memory.

    `--skip-errors` does not skip such a record, since counts must not depend on a machine's memory.
    """
    return InputError(
        f"{place}: this record does not fit in memory, and a record is read whole; "
        "split its text into several records, or give the job more memory"
    )


@contextmanager
def naming_oversized_record(pieces: Sequence[Piece]) -> Iterator[None]:
    """Turn a `MemoryError` into an error that names a huge JSON record, if the pieces hold one."""
    try:
        yield
    except MemoryError:
        largest = max(pieces, key=lambda piece: piece.size)
        if largest.layout.format != "jsonl" or largest.size <= cutting.LONGEST_SENTENCE:
            raise
        # `cutting` gives such a record a piece of its own, so it is on the piece's first line.
        raise record_too_large(largest.place(0)) from None


def controls_to_spaces(data: bytes, report: ReadingReport) -> bytes:
    """Replace control characters and Unicode's other line ends by spaces. LF and tabs stay."""
    text = np.frombuffer(data, np.uint8)
    n_controls = int(_IS_CONTROL[text[text < ord(" ")]].sum()) + decoding.occurrences(data, b"\x7f")
    if n_controls:
        report.notes[READ_AS_SPACES] += n_controls
        data = data.translate(_CONTROLS_TO_SPACES)
    if 0xC2 in data and (text[1:][text[:-1] == 0xC2] < 0xA0).any():
        found = _LATIN_1_CONTROLS.findall(data)
        n_next_lines = found.count(b"\xc2\x85")
        report.notes[READ_AS_SPACES] += n_next_lines
        report.losses[MAY_BE_WINDOWS] += len(found) - n_next_lines
        data = _LATIN_1_CONTROLS.sub(b" ", data)
    for line_end in _ODD_LINE_ENDS:
        if n_line_ends := decoding.occurrences(data, line_end):
            report.notes[READ_AS_SPACES] += n_line_ends
            data = data.replace(line_end, b" ")
    return data


# The pieces that one task reads: part of a large file, or several small files.
Shard = Sequence[Piece]
