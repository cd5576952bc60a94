"""Files by local path or s3:// URI. A file is either absent or whole, never part-written."""

import os
import posixpath
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

import pyarrow as pa
from fsspec.implementations.local import LocalFileSystem

from syntope_core.errors import InputError


def is_local(uri: str) -> bool:
    scheme, found, rest = uri.partition("://")
    if found and scheme not in ("s3", "file"):
        raise InputError(f"syntope reads local paths and s3:// URIs, and not {scheme[:20]}://")
    if scheme == "s3" and found and any(mark in rest.partition("/")[0] for mark in ":@"):
        raise InputError("an s3:// URI must not hold keys; use the AWS_… environment variables")
    return not found or scheme == "file"


def absolute(uri: str) -> str:
    """A form of the URI that means the same from any working folder, and has no `..`."""
    if is_local(uri):
        return os.path.abspath(os.path.expanduser(uri.removeprefix("file://")))
    return "s3:/" + posixpath.normpath("/" + uri.removeprefix("s3://").lstrip("/"))


def locate(uri: str) -> tuple[Any, str]:
    """The file system that holds a URI, and the path inside it."""
    if is_local(uri):
        return LocalFileSystem(), absolute(uri)
    from syntope_core import s3

    return s3.filesystem(), absolute(uri).removeprefix("s3://")


def resolved(uri: str) -> str:
    """What a URI really names, once symbolic links are followed."""
    return os.path.realpath(absolute(uri)) if is_local(uri) else absolute(uri)


def is_under(uri: str, folders: Sequence[str]) -> bool:
    return any(f"{resolved(uri)}/".startswith(f"{resolved(f).rstrip('/')}/") for f in folders)


def exists(uri: str) -> bool:
    filesystem, path = locate(uri)
    return bool(filesystem.exists(path))


def names_in(folder: str) -> list[str]:
    """The sorted names in a folder, and none if it is missing."""
    filesystem, path = locate(folder)
    try:
        entries = os.listdir(path) if is_local(folder) else filesystem.ls(path, detail=False)
    except FileNotFoundError:
        return []
    names = (entry.rpartition("/")[2] for entry in entries)
    return sorted(name for name in names if not name.endswith(".draft"))


def reader(uri: str) -> BinaryIO:
    filesystem, path = locate(uri)
    return open(path, "rb") if is_local(uri) else filesystem.open(path, "rb", block_size=1 << 18)


def for_arrow(uri: str) -> pa.NativeFile:
    """A local file is mapped, so that reading it copies nothing."""
    return pa.memory_map(absolute(uri)) if is_local(uri) else pa.PythonFile(reader(uri), mode="r")


def read(uri: str) -> bytes:
    filesystem, path = locate(uri)
    return filesystem.cat_file(path)


@contextmanager
def _draft(path: str) -> Iterator[str]:
    """A hidden name beside a local path, to write under before the file is published."""
    folder = os.path.dirname(path)
    os.makedirs(folder, exist_ok=True)
    draft = os.path.join(folder, f".{uuid.uuid4().hex}.draft")
    try:
        yield draft
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)


@contextmanager
def writer(uri: str) -> Iterator[BinaryIO]:
    """A stream whose content replaces the file once the block ends without an error."""
    filesystem, path = locate(uri)
    if is_local(uri):
        with _draft(path) as draft:
            with open(draft, "wb") as stream:
                yield stream
            os.replace(draft, path)
        return
    upload = filesystem.open(path, "wb", autocommit=False)
    try:
        with upload:
            yield upload
    except BaseException:
        with suppress(OSError):
            upload.discard()
        raise
    upload.commit()


def write(uri: str, content: bytes, durable: bool = False) -> None:
    if is_local(uri):
        with writer(uri) as stream:
            stream.write(content)
            if durable:  # so that a power cut leaves the old file or the new, and no empty one
                stream.flush()
                os.fsync(stream.fileno())
    else:
        filesystem, path = locate(uri)
        filesystem.pipe_file(path, content)


def create(uri: str, content: bytes) -> bool:
    """Write a file unless it exists. Of several callers at once, exactly one gets True."""
    filesystem, path = locate(uri)
    try:
        if is_local(uri):
            with _draft(path) as draft:
                write(draft, content, durable=True)
                os.link(draft, path)
        else:
            filesystem.pipe_file(path, content, mode="create")
    except OSError:
        # s3fs reports a lost race as EINVAL, so look at the file and not at the error.
        if filesystem.exists(path):
            return False
        raise
    return True


def move(source: str, target: str) -> None:
    """Within one file system. Doing it again changes nothing."""
    (filesystem, old), (_, new) = locate(source), locate(target)
    try:
        if is_local(source):
            os.makedirs(os.path.dirname(new), exist_ok=True)
            os.replace(old, new)
        else:
            filesystem.cp_file(old, new)
    except FileNotFoundError:
        if not exists(target):
            raise


def remove(uri: str) -> int:
    """Remove a file or a folder with all that it holds, if it exists. Returns the bytes freed."""
    filesystem, path = locate(uri)
    found = {}
    with suppress(FileNotFoundError):
        found = filesystem.find(path, detail=True)
    if is_local(uri) and os.path.isdir(path):
        shutil.rmtree(path, ignore_errors=True)  # a task that was given up may still be writing
    elif found:
        with suppress(FileNotFoundError):
            filesystem.rm_file(path) if is_local(uri) else filesystem.rm(list(found))
    return sum(entry["size"] for entry in found.values())
