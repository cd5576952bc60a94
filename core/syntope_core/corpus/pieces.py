"""A stretch of a file that can be read by itself."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import pyarrow as pa

from syntope_core.corpus import cutting
from syntope_core.corpus.layout import Form
from syntope_core.corpus.options import Options
from syntope_core.errors import InputError
from syntope_core.io import decoding, streams
from syntope_core.io.sources import Source

_CONTROLS = bytes([*range(0x09), 0x0B, 0x0C, *range(0x0E, 0x20), 0x7F])
_CONTROLS_TO_SPACES = bytes.maketrans(_CONTROLS, b" " * len(_CONTROLS))
_ODD_LINE_ENDS = [character.encode() for character in "\x85\u2028\u2029"]
LINE = "(line)"  # a column of records: each one's line, counted from 0
AS_SPACES = "control character(s) or unusual space(s) were read as spaces"


@dataclass(frozen=True)
class Piece:
    """Whole sentences: `size` bytes from `start`, or a Parquet file's row group `start`."""

    name: str
    source: Source
    form: Form
    options: Options
    start: int
    size: int
    # Carried along only where the file cannot be read by range:
    content: bytes | None = None
    records: pa.Table | None = None
    first_line: int | None = None
    changes: Counter[str] = field(default_factory=Counter)  # made while the file was cut up

    def read(self, changes: Counter[str]) -> bytes:
        """Valid UTF-8, with LF for every line end, and no control characters."""
        data = self.source.read(self.start, self.size) if self.content is None else self.content
        data = decoding.tidied(data)
        try:
            data.decode()
        except UnicodeDecodeError:
            lines = enumerate(data.split(b"\n"))
            data = b"\n".join(self.sound(number, line, changes) for number, line in lines)
        return cleaned(data, changes)

    def sound(self, number: int, line: bytes, changes: Counter[str]) -> bytes:
        try:
            line.decode()
        except UnicodeDecodeError as error:
            guess = "latin-1" if set(line) & set(b"\x81\x8d\x8f\x90\x9d") else "windows-1252"
            remedy = f"if the file is Western European, add --encoding {guess}"
            self.reject(number, decoding.complaint(error, remedy), changes)
            return b""
        return line

    def reject(self, line: int, cause: str, changes: Counter[str], times: int = 1) -> None:
        """A broken line, counted from 0, is an error unless the user has asked to skip such."""
        if self.options.skip_errors:
            changes[f"broken line(s) of {self.name} were skipped"] += times
            return
        unit = "row" if self.form.format == "parquet" else "line"
        raise InputError(f"{self.place(line)}: {cause} (--skip-errors leaves such {unit}s out)")

    def place(self, line: int) -> str:
        """The file's name and a line of it, given that line's number in the piece, from 0."""
        unit = "row" if self.form.format == "parquet" else "line"
        return f"{self.name}, {unit} {(self.first_line or self._first_line()) + line}"

    def _first_line(self) -> int:
        """Worked out only when an error needs it."""
        line, left, after_cr = 1, self.start, False
        for chunk in streams.stored(self.source):
            head = chunk[:left]
            line += decoding.line_ends(head) - (after_cr and head.startswith(b"\n"))
            left, after_cr = left - len(head), head.endswith(b"\r")
            if not left:
                break
        return line


def record_too_large(place: str) -> InputError:
    """It is not skipped by --skip-errors, since counts must not depend on a machine's memory."""
    return InputError(
        f"{place}: this record does not fit in memory, and a record is read whole; "
        "split its text into several records, or give the job more memory"
    )


@contextmanager
def memory_named(pieces: Sequence[Piece]) -> Iterator[None]:
    """If memory runs out on a JSON record too long for a piece of the usual size, say where."""
    try:
        yield
    except MemoryError:
        largest = max(pieces, key=lambda piece: piece.size)
        if largest.form.format != "jsonl" or largest.size <= cutting.LONGEST_SENTENCE:
            raise
        # Such a record is a piece by itself.
        raise record_too_large(largest.place(0)) from None


def cleaned(data: bytes, changes: Counter[str]) -> bytes:
    """Only LF ends a line, and only a tab a field: other control characters become spaces."""
    if controls := len(data) - len(data.translate(None, _CONTROLS)):
        changes[AS_SPACES] += controls
        data = data.translate(_CONTROLS_TO_SPACES)
    for odd in [] if data.isascii() else _ODD_LINE_ENDS:
        if odd in data:
            changes[AS_SPACES] += data.count(odd)
            data = data.replace(odd, b" ")
    return data


Shard = tuple[Piece, ...]
