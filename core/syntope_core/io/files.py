"""Reading and writing files by local path or s3:// URI.

A file that is written here is either absent or whole: no reader ever sees part of one.
"""

import errno
import io
import logging
import os
import posixpath
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO, TypeVar, cast

from fsspec.implementations.local import LocalFileSystem

from syntope_core.errors import InputError, StorageError

T = TypeVar("T")
R = TypeVar("R")
REQUESTS_AT_ONCE = 32  # to S3, from one process


def is_local(uri: str) -> bool:
    """Whether a URI is a local path, and not on S3. Any other kind of URI is an `InputError`."""
    scheme, has_scheme, rest = uri.partition("://")
    if has_scheme and scheme not in ("s3", "file"):
        raise InputError(f"syntope reads local paths and s3:// URIs, and not {scheme[:20]}://")
    if scheme == "s3" and has_scheme and any(mark in rest.partition("/")[0] for mark in ":@"):
        raise InputError("an s3:// URI must not hold keys; use the AWS_… environment variables")
    return not has_scheme or scheme == "file"


def absolute(uri: str) -> str:
    """A form of the URI that means the same from any working folder, and has no `..`."""
    if is_local(uri):
        return os.path.abspath(os.path.expanduser(uri.removeprefix("file://")))
    if {".", ".."} & set(uri.split("/")):
        return tidied(uri)
    return "s3://" + uri.removeprefix("s3://").strip("/")  # `//` can be part of a key


def places_for(name: str, folders: Sequence[str]) -> list[str]:
    """What a name stands for in each of some folders. An absolute name has just one place."""
    if name.startswith(("/", "~")) or "://" in name:
        return [absolute(name)]
    return list(dict.fromkeys(absolute(f"{folder.rstrip('/')}/{name}") for folder in folders))


def tidied(uri: str) -> str:
    """As `absolute`, for a place that syntope will write to. It has no `//` either."""
    if is_local(uri):
        return absolute(uri)
    return "s3:/" + posixpath.normpath("/" + uri.removeprefix("s3://").lstrip("/"))


def locate(uri: str) -> tuple[Any, str]:
    """The fsspec file system that holds a URI, and the path inside that file system."""
    if is_local(uri):
        return LocalFileSystem(), absolute(uri)
    from syntope_core.io import s3

    return s3.filesystem(), uri.removeprefix("s3://")


def resolved(uri: str) -> str:
    """What a URI really names, once symbolic links are followed."""
    return os.path.realpath(absolute(uri)) if is_local(uri) else absolute(uri)


def is_under(uri: str, folders: Sequence[str]) -> bool:
    """Whether a URI is one of the folders or lies within one, once symbolic links are followed."""
    return any(f"{resolved(uri)}/".startswith(f"{resolved(f).rstrip('/')}/") for f in folders)


def side_by_side(request: Callable[[T], R], items: Sequence[T], uri: str) -> list[R]:
    """The result of a request for each item. If `uri` is on S3, the requests wait together."""
    if is_local(uri) or len(items) < 2:
        return list(map(request, items))
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as threads:
        return list(threads.map(request, items))


def exists(uri: str) -> bool:
    """Whether there is such a file or local folder."""
    filesystem, path = locate(uri)
    return bool(filesystem.exists(path) if is_local(uri) else filesystem.head(path))


def names_in(folder: str, after: str = "") -> list[str]:
    """The sorted names in a folder that come `after` one. Unfinished drafts are left out.

    A missing folder has no names.
    """
    filesystem, path = locate(folder)
    try:
        if is_local(folder):
            names = [name for name in os.listdir(path) if name > after]
        else:
            keys = filesystem.keys(f"{path}/", "/", after and f"{path}/{after}")
            names = [key[len(path) + 1 :].rstrip("/") for key, _ in keys]
    except (FileNotFoundError, NotADirectoryError):
        return []
    # S3 consoles mark a folder with an empty key such as `scratch/`, which is listed with the
    # name "". A caller that joined such a name, or a dot, to the folder would get the whole folder.
    real = {name for name in names if name.strip("./") and not name.endswith(".draft")}
    return sorted(real)


class WatchedStream(io.RawIOBase):
    """An open file that records each failure of its storage in a list, and also raises it.

    The list lets a caller learn of a failure that a library caught or disguised. See
    `failures_of_storage`.
    """

    def __init__(self, stream: BinaryIO, uri: str, failures: list[StorageError]) -> None:
        self._stream = stream
        self._uri = uri
        self._failures = failures

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._stream.seek(offset, whence)

    def tell(self) -> int:
        return self._stream.tell()

    def read(self, size: int = -1) -> bytes:
        try:
            return self._stream.read(size)
        except StorageError as error:
            failure = error
        except OSError as error:
            failure = StorageError(f"the storage of {self._uri} failed in mid-read: {error}")
        self._failures.append(failure)
        raise failure


@contextmanager
def failures_of_storage() -> Iterator[list[StorageError]]:
    """Yield a list for failures of storage. If any is recorded, the block raises the first.

    That failure replaces whatever the block itself returned or raised. Libraries such as `zipfile`
    take any failed read for a damaged file, which would blame the user's input for a fault of S3.
    """
    failures: list[StorageError] = []
    try:
        yield failures
    except Exception:
        if not failures:
            raise
    if failures:
        raise failures[0] from None


@contextmanager
def reader(uri: str) -> Iterator[BinaryIO]:
    """Open a file to read and seek in. If its storage fails, the block raises `StorageError`."""
    filesystem, path = locate(uri)
    # Read-ahead on S3 is kept short, since most readers want only a file's first lines or a range.
    options = {} if is_local(uri) else {"block_size": 1 << 18}
    with filesystem.open(path, "rb", **options) as opened, failures_of_storage() as failures:
        yield cast(BinaryIO, WatchedStream(opened, uri, failures))


def read(uri: str) -> bytes:
    """A file's whole content."""
    filesystem, path = locate(uri)
    return filesystem.cat_file(path) if is_local(uri) else filesystem.read_range(path)


@contextmanager
def _draft(path: str) -> Iterator[str]:
    """Yield a hidden temporary name beside a local path. A file left under that name is removed."""
    folder = os.path.dirname(path)
    os.makedirs(folder, exist_ok=True)
    draft = os.path.join(folder, f".{uuid.uuid4().hex}.draft")
    try:
        yield draft
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)


def _sync(path: str) -> None:
    """Wait until a file's content, or the names in a folder, are on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # some network file systems cannot sync a folder
            raise
    finally:
        os.close(descriptor)


@contextmanager
def writer(
    uri: str,
    durable: bool = False,
    metadata: dict[str, str] | None = None,
    part_size: int | None = None,
) -> Iterator[BinaryIO]:
    """A stream whose content replaces the file once the block ends without an error.

    With `durable`, a local file has reached the disk by then, and a power cut on the way leaves the
    old file or the new one, never an empty one. `metadata` is for a file on S3, and so is
    `part_size`, the bytes that are held before they are sent.
    """
    filesystem, path = locate(uri)
    if is_local(uri):
        with _draft(path) as draft:
            with open(draft, "wb") as stream:
                yield stream
            if durable:
                _sync(draft)
            os.replace(draft, path)
        if durable:
            _sync(os.path.dirname(path))
        return
    from syntope_core.io import s3

    options = {"Metadata": metadata} if metadata else {}
    part_size = part_size or s3.LARGEST_PUT
    upload = filesystem.open(path, "wb", block_size=part_size, autocommit=False, **options)
    try:
        yield upload
        upload.autocommit = True  # only now, so that nothing publishes part of the file
        upload.close()
    except BaseException:
        with suppress(OSError):
            upload.discard()
        upload.closed = True
        raise


def write(uri: str, content: bytes, durable: bool = False) -> None:
    """Create or replace a file. `durable` is as for `writer`."""
    if is_local(uri):
        with writer(uri, durable) as stream:
            stream.write(content)
    else:
        filesystem, path = locate(uri)
        filesystem.pipe_file(path, content)


def create(uri: str, content: bytes) -> bool:
    """Write a file unless it exists, and return whether this call wrote it.

    Of several processes that try at once, exactly one gets True. The store uses this in place of
    locks.
    """
    filesystem, path = locate(uri)
    if not is_local(uri):
        return bool(filesystem.create_once(path, content))
    with _draft(path) as draft:
        write(draft, content, durable=True)
        try:
            os.link(draft, path)
        except FileExistsError:
            # NFS can report this although the link was made. The draft's count of links tells.
            return os.stat(draft).st_nlink > 1
    return True


def move(source: str, target: str) -> None:
    """Move a file within one file system. Repeating a move that is done changes nothing.

    On S3 the file is copied, and the source stays.
    """
    filesystem, old = locate(source)
    _, new = locate(target)
    try:
        if is_local(source):
            os.makedirs(os.path.dirname(new), exist_ok=True)
            os.replace(old, new)
            _sync(os.path.dirname(new))
        else:
            filesystem.copy_key(old, new)
    except FileNotFoundError:
        if not exists(target):
            raise


def tree(uri: str) -> dict[str, int]:
    """The size of every file in a folder and below it, or else of the file of that name, by URI.

    No link is followed, so that removing these files removes nothing outside the folder.
    """
    filesystem, path = locate(uri)
    if not is_local(uri):
        return {f"s3://{key}": entry["size"] for key, entry in filesystem.tree(path).items()}
    paths = [path]
    if os.path.isdir(path) and not os.path.islink(path):
        paths = [f"{folder}/{name}" for folder, _, names in os.walk(path) for name in names]
    sizes = {}
    for file in paths:
        with suppress(FileNotFoundError, NotADirectoryError):
            sizes[file] = os.lstat(file).st_size
    return sizes


def remove_each(uris: Sequence[str]) -> None:
    """Remove files of one file system. Another process may be removing them too."""
    if uris and not is_local(uris[0]):
        locate(uris[0])[0].delete_keys([uri.removeprefix("s3://") for uri in uris])
        return
    for path in uris:
        try:
            os.unlink(path)
        except FileNotFoundError:
            pass
        except OSError as error:
            raise StorageError(f"cannot delete {path}: {error.strerror or error}") from None


def remove(uri: str, first: str | None = None) -> int:
    """Remove a file or a folder with all that it holds, if it exists. Returns the bytes freed.

    The files whose names end with `first` go before any other does.
    """
    sizes = tree(uri)
    earlier = [file for file in sizes if first and file.endswith(first)]
    remove_each(earlier)
    remove_each(sorted(sizes.keys() - earlier))
    remove_empty_folders(uri)
    return sum(sizes.values())


def discard(uri: str, first: str | None = None) -> None:
    """Remove what is no longer needed. A failure only wastes space, so it is logged, not raised."""
    try:
        remove(uri, first)
    except OSError as error:
        logging.getLogger("syntope").info("%s was left behind: %s", uri, error)


def remove_empty_folders(root: str) -> None:
    """Remove each local folder that has no file in or below it. On S3, those vanish anyway."""
    if is_local(root) and not os.path.islink(root):
        for folder, _, _ in os.walk(root, topdown=False):
            with suppress(OSError):
                os.rmdir(folder)
