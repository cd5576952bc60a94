"""A file's content as a stream of chunks of bytes: as it is stored, or decompressed.

`archives` does the same for the members of zip and tar files.
"""

import bz2
import gzip
import io
import lzma
import re
import sys
import tarfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from syntope_core.errors import InputError, StorageError
from syntope_core.io.sources import Source

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

Chunks = Iterator[bytes]
CHUNK = 1 << 16  # bytes; also the size of the sample that a file's format is told from
# Patterns for the first bytes of a compressed file, from each format's specification.
_MAGIC_BY_COMPRESSION = {
    "gzip": rb"\x1f\x8b",
    "xz": rb"\xfd7zXZ\x00",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",  # a frame, or a skippable frame
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",  # a block, or the end of an empty stream
}
_OPEN: dict[str, Callable[[Any], Any]] = {
    "gzip": gzip.open,
    "xz": lzma.open,
    "zstd": partial(zstd.open, options={zstd.DecompressionParameter.window_log_max: 31}),  # --long
    "bz2": bz2.open,
}
_ERRORS_OF_DAMAGE = (
    *(EOFError, OSError, lzma.LZMAError, zlib.error, zstd.ZstdError),
    *(tarfile.TarError, zipfile.BadZipFile),
)


class DamagedArchive(InputError):
    """A compressed file or an archive is cut short or corrupt.

    What comes before a cut is intact. Corruption may show only at a checksum long after it.
    """

    def __init__(self, place: str, kind: str, cause: str, is_cut_short: bool = False) -> None:
        super().__init__(place, kind, cause, is_cut_short)
        self.place = place  # the file's name, and the line if it is known
        self._kind = kind  # such as gzip or tar
        self._cause = cause
        self._is_cut_short = is_cut_short

    def __str__(self) -> str:
        return (
            f"{self.place}: the {self._kind} archive is truncated or damaged ({self._cause}); "
            "fetch it again, or read up to the damage with --skip-errors"
        )

    @property
    def note_when_skipped(self) -> str:
        """The warning for `--skip-errors`. The number of files goes before it."""
        note = f"file(s) were read only up to their damage: {self.place}"
        return note if self._is_cut_short else f"{note}; the text before it may be garbled too"


def compression_of(head: bytes) -> str | None:
    """The compression that a file's first bytes show, whatever the file's name says."""
    for name, magic in _MAGIC_BY_COMPRESSION.items():
        if re.match(magic, head):
            return name
    return None


def is_zip(head: bytes) -> bool:
    """Whether a file starts with a zip archive's first member, or is an empty zip archive."""
    return head.startswith((b"PK\x03\x04", b"PK\x05\x06"))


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
def damage_named(
    name: str, kind: str, lines_read: Callable[[], int] | None = None
) -> Iterator[None]:
    """Turn the many errors of the unpacking libraries into a `DamagedArchive` that says where."""
    try:
        yield
    except StorageError:
        raise
    except _ERRORS_OF_DAMAGE as error:
        place = f"{name}, line {lines_read() + 1} or soon after" if lines_read else name
        raise DamagedArchive(place, kind, str(error), isinstance(error, EOFError)) from None


def read_chunks(stream: Any, name: str, kind: str) -> Chunks:
    """Read a library's unpacking stream, and count its lines so that damage can be located."""
    # `read1` returns what has been unpacked so far, where `read` would lose it to an error.
    n_lines = 0
    with damage_named(name, kind, lambda: n_lines):
        while chunk := stream.read1(CHUNK):
            n_lines += chunk.count(b"\n")
            yield chunk


def unpacked(chunks: Chunks, name: str) -> Chunks:
    """Decompress a stream if it is compressed, and otherwise pass it on as it is."""
    head, chunks = peeked(chunks, 16)
    kind = compression_of(head)
    return read_chunks(_OPEN[kind](as_stream(chunks)), name, kind) if kind else chunks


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


def up_to_damage(chunks: Chunks, skipped: Counter[str]) -> Chunks:
    """For `--skip-errors`: pass on the whole lines before any damage, and note it in `skipped`."""
    unfinished_line = b""
    try:
        for chunk in chunks:
            whole_lines, line_end, rest = chunk.rpartition(b"\n")
            if line_end or len(unfinished_line) > 16 * CHUNK:  # a huge line is not held back
                yield unfinished_line + whole_lines + line_end
                unfinished_line = b""
            unfinished_line += rest
        if unfinished_line:
            yield unfinished_line
    except DamagedArchive as error:
        skipped[error.note_when_skipped] += 1


_UNPACKING_RATIO = 4  # typical of text; it only sizes shards and progress bars
_PACKED_SUFFIXES = (".gz", ".tgz", ".xz", ".txz", ".zst", ".bz2", ".tbz2", ".zip")


def estimated_size(sources: Sequence[Source]) -> int:
    """Roughly how many bytes the files hold once unpacked. It goes by names, and opens none."""
    return sum(
        source.size * (_UNPACKING_RATIO if source.uri.lower().endswith(_PACKED_SUFFIXES) else 1)
        for source in sources
    )
