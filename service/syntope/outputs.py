"""Writing the file that a user names for a result, without losing anyone's work.

A file is replaced only if it is still as syntope wrote it, and the file itself tells that. On a
disk, the microseconds of its modification time are a checksum of its content. On S3 it has a mark
in its metadata, which an upload of an edited copy lacks.
"""

import io
import os
import shutil
import stat
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from hashlib import file_digest
from tempfile import TemporaryFile
from typing import Any, BinaryIO, cast

from xopen import xopen

from syntope_core.errors import InputError
from syntope_core.io import files

_MARK_ON_S3 = {"written-by": "syntope"}
_KEPT_BY_THE_STORE = {
    "runs": "inside a run, and runs never change",
    "labels": "among the store's labels",
    **dict.fromkeys(["store.json", "names", "keys", "active"], "among the store's own records"),
}
_OPEN_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/")
_COMPRESSIONS = ("gz", "bz2", "xz", "zst")
_FORMAT_OF_SUFFIX = {"vrt": "vertical", "vert": "vertical", "ndjson": "jsonl"}


def without_compression(uri: str) -> str:
    """A file's name without a suffix such as .gz."""
    stem, _, suffix = uri.rpartition(".")
    return stem if suffix.lower() in _COMPRESSIONS else uri


def format_by_name(to: object, formats: Sequence[str], default: str | None = None) -> str:
    """The one of some formats that a file's suffix names. A stream has no suffix."""
    name = os.fspath(to) if isinstance(to, str | os.PathLike) else ""
    suffix = os.path.splitext(without_compression(name))[1][1:].lower()
    format = _FORMAT_OF_SUFFIX.get(suffix, suffix)
    if format in formats:
        return format
    if default is None:
        raise InputError(
            f"this needs --format, or a file whose suffix tells it: one of {', '.join(formats)}"
        )
    return default


@contextmanager
def open_output(
    uri: str, overwrite: bool, inputs: Iterable[str] = (), store: str | None = None
) -> Iterator[BinaryIO]:
    """A stream whose content becomes the file once the block ends without an error.

    A suffix such as .gz has it compressed. Not even `overwrite` lets it replace one of the
    `inputs`, or change what `store` keeps.
    """
    uri = files.tidied(uri)
    if any(_is_same_file(uri, source) for source in inputs):
        raise InputError(f"{uri} is an input of this run; export elsewhere")
    for name, what in _KEPT_BY_THE_STORE.items():
        if store and files.is_under(uri, [f"{store}/{name}"]):
            raise InputError(f"{uri} is {what}; export elsewhere")
    opened: AbstractContextManager[BinaryIO]
    try:
        if not files.is_local(uri):
            if not overwrite:
                require_unedited(uri)
            opened = files.writer(uri, metadata=_MARK_ON_S3)
        elif _is_stream(uri):
            opened = io.BufferedWriter(_AppendOnly(uri, "a"))
        else:
            opened = _local_file(files.resolved(uri), overwrite)
        with opened as file, _compressing(file, uri) as stream:
            yield stream
    except (IsADirectoryError, NotADirectoryError, FileExistsError, PermissionError) as error:
        raise InputError(f"cannot write to {uri}: {error.strerror or error}") from None


def require_unedited(uri: str, replacement: bytes | None = None) -> None:
    """Refuse to go on if replacing a file could lose work. `replacement` is the new digest."""
    filesystem, path = files.locate(files.tidied(uri))
    if not files.is_local(uri):
        entry = filesystem.head(path)
        if not entry or not entry["size"] or _MARK_ON_S3.items() <= entry["metadata"].items():
            return
    elif _is_stream(path) or not os.path.exists(path) or not os.path.getsize(path):
        return
    else:
        with open(path, "rb") as stream:
            digest = _digest(stream)
        microseconds = os.stat(path).st_mtime_ns // 1000 % 10**6
        if digest == replacement or microseconds == _as_microseconds(digest):
            return
    raise InputError(
        f"{uri} has been edited, or syntope did not write it; name another file, or add "
        "--overwrite (in Python, overwrite=True) to replace it"
    )


@contextmanager
def _compressing(file: BinaryIO, uri: str) -> Iterator[BinaryIO]:
    if without_compression(uri) == uri:
        yield file
        return
    with xopen(file, "wb", threads=0, format=uri.rpartition(".")[2].lower()) as stream:
        yield cast(BinaryIO, _Unseekable(stream))


class _Unseekable(io.BufferedIOBase):
    """A gzip stream says that it can seek, but cannot go back as `zipfile` then would."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        return int(self._stream.write(data))


def _is_same_file(uri: str, other: str) -> bool:
    with suppress(OSError):
        return os.path.samefile(uri, other)
    return uri == other


def _is_stream(path: str) -> bool:
    """Whether a path is a pipe or a device, or a name for a file that the shell has opened."""
    is_special = os.path.exists(path) and not os.path.isfile(path)
    return is_special or path.startswith(_OPEN_DESCRIPTORS)


class _AppendOnly(io.FileIO):
    """A stream with no position. /dev/null's is always 0, which would mislead `zipfile`."""

    def tell(self) -> int:
        raise io.UnsupportedOperation("a stream has no position")


@contextmanager
def _local_file(path: str, overwrite: bool) -> Iterator[BinaryIO]:
    """The content gathers in a file without a name, so a command that is killed leaves nothing."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with TemporaryFile(dir=os.path.dirname(path)) as content:
        yield content
        content.seek(0)
        digest = _digest(content)
        if not overwrite:
            require_unedited(path, digest)
        content.seek(0)
        _put_in_place(content, path)
    with suppress(PermissionError):  # only a file's owner may set its times
        now = time.time_ns() // 1000
        marked = now - (now - _as_microseconds(digest)) % 10**6  # within the last second
        os.utime(path, ns=(now * 1000, marked * 1000))


def _put_in_place(content: BinaryIO, path: str) -> None:
    """Create or replace a file. It keeps its mode, its owner and any other names that it has."""
    old = os.stat(path) if os.path.exists(path) else None
    if old and not (old.st_mode & 0o222 and os.access(path, os.W_OK)):  # root has any access
        raise InputError(f"cannot write to {path}: it is read-only")
    has_other_names = old and old.st_nlink > 1
    with open(path, "wb") if has_other_names else files.writer(path, durable=True) as stream:
        if old:
            with suppress(PermissionError):
                os.fchmod(stream.fileno(), stat.S_IMODE(old.st_mode))
                os.fchown(stream.fileno(), -1, old.st_gid)
                os.fchown(stream.fileno(), old.st_uid, -1)
        shutil.copyfileobj(content, stream)


def _digest(stream: Any) -> bytes:
    return file_digest(stream, "sha256").digest()


def _as_microseconds(digest: bytes) -> int:
    """Never 0, which every file has on a file system that keeps whole seconds."""
    return 1 + int.from_bytes(digest) % (10**6 - 1)
