"""Files by path or URL, through fsspec. A file is either absent or whole, never part-written."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

import fsspec
from fsspec.implementations.local import LocalFileSystem


def locate(uri: str) -> tuple[Any, str]:
    """The file system that holds a URI, and the path inside it."""
    if "://" not in uri:  # fsspec would read "::" in a local name as a chain of protocols
        return LocalFileSystem(), os.path.abspath(os.path.expanduser(uri))
    filesystem, path = fsspec.core.url_to_fs(uri)
    return filesystem, path


def is_local(uri: str) -> bool:
    return isinstance(locate(uri)[0], LocalFileSystem)


def absolute(uri: str) -> str:
    """A form of the URI that means the same from any working folder."""
    return locate(uri)[1] if is_local(uri) else uri.rstrip("/")


def exists(uri: str) -> bool:
    filesystem, path = locate(uri)
    return bool(filesystem.exists(path))


def names_in(folder: str) -> list[str]:
    """The sorted names in a folder, and none if it is missing."""
    filesystem, path = locate(folder)
    filesystem.invalidate_cache(path)
    try:
        return sorted(entry.rsplit("/", 1)[-1] for entry in filesystem.ls(path, detail=False))
    except FileNotFoundError:
        return []


def reader(uri: str) -> BinaryIO:
    filesystem, path = locate(uri)
    stream: BinaryIO = filesystem.open(path, "rb")
    return stream


def read(uri: str) -> bytes:
    with reader(uri) as stream:
        return stream.read()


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
    if isinstance(filesystem, LocalFileSystem):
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
        upload.discard()
        raise
    upload.commit()


def write(uri: str, content: bytes) -> None:
    with writer(uri) as stream:
        stream.write(content)


def create(uri: str, content: bytes) -> bool:
    """Write a file unless it exists. Of several callers at once, exactly one gets True."""
    filesystem, path = locate(uri)
    try:
        if isinstance(filesystem, LocalFileSystem):
            with _draft(path) as draft:
                write(draft, content)
                os.link(draft, path)
        else:
            filesystem.pipe_file(path, content, mode="create")
    except OSError:
        # s3fs reports a lost race as EINVAL, so look at the file and not at the error.
        filesystem.invalidate_cache(path)
        if filesystem.exists(path):
            return False
        raise
    return True


def remove(uri: str) -> None:
    """Remove a file or a folder with all that it holds, if it exists."""
    filesystem, path = locate(uri)
    with suppress(FileNotFoundError):
        filesystem.rm(path, recursive=True)
