"""The files behind the names, folders and globs that a user gives."""

import errno
import glob
import lzma
import os
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO

import pyarrow as pa

from syntope_core import files
from syntope_core.errors import InputError, suggestion

_MAGIC = {
    "gzip": rb"\x1f\x8b",
    "xz": rb"\xfd7zXZ\x00",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",  # a frame, or a skippable frame
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",  # a block, or the end of an empty stream
}
# What lies beside the data in a download or in the output folder of a batch job.
_NOT_DATA = re.compile(r"[._].*|(readme|licen[cs]e|copying)(\..*)?", re.IGNORECASE)
_BAD_NAMES = (errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG, errno.ELOOP, errno.EINVAL)


@dataclass(frozen=True)
class Source:
    uri: str
    size: int
    stamp: str  # changes whenever the content does

    def compression(self) -> str | None:
        """Told by the first bytes, so that a file's name need not be truthful."""
        with _failures_named(self.uri), files.reader(self.uri) as stream:
            head = stream.read(16)
        return next((name for name, magic in _MAGIC.items() if re.match(magic, head)), None)

    def chunks(self, size: int = 1 << 16) -> Iterator[bytes]:
        """The content, unpacked. A damaged archive is an error that says how far it went."""
        compression, lines = self.compression(), 0
        with _failures_named(self.uri), files.reader(self.uri) as raw:
            stream = _unpacked(raw, compression)
            try:
                while chunk := stream.read(size):
                    lines += chunk.count(b"\n")
                    yield chunk
            except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
                if compression is None:
                    raise
                raise InputError(
                    f"{self.uri}, line {lines + 1} or soon after: the {compression} archive is "
                    f"truncated or damaged ({error})"
                ) from None

    def read(self, start: int, size: int) -> bytes:
        """A range of the file as it is stored."""
        with _failures_named(self.uri), files.reader(self.uri) as stream:
            stream.seek(start)
            return stream.read(size)

    def line_at(self, offset: int) -> int:
        """The number of the line that holds a byte of the unpacked content."""
        line, after_cr = 1, False
        for chunk in self.chunks():
            head = chunk[:offset]
            line += line_ends(head) - (after_cr and head.startswith(b"\n"))
            offset, after_cr = offset - len(head), head.endswith(b"\r")
            if not offset:
                break
        return line

    def check_unchanged(self) -> None:
        with _failures_named(self.uri):
            now = _describe(self.uri)
        if now != self:
            raise InputError(f"{self.uri} changed while it was being read; run the job again")


def line_ends(data: bytes) -> int:
    """LF, CR and CRLF each end a line."""
    return data.count(b"\n") + data.count(b"\r") - data.count(b"\r\n")


def find(
    names: Sequence[str], permit: Callable[[str], None] = lambda uri: None
) -> tuple[list[Source], list[str]]:
    """Each file once, sorted, and notes on what was left out. `permit` can refuse a place."""
    found: dict[str, Source] = {}
    left_out: dict[str, list[str]] = {"not data": [], "empty": [], "given twice": []}
    for name in names:
        permit(name)
        with _failures_named(name):
            data, other = _expand(name)
            for uri in data + other:
                permit(uri)
            sources = [_describe(uri) for uri in data]
        if not sources:
            raise InputError(f"{name}: no corpus files there")
        if not any(source.size for source in sources):
            raise InputError(f"{name}: the file is empty")
        left_out["not data"] += other
        for source in sources:
            identity = files.resolved(source.uri)
            if not source.size:
                left_out["empty"].append(source.uri)
            elif identity in found:
                left_out["given twice"].append(source.uri)
            else:
                found[identity] = source
    notes = [
        f"left out {len(uris)} file(s) as {reason}: {', '.join(uris[:3])}"
        + (", …" if len(uris) > 3 else "")
        for reason, uris in left_out.items()
        if uris
    ]
    return sorted(found.values(), key=lambda source: source.uri), notes


def _expand(name: str) -> tuple[list[str], list[str]]:
    """The data files that a name stands for, and the other files among them."""
    filesystem, path = files.locate(name)
    literal = filesystem.exists(path) or not glob.has_magic(name)
    if literal and not filesystem.isdir(path):
        return [files.absolute(name)], []
    data: list[str] = []
    other: list[str] = []
    for match in [path] if literal else sorted(filesystem.glob(path)):
        root = match if literal else os.path.dirname(match)
        inside = filesystem.find(match)
        stores = tuple(f.removesuffix("store.json") for f in inside if f.endswith("/store.json"))
        for file in (file for file in inside if not file.startswith(stores)):
            parts = os.path.relpath(file, root).split("/")
            uri = file if files.is_local(name) else filesystem.unstrip_protocol(file)
            (other if any(map(_NOT_DATA.fullmatch, parts)) else data).append(uri)
    return data, other


def _describe(uri: str) -> Source:
    if files.is_local(uri):
        status = os.stat(uri)
        if not os.path.isfile(uri):
            raise InputError(f"{uri} is not a regular file; save its content to one first")
        # The inode's change time catches an edit that kept the size and the modification time.
        return Source(uri, status.st_size, f"{status.st_mtime_ns}-{status.st_ctime_ns}")
    filesystem, path = files.locate(uri)
    return Source(uri, filesystem.size(path), str(filesystem.ukey(path)))


def _unpacked(raw: BinaryIO, compression: str | None) -> Any:
    if compression is None:
        return raw
    if compression == "xz":
        return lzma.LZMAFile(raw)
    return pa.CompressedInputStream(pa.PythonFile(raw, mode="r"), compression)


@contextmanager
def _failures_named(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        folder, base = os.path.split(name)
        beside = os.listdir(folder or ".") if os.path.isdir(folder or ".") else []
        raise InputError(f"{name}: no such file{suggestion(base, set(beside) - {base})}") from None
    except OSError as error:
        if not isinstance(error, PermissionError) and error.errno not in _BAD_NAMES:
            raise OSError(f"{name}: cannot be read ({error})") from None
        raise InputError(f"{name}: cannot be read ({error.strerror or error})") from None
