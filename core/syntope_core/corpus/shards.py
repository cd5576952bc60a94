"""Cutting files into shards of whole sentences that can be read independently."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from syntope_core.corpus.sources import Source, line_ends
from syntope_core.errors import InputError

Format = Literal["text", "conllu"]

BYTE_ORDER_MARK = "\ufeff".encode()
# At most 8 MB, which keeps a counting task to a few hundred MB. Smaller for a small corpus, so
# that it still reaches every worker.
LARGEST_SHARD, SMALLEST_SHARD, FEWEST_SHARDS = 8 << 20, 256 << 10, 8
_UNPACKING_RATIO = 4  # typical of text; it only sizes shards and progress bars
_PEEK = 1 << 16

_LINE_END = rb"(?:\r\n|\n|\r(?=[^\n]))"
_SENTENCE_END = {
    "text": re.compile(_LINE_END),
    "conllu": re.compile(_LINE_END + rb"[ \t]*" + _LINE_END),
}
_CONLLU_NAME = re.compile(r".*\.conllu(\.(gz|xz|zst|bz2))?", re.IGNORECASE)
_CONLLU_START = re.compile(rb"# (sent_id|newdoc id|global\.columns) =|1(-\d+)?(\t[^\t]+){9}$")


@dataclass(frozen=True)
class Piece:
    """Whole sentences of one file: `size` bytes from `start` in its unpacked content."""

    source: Source
    format: Format
    start: int
    size: int
    content: bytes | None = None  # carried along only where the file cannot be read by range

    def read(self) -> bytes:
        """The bytes as valid UTF-8, with LF for every line end and no byte-order mark."""
        data = self.source.read(self.start, self.size) if self.content is None else self.content
        if self.start == 0 and data.startswith((b"\xff\xfe", b"\xfe\xff")):
            raise self.error(0, "the file is UTF-16 or UTF-32; convert it to UTF-8")
        try:
            data.decode()
        except UnicodeDecodeError as error:
            raise self.error(
                line_ends(data[: error.start]),
                f"byte 0x{data[error.start]:02x} is not valid UTF-8; convert the file first, "
                "as in `iconv -f windows-1252 -t utf-8`",
            ) from None
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        return data.replace(BYTE_ORDER_MARK, b"")

    def error(self, line: int, cause: str) -> InputError:
        """An error at a line of this piece, counted from 0. Only now is its place worked out."""
        first = self.source.line_at(self.start)
        return InputError(f"{self.source.uri}, line {first + line}: {cause}")


Shard = tuple[Piece, ...]


def estimated_size(sources: Sequence[Source]) -> int:
    """Roughly how many bytes the files hold once unpacked."""
    return sum(s.size * (_UNPACKING_RATIO if s.compression() else 1) for s in sources)


def shard_size(total: int) -> int:
    return min(max(total // FEWEST_SHARDS, SMALLEST_SHARD), LARGEST_SHARD)


def format_of(source: Source) -> Format:
    """CoNLL-U if the name says so or the file starts like it, and otherwise tokenised text."""
    if _CONLLU_NAME.fullmatch(source.uri):
        return "conllu"
    for line in next(source.chunks(_PEEK), b"").removeprefix(BYTE_ORDER_MARK).splitlines():
        if _CONLLU_START.match(line):
            return "conllu"
        if line.strip() and not line.startswith(b"#"):
            break
    return "text"


def split(sources: Sequence[Source], size: int) -> Iterator[Shard]:
    """Shards of about `size` bytes: a large file gives many, and small files share one."""
    pieces: list[Piece] = []
    filled = 0
    for source in sources:
        cut = _blocks if source.compression() else _ranges
        for piece in cut(source, format_of(source), size):
            pieces.append(piece)
            filled += piece.size
            if filled >= size:
                yield tuple(pieces)
                pieces, filled = [], 0
    if pieces:
        yield tuple(pieces)


def _ranges(source: Source, format: Format, size: int) -> Iterator[Piece]:
    """Byte ranges of a plain file. Only the bytes around each cut are read here."""
    start = 0
    while start < source.size:
        end, peek = min(start + size, source.size), _PEEK
        while not (match := _SENTENCE_END[format].search(source.read(end, peek))):
            if end + peek >= source.size:
                break
            peek *= 4
        end = end + match.end() if match else source.size
        yield Piece(source, format, start, end - start)
        start = end


def _blocks(source: Source, format: Format, size: int) -> Iterator[Piece]:
    """Blocks of a compressed file, which is unpacked once, here."""
    start, pending = 0, bytearray()
    for chunk in source.chunks():
        searched = max(size, len(pending) - _PEEK)
        pending += chunk
        while match := _SENTENCE_END[format].search(pending, searched):
            end, searched = match.end(), size
            yield Piece(source, format, start, end, bytes(pending[:end]))
            start, pending = start + end, pending[end:]
    if pending:
        yield Piece(source, format, start, len(pending), bytes(pending))
