"""A file's content as a stream of chunks of bytes: as it is stored, or decompressed.

`archives` does the same for the members of zip and tar files.
"""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from xopen import xopen

from syntope_core.errors import InputError, StorageError
from syntope_core.io.sources import Source

Chunks = Iterator[bytes]
CHUNK = 1 << 16  # bytes; also the size of the sample that a file's format is told from


class DamagedArchive(InputError):
    """A compressed file or an archive is cut short or corrupt.

    What comes before a cut is intact. Corruption may show only at a checksum long after it.
    """

    def __init__(self, name: str, place: str, cause: str, is_cut_short: bool) -> None:
        super().__init__(name, place, cause, is_cut_short)
        self.name = name  # of the file, or of the archive's member
        self.is_cut_short = is_cut_short
        self._description = f"{place}: the archive is truncated or damaged ({cause})"

    def __str__(self) -> str:
        return f"{self._description}; fetch it again, or go on without it with --skip-errors"

    @property
    def note_when_skipped(self) -> str:
        """The warning for `--skip-errors`. The number of files goes before it."""
        outcome = "read only up to their damage" if self.is_cut_short else "left out as corrupt"
        return f"file(s) were {outcome}: {self._description}"


class _ChunkReader(io.RawIOBase):
    """The raw stream behind `as_stream`."""

    def __init__(self, chunks: Chunks) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")  # the unread part of the current chunk

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size] = self._rest[:size]
        self._rest = self._rest[size:]
        return size


def as_stream(chunks: Chunks) -> Any:
    """Chunks as a binary file object, for the libraries that need one."""
    return io.BufferedReader(_ChunkReader(filter(None, chunks)), CHUNK)


def peeked(chunks: Chunks, size: int = CHUNK) -> tuple[bytes, Chunks]:
    """Look ahead in a stream. Returns its first `size` bytes, and all its chunks from the start.

    Damage within those bytes is raised only when the returned chunks are read up to it.
    """
    head = b""
    damage = None
    try:
        while len(head) < size and (chunk := next(chunks, b"")):
            head += chunk
    except DamagedArchive as error:
        damage = error

    def from_the_start() -> Chunks:
        if head:
            yield head
        if damage:
            raise damage
        yield from chunks

    return head[:size], from_the_start()


@contextmanager
def damage_named(name: str, lines_read: Callable[[], int] | None = None) -> Iterator[None]:
    """Turn the many errors of the unpacking libraries into a `DamagedArchive` that says where."""
    try:
        yield
    except (StorageError, InputError, MemoryError):
        raise
    except Exception as error:
        place = f"{name}, line {lines_read() + 1} or soon after" if lines_read else name
        raise DamagedArchive(name, place, str(error), isinstance(error, EOFError)) from None


def read_chunks(stream: Any, name: str) -> Chunks:
    """Read a library's unpacking stream, and count its lines so that damage can be located."""
    n_lines = n_bytes = 0
    with damage_named(name, lambda: n_lines):
        # A read that meets a cut loses what it has unpacked, so each asks for a small share.
        while chunk := stream.read1(min(n_bytes // 32 + 1, CHUNK)):
            n_lines += chunk.count(b"\n")
            n_bytes += len(chunk)
            yield chunk


def unpacked(chunks: Chunks, name: str) -> Chunks:
    """Decompress a stream if it is compressed, and otherwise pass it on as it is."""
    format = "zst" if name.endswith(".zst") else None  # pzstd starts with a frame of another kind
    stream = as_stream(peeked(chunks, 16)[1])  # xopen looks only at the first chunk
    opened: Any = xopen(stream, "rb", threads=0, format=format)
    return iter(opened.read1, b"") if opened is stream else read_chunks(opened, name)


def stored(source: Source) -> Chunks:
    """A file's bytes as they are stored."""
    start = 0
    size = CHUNK  # it grows, so that a peek reads little and a long read makes few requests
    while chunk := source.read(start, size):
        yield chunk
        start += len(chunk)
        size = min(4 * size, 1 << 23)


def content(source: Source) -> bytes:
    """A file's whole content, decompressed."""
    return b"".join(unpacked(stored(source), source.uri))


_UNPACKING_RATIO = 4  # typical of text; it only sizes shards and progress bars
_PACKED_SUFFIXES = (".gz", ".tgz", ".xz", ".txz", ".zst", ".bz2", ".tbz2", ".zip")


def estimated_size(sources: Sequence[Source]) -> int:
    """Roughly how many bytes the files hold once unpacked. It goes by names, and opens none."""
    return sum(
        source.size * (_UNPACKING_RATIO if source.uri.lower().endswith(_PACKED_SUFFIXES) else 1)
        for source in sources
    )
