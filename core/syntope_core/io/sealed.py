"""Files with checksums: caches, checkpoints, and what shards hand to each other.

A file is one or more sections, each of which can be read and verified without the others:

    section 0 | section 1 | … | seal of … | seal of section 1 | seal of section 0

A seal has its section's start, size and CRC-32. Reading a file that is missing, cut short,
changed or misplaced raises `DamagedFile`.
"""

import io
import os
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, BinaryIO

import pyarrow as pa
from pydantic import TypeAdapter

from syntope_core.errors import DamagedFile
from syntope_core.io import files

_SEAL = struct.Struct("<QQI")
# A search maps its large sections again in every sweep. A process verifies one of over so many
# bytes only once, for as long as its file stays the same.
_LARGE = 1 << 20
_verified: set[tuple[object, ...]] = set()


def _initial_checksum(uri: str, section: int) -> int:
    """It depends on the file's place in its store, so a sound file in the wrong place is refused.

    The store's own location is left out, so that a store can be moved.
    """
    place = re.sub(r".*/(?=(cache|scratch)/)", "", uri)
    return zlib.crc32(os.fsencode(f"{place} {section}")) or 1  # zeros must not be a valid seal


class Sections(io.RawIOBase):
    """A stream that is cut into sections as it is written."""

    def __init__(self, stream: BinaryIO, uri: str) -> None:
        self._uri = uri
        self._stream = stream
        self.seals: list[bytes] = []
        self._start = 0
        self._size = 0
        self._checksum = _initial_checksum(uri, 0)

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        size = memoryview(data).nbytes
        self._stream.write(data)
        self._checksum = zlib.crc32(data, self._checksum)
        self._size += size
        return size

    def end_section(self) -> None:
        self.seals.append(_SEAL.pack(self._start, self._size, self._checksum))
        self._start += self._size
        self._size = 0
        self._checksum = _initial_checksum(self._uri, len(self.seals))


@contextmanager
def writer(uri: str) -> Iterator[Sections]:
    """If its folder is removed meanwhile, as by `clean`, the file counts as damaged."""
    with _absence_as_damage(uri), files.writer(uri) as stream:
        sections = Sections(stream, uri)
        yield sections
        stream.write(b"".join(reversed(sections.seals)))


def read(uri: str, section: int = 0) -> pa.Buffer:
    """A verified section. A local file is mapped, so that reading it copies nothing."""
    with _absence_as_damage(uri):
        if not files.is_local(uri):
            return _section_from_s3(uri, section)
        whole, status = _mapped(uri)
    start, size, checksum = _seal(whole, section, uri)
    content = whole.slice(start, size)
    identity = status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns, section
    if identity not in _verified:
        _verify(content, checksum, uri, section)
        if size > _LARGE:
            _verified.add(identity)
    return content


def read_all(uri: str) -> list[pa.Buffer]:
    """Every section, verified."""
    with _absence_as_damage(uri):
        whole = _mapped(uri)[0] if files.is_local(uri) else pa.py_buffer(files.read(uri))
    sections: list[pa.Buffer] = []
    unread = whole.size
    while unread or not sections:
        start, size, checksum = _seal(whole, len(sections), uri)
        _verify(whole.slice(start, size), checksum, uri, len(sections))
        sections.append(whole.slice(start, size))
        unread -= size + _SEAL.size
    return sections


@contextmanager
def _absence_as_damage(uri: str) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, NotADirectoryError):
        raise DamagedFile(uri) from None


def _mapped(uri: str) -> tuple[pa.Buffer, os.stat_result]:
    with pa.memory_map(files.absolute(uri)) as mapped:
        return mapped.read_buffer(), os.fstat(mapped.fileno())


def _seal(whole: pa.Buffer, section: int, uri: str) -> tuple[int, int, int]:
    """A section's start, size and checksum, from the whole file."""
    seal_start = whole.size - _SEAL.size * (section + 1)
    if seal_start < 0:
        raise DamagedFile(uri)
    start, size, checksum = _SEAL.unpack_from(whole, seal_start)
    if start + size > seal_start:
        raise DamagedFile(uri)
    return start, size, checksum


def _section_from_s3(uri: str, section: int) -> pa.Buffer:
    """Two requests: the seals from the section's own to the file's end, and then the section."""
    filesystem, path = files.locate(uri)
    wanted = _SEAL.size * (section + 1)
    seals = filesystem.read_range(path, f"-{wanted}")
    if len(seals) < wanted:
        raise DamagedFile(uri)
    start, size, checksum = _SEAL.unpack_from(seals)
    if not size or start + size >= 2**63:  # S3 would refuse such a range, or ignore it
        raise DamagedFile(uri)
    content = pa.py_buffer(filesystem.read_range(path, f"{start}-{start + size - 1}"))
    _verify(content, checksum, uri, section)
    return content


def _verify(content: pa.Buffer, checksum: int, uri: str, section: int) -> None:
    if zlib.crc32(content, _initial_checksum(uri, section)) != checksum:
        raise DamagedFile(uri)


@cache
def _adapter(value_type: Any) -> TypeAdapter[Any]:
    return TypeAdapter(value_type)


def write_value(uri: str, value: Any, value_type: Any) -> None:
    """A small value, as JSON in one section."""
    with writer(uri) as sections:
        sections.write(_adapter(value_type).dump_json(value))
        sections.end_section()


def read_value(uri: str, value_type: Any) -> Any:
    return _adapter(value_type).validate_json(read(uri).to_pybytes())
