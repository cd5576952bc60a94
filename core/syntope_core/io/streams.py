"""A file's content as chunks of bytes: unpacked, taken out of its archive, and made UTF-8."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import struct
import tarfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

import pyarrow as pa

from syntope_core.errors import InputError, StorageError
from syntope_core.io import decoding, files
from syntope_core.io.sources import Source, failures_named, is_data

Chunks = Iterator[bytes]
CHUNK = 1 << 16
_COMPRESSIONS = {
    "gzip": rb"\x1f\x8b",
    "xz": rb"\xfd7zXZ\x00",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",  # a frame, or a skippable frame
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",  # a block, or the end of an empty stream
}
_DAMAGE = (EOFError, lzma.LZMAError, zlib.error, tarfile.TarError, zipfile.BadZipFile)


class Damaged(InputError):
    """An archive ends early or is corrupt. What came before that is sound."""


def compression_of(head: bytes) -> str | None:
    """Told by the first bytes, so that a file's name need not be truthful."""
    return next((name for name, magic in _COMPRESSIONS.items() if re.match(magic, head)), None)


def is_packed(source: Source) -> bool:
    head = source.read(0, 16)
    return bool(compression_of(head)) or _is_zip(head)


def _is_zip(head: bytes) -> bool:
    return head.startswith((b"PK\x03\x04", b"PK\x05\x06"))


class _Reader(io.RawIOBase):
    """Chunks as a stream, for the libraries that want one."""

    def __init__(self, chunks: Chunks) -> None:
        self._chunks, self._rest = chunks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


def as_stream(chunks: Chunks) -> Any:
    return io.BufferedReader(_Reader(filter(None, chunks)), CHUNK)


def peeked(chunks: Chunks, size: int = CHUNK) -> tuple[bytes, Chunks]:
    """The first bytes, and all the chunks again. Damage shows only once it is read up to."""
    head, damage = b"", None
    try:
        while len(head) < size and (chunk := next(chunks, b"")):
            head += chunk
    except Damaged as error:
        damage = error

    def again() -> Chunks:
        yield from filter(None, [head])
        if damage:
            raise damage
        yield from chunks

    return head[:size], again()


@contextmanager
def _damage_named(name: str, kind: str, lines: list[int] | None = None) -> Iterator[None]:
    try:
        yield
    except StorageError:
        raise
    except (*_DAMAGE, OSError) as error:  # gzip, bz2 and Arrow report damage as an OSError
        place = f"{name}, line {lines[0] + 1} or soon after" if lines else name
        raise Damaged(
            f"{place}: the {kind} archive is truncated or damaged ({error}); fetch it again, or "
            "read what is sound with --skip-errors"
        ) from None


def _chunks(stream: Any, name: str, kind: str) -> Chunks:
    read, lines = getattr(stream, "read1", stream.read), [0]
    with _damage_named(name, kind, lines):
        while chunk := read(CHUNK):
            lines[0] += chunk.count(b"\n")
            yield chunk


def unpacked(chunks: Chunks, name: str) -> Chunks:
    head, chunks = peeked(chunks, 16)
    if not (kind := compression_of(head)):
        return chunks
    raw = as_stream(chunks)
    if kind == "zstd":
        return _chunks(pa.CompressedInputStream(pa.PythonFile(raw, mode="r"), kind), name, kind)
    return _chunks({"gzip": gzip, "xz": lzma, "bz2": bz2}[kind].open(raw), name, kind)


def stored(source: Source) -> Chunks:
    with failures_named(source.uri), files.reader(source.uri) as stream:
        size = CHUNK  # a peek reads little, and a long read makes few requests
        while chunk := stream.read(size):
            yield chunk
            size = min(4 * size, 1 << 22)


def content(source: Source) -> bytes:
    return b"".join(unpacked(stored(source), source.uri))


def documents(source: Source, left_out: Counter[str]) -> Iterator[tuple[str, Chunks]]:
    """The name and content of a file, or of each data file in a zip or tar archive."""
    head, chunks = peeked(unpacked(stored(source), source.uri), 512)
    if _is_zip(head):
        members = _zip_members(source)
    elif head[257:262] == b"ustar":
        members = _tar_members(source.uri, chunks)
    else:
        yield source.uri, chunks
        return
    for member, kind, stream in members:
        if is_data(member):
            name = f"{source.uri}/{member}"
            yield name, unpacked(_chunks(stream, name, kind), name)
        else:
            left_out[f"file(s) in {source.uri} were left out as not data"] += 1


def _zip_members(source: Source) -> Iterator[tuple[str, str, IO[bytes]]]:
    with files.reader(source.uri) as raw, _damage_named(source.uri, "zip"):
        try:
            archive = zipfile.ZipFile(raw)
            if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
                raise InputError(
                    f"{source.uri} is an office document or an e-book; save it as text"
                )
            for member in sorted(archive.infolist(), key=lambda member: member.filename):
                if not member.is_dir():
                    yield member.filename, "zip", archive.open(member)
        except (
            RuntimeError,
            UnicodeDecodeError,
            struct.error,
        ) as error:  # a password, or an unknown method
            raise InputError(f"{source.uri}: {error}; unpack it first") from None


class _Header(tarfile.TarInfo):
    """`tarfile` takes a corrupt or missing header for the end of the archive."""

    @classmethod
    def fromtarfile(cls, archive: Any) -> Any:
        try:
            header = super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if str(error) == "end of file header":
                archive.has_ended = True
            elif str(error) != "empty header" or not getattr(archive, "has_ended", False):
                raise EOFError(error) from None
            raise
        archive.has_ended = False
        return header


def _tar_members(uri: str, chunks: Chunks) -> Iterator[tuple[str, str, IO[bytes]]]:
    # Zeros do not end it, so that archives joined by `cat` are read whole.
    options: Any = {"ignore_zeros": True, "errors": "replace", "tarinfo": _Header}
    with _damage_named(uri, "tar"), tarfile.open(None, "r|", as_stream(chunks), **options) as tar:
        for member in tar:
            if member.isfile() and (file := tar.extractfile(member)):
                yield member.name, "tar", file


def as_utf8(chunks: Chunks, encoding: str, name: str) -> Chunks:
    decoder, lines = codecs.getincrementaldecoder(encoding)(), 0
    try:
        for chunk in chunks:
            if data := decoder.decode(chunk).encode():
                lines += data.count(b"\n")
                yield data
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        lines += error.object[: error.start].count(b"\n")
        cause = decoding.complaint(error, "name the file's true encoding with --encoding")
        raise InputError(f"{name}, line {lines + 1}: {cause}") from None


def up_to_damage(chunks: Chunks, skipped: Counter[str]) -> Chunks:
    """The whole lines before any damage."""
    partial = b""
    try:
        for chunk in chunks:
            whole, end, rest = chunk.rpartition(b"\n")
            if end or len(partial) > 16 * CHUNK:
                yield partial + whole + end
                partial = b""
            partial += rest
        yield from filter(None, [partial])
    except Damaged as error:
        skipped[note_of(error)] += 1


def note_of(damage: Damaged) -> str:
    return f"file(s) were read only up to their damage: {str(damage).partition(': the ')[0]}"


_UNPACKING_RATIO = 4  # typical of text; it only sizes shards and progress bars


def estimated_size(sources: Sequence[Source]) -> int:
    """Roughly how many bytes the files hold once unpacked."""
    return sum(s.size * (_UNPACKING_RATIO if is_packed(s) else 1) for s in sources)
