"""Files with checksums, for caches, checkpoints and the data that tasks hand to each other.

A file is one or more sections, each of which can be read and verified without the others:

    section 0 | section 1 | … | seal of … | seal of section 1 | seal of section 0

A section's seal holds its start, size and CRC-32. The seals have a fixed size and come in reverse
order, so a seal is found by counting back from the file's end. Reading a file that is missing, cut
short, changed or in the wrong place raises `DamagedFile`.
"""

import io
import os
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, BinaryIO

import pyarrow as pa
from pydantic import TypeAdapter
from zlib_ng.zlib_ng import crc32  # the same sums as zlib's, five times as fast

from syntope_core.errors import DamagedFile, MissingFile
from syntope_core.io import files

_SEAL = struct.Struct("<QQI")  # start, size, checksum
# A search maps the same large sections again in every sweep. So a process verifies a section of
# over this many bytes only once, for as long as its file stays the same.
_LARGE_SECTION = 1 << 20
_Identity = tuple[int, ...] | None  # of a local file as it is now; a download has none
_verified: set[tuple[_Identity, int]] = set()


def _initial_checksum(uri: str, section: int) -> int:
    """The value that a section's CRC-32 starts from: a hash of its file's path and its number.

    So an intact file that lies in the wrong place fails its check. Only the path within the store
    counts, so that a whole store can be moved.
    """
    place = re.sub(r".*/(?=(cache|scratch)/)", "", uri)
    return crc32(os.fsencode(f"{place} {section}")) or 1  # zeros must not be a valid seal


class SectionWriter(io.RawIOBase):
    """The stream that a sealed file is written to. Call `end_section` after each section."""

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
        self._checksum = crc32(data, self._checksum)
        self._size += size
        return size

    def end_section(self) -> None:
        self.seals.append(_SEAL.pack(self._start, self._size, self._checksum))
        self._start += self._size
        self._size = 0
        self._checksum = _initial_checksum(self._uri, len(self.seals))


@contextmanager
def writer(uri: str) -> Iterator[SectionWriter]:
    """Write a sealed file. If `clean` removes its folder meanwhile, this raises `DamagedFile`."""
    with _absence_as_damage(uri), files.writer(uri) as stream:
        sections = SectionWriter(stream, uri)
        yield sections
        stream.write(b"".join(reversed(sections.seals)))


def read(uri: str, section: int = 0) -> pa.Buffer:
    """Read and verify one section. A local file is mapped into memory, so nothing is copied."""
    return read_sections(uri, range(section, section + 1))[0]


def read_sections(uri: str, sections: range) -> list[pa.Buffer]:
    """Read and verify some consecutive sections, as `read` does one."""
    with _absence_as_damage(uri):
        if not files.is_local(uri):
            return _sections_from_s3(uri, sections)
        whole, identity = _map_file(uri)
    return [_verified_section(whole, identity, section, uri) for section in sections]


def read_all(uri: str) -> list[pa.Buffer]:
    """Read and verify every section of a file. On S3 that takes one request."""
    with _absence_as_damage(uri):
        whole, identity = _map_file(uri) if files.is_local(uri) else _download(uri)
    sections: list[pa.Buffer] = []
    unread = whole.size
    while unread or not sections:
        sections.append(_verified_section(whole, identity, len(sections), uri))
        unread -= sections[-1].size + _SEAL.size
    return sections


def _verified_section(whole: pa.Buffer, identity: _Identity, section: int, uri: str) -> pa.Buffer:
    start, size, checksum = _read_seal(whole, section, uri)
    content = whole.slice(start, size)
    if (identity, section) not in _verified:
        _verify(content, checksum, uri, section)
        if identity and size > _LARGE_SECTION:
            _verified.add((identity, section))
    return content


@contextmanager
def _absence_as_damage(uri: str) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, NotADirectoryError):
        raise MissingFile(uri) from None


def _map_file(uri: str) -> tuple[pa.Buffer, _Identity]:
    """Map a local file into memory."""
    with pa.memory_map(files.absolute(uri)) as mapped:
        status = os.fstat(mapped.fileno())
        identity = status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns
        return mapped.read_buffer(), identity


def _download(uri: str) -> tuple[pa.Buffer, _Identity]:
    return pa.py_buffer(files.read(uri)), None


def _read_seal(whole: pa.Buffer, section: int, uri: str) -> tuple[int, int, int]:
    """A section's start, size and checksum, from the whole file."""
    seal_start = whole.size - _SEAL.size * (section + 1)
    if seal_start < 0:
        raise DamagedFile(uri)
    start, size, checksum = _SEAL.unpack_from(whole, seal_start)
    if start + size > seal_start:
        raise DamagedFile(uri)
    return start, size, checksum


def _sections_from_s3(uri: str, sections: range) -> list[pa.Buffer]:
    """Read sections in two requests: the file's end, back to their seals, and then their bytes."""
    filesystem, path = files.locate(uri)
    wanted = _SEAL.size * sections.stop
    end_of_file = filesystem.read_range(path, f"-{wanted}")
    if len(end_of_file) < wanted:
        raise DamagedFile(uri)
    seals = list(_SEAL.iter_unpack(end_of_file[: _SEAL.size * len(sections)]))[::-1]
    first = min(start for start, _, _ in seals)
    end = max(start + size for start, size, _ in seals)
    if not first < end < 2**63:  # S3 would refuse such a range, or ignore it
        raise DamagedFile(uri)
    span = memoryview(filesystem.read_range(path, f"{first}-{end - 1}"))
    contents = []
    for section, (start, size, checksum) in zip(sections, seals, strict=True):
        contents.append(pa.py_buffer(span[start - first : start - first + size]))
        _verify(contents[-1], checksum, uri, section)
    return contents


def _verify(content: pa.Buffer, checksum: int, uri: str, section: int) -> None:
    if crc32(content, _initial_checksum(uri, section)) != checksum:
        raise DamagedFile(uri)


@cache
def _json_adapter(value_type: Any) -> TypeAdapter[Any]:
    return TypeAdapter(value_type)


def write_value(uri: str, value: Any, value_type: Any) -> None:
    """Write a small value as a sealed file of JSON. pydantic must be able to dump `value_type`."""
    with writer(uri) as sections:
        sections.write(_json_adapter(value_type).dump_json(value))
        sections.end_section()


def read_value(uri: str, value_type: Any) -> Any:
    """Read a value that `write_value` wrote with the same `value_type`."""
    return _json_adapter(value_type).validate_json(read_all(uri)[0].to_pybytes())
