"""Finding the input files behind the names, folders and globs that a user gives."""

import errno
import glob
import io
import os
import re
import stat
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, BinaryIO, cast

from syntope_core.errors import Forbidden, InputError, StorageError, suggestion
from syntope_core.io import files, listing
from syntope_core.io.listing import Listing

# What lies beside the data in a download or in the output folder of a batch job.
_ABOUT = "readme|licen[cs]e|copying|contributing|changelog|citation"
_NOT_DATA = re.compile(
    r"[._].*|~\$.*|.*~|stats\.xml|eval\.log|thumbs\.db|desktop\.ini|notice|authors"
    r"|(meta(data)?|dataset_infos?|state|store|manifest|config)\.json"
    rf"|({_ABOUT})(\.\w+)*|(?-i:{_ABOUT.upper()})[._-].*",
    re.IGNORECASE,
)
_FOLDER_WITHOUT_DATA = re.compile(r"\..+|_.*|lost\+found")
# The name of a file of Universal Dependencies, such as en_ewt-ud-train.conllu.
_TREEBANK = re.compile(r"-ud-[\w-]+\.conllu$")
# The errors that mean that a name is wrong, and not that its storage has failed.
_BAD_NAMES = (errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG, errno.ELOOP, errno.EINVAL)
_READ_AHEAD = 1 << 18  # bytes
# From so many names in one folder on S3, a listing takes the place of a request for each name.
_NAMES_WORTH_A_LISTING = 8


@dataclass(frozen=True)
class Source:
    """An input file, as it was when the job found it. Reading it is an error if it has changed."""

    uri: str
    size: int  # in bytes, as stored
    stamp: str  # changes whenever the content does: a local file's times, or the ETag from S3

    def read(self, start: int, size: int) -> bytes:
        """Up to `size` bytes from the offset `start`, in one request. Nothing is unpacked."""
        end = min(start + size, self.size)
        if start >= end:
            return b""
        with failures_named(self.uri):
            if files.is_local(self.uri):
                with open(self.uri, "rb") as stream:
                    stream.seek(start)
                    content = stream.read(end - start)
                self.check_unchanged()
                return content
            filesystem, path = files.locate(self.uri)
            try:
                return filesystem.read_range(path, f"{start}-{end - 1}", etag=self.stamp)
            except FileNotFoundError:
                raise self._change_error() from None
            except PermissionError as error:  # the job found the file, so its keys have lost rights
                raise StorageError(f"S3: {error} ({self.uri})") from None

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """The file as a stream to seek in, as `files.reader` gives one."""
        stream = io.BufferedReader(_SourceStream(self), _READ_AHEAD)
        with files.failures_of_storage() as failures:
            yield cast(BinaryIO, files.WatchedStream(stream, self.uri, failures))

    def downloaded(self) -> "DownloadedSource":
        return DownloadedSource(self.uri, self.size, self.stamp, self.read(0, self.size))

    def check_unchanged(self) -> None:
        """For a file that was read by its URI, and so without the check that `read` makes."""
        with failures_named(self.uri):
            now = describe(self.uri)
        if now != self:
            raise self._change_error()

    def _change_error(self) -> InputError:
        return InputError(f"{self.uri} changed while it was being read; run the job again")


@dataclass(frozen=True)
class DownloadedSource(Source):
    """A small file that is held in memory, so that reading it takes no further request."""

    content: bytes = field(repr=False)

    def read(self, start: int, size: int) -> bytes:
        return self.content[start : start + size]


class _SourceStream(io.RawIOBase):
    """The raw stream behind `Source.open`."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._source.size)[whence]
        if position < 0:
            raise OSError(errno.EINVAL, "an offset lies before the file's start")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        content = self._source.read(self._position, len(buffer))
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)


def first_changed(before: Sequence[Source], now: Sequence[Source]) -> Source | None:
    """A file that has changed, come or gone between two listings, if there is one."""
    present = {source.uri: source for source in now}
    for source in before:
        found = present.pop(source.uri, None)
        if found != source and not (found and source.stamp == _stamp_of_version_0_1(source.uri)):
            return source
    return next(iter(present.values()), None)


def _stamp_of_version_0_1(uri: str) -> str | None:
    """The stamp by which that version's runs, which can still be resumed, know a file on S3."""
    filesystem, path = files.locate(uri)
    return None if files.is_local(uri) else str(filesystem.ukey(path))


def is_data(path: str) -> bool:
    """Whether a path within a folder or archive is data, and not a README, hidden file or such."""
    *folders, name = path.split("/")
    return not _NOT_DATA.fullmatch(name) and not any(map(_FOLDER_WITHOUT_DATA.fullmatch, folders))


def copies_of_treebanks(paths: Iterable[str]) -> set[str]:
    """The .txt files in which a treebank's download repeats the sentences of each .conllu file."""
    return {path.removesuffix("conllu") + "txt" for path in paths if _TREEBANK.search(path)}


def find(
    names: Sequence[str], permit: Callable[[str], None] = lambda uri: None
) -> tuple[list[Source], dict[str, list[str]]]:
    """Expand names, folders and globs into files.

    Returns each file once, sorted by URI, and the files that were left out, by the reason.
    `permit` is called with every name and file before it is opened, and may raise to refuse it.
    """
    found: dict[str, Source] = {}
    left_out: dict[str, list[str]] = {"not data": [], "empty": [], "given twice": []}
    names = list(map(files.absolute, names))
    for name in names:
        permit(name)
    listed = _list_named_keys(names)
    for name in names:
        with failures_named(name):
            data, other = ({name: listed[name]}, []) if name in listed else _expand(name, permit)
            for uri in data:
                permit(uri)
        sources = []
        for uri, entry in data.items():
            with failures_named(uri):
                sources.append(describe(uri, entry))
        if not sources:
            raise InputError(f"{name}: no corpus files there")
        for uri in other:
            with suppress(Forbidden):  # the note must not name what may not be read
                permit(uri)
                left_out["not data"].append(uri)
        for source in sources:
            identity = files.resolved(source.uri)
            if not source.size:
                left_out["empty"].append(source.uri)
            elif identity in found:
                left_out["given twice"].append(source.uri)
            else:
                found[identity] = source
    if names and not found:
        raise InputError(f"{names[0]}: the file is empty")
    return sorted(found.values(), key=lambda source: source.uri), left_out


def note_on_left_out(uris: list[str], reason: str) -> str:
    examples = ", ".join(uris[:3])
    if len(uris) > 3:
        examples += ", …"
    return f"left out {len(uris)} file(s) as {reason}: {examples}"


def _list_named_keys(names: Sequence[str]) -> Listing:
    """Where many of the names lie in one folder on S3, list those of them that are keys."""
    names_by_folder = defaultdict(set)
    for name in names:
        if not files.is_local(name):
            names_by_folder[name.rpartition("/")[0]].add(name)
    listed = {}
    for folder, wanted in names_by_folder.items():
        if len(wanted) < _NAMES_WORTH_A_LISTING or folder == "s3:/":
            continue
        filesystem, path = files.locate(folder)
        just_before = min(wanted).removeprefix("s3://")[:-1]
        last = max(wanted)
        with suppress(PermissionError, FileNotFoundError):  # then each name is asked for by itself
            keys = filesystem.keys(f"{path}/", "/", after=just_before)
            for key, entry in islice(keys, 1000 * len(wanted)):  # no more requests than names
                if f"s3://{key}" in wanted:
                    listed[f"s3://{key}"] = entry
                if f"s3://{key}" >= last:
                    break
    return listed


def _expand(name: str, permit: Callable[[str], None]) -> tuple[Listing, list[str]]:
    """The files that a name, folder or glob stands for: those that are data, and the others."""
    data: Listing = {}
    other: list[str] = []

    def enters(root: str, folder: str) -> bool:
        if not is_data(folder.removeprefix(root).lstrip("/") + "/"):
            other.append(folder)
            return False
        permit(folder)
        return True

    # Each root is the folder from which `is_data` judges the paths of its files.
    roots: Iterable[tuple[str, Listing]]
    if files.is_local(name):
        if os.path.isdir(name):
            roots = [(name, listing.in_folder(name, enters))]
        elif os.path.exists(name) or not glob.has_magic(name):
            return {name: None}, []
        else:
            roots = listing.matching(name, enters)
    else:
        filesystem, path = files.locate(name)
        entry = filesystem.head(path)
        # An empty key of a folder's name is how some programs mark that folder.
        inside = {} if entry and entry["size"] else listing.in_folder(name, enters)
        if not inside and not entry and name != files.tidied(name):  # as after "$FOLDER/" + "/a"
            return _expand(files.tidied(name), permit)
        if not inside and (entry or not glob.has_magic(name)):
            return {name: entry}, []
        roots = [(name, inside)] if inside else listing.matching(name, enters)

    for root, inside in roots:
        stores = tuple(uri.removesuffix("store.json") for uri in inside if _marks_a_store(uri))
        other += stores
        text_copies = copies_of_treebanks(inside)
        for uri, entry in inside.items():
            if uri.startswith(stores):
                continue
            if is_data(uri.removeprefix(root).lstrip("/")) and uri not in text_copies:
                data[uri] = entry
            else:
                other.append(uri)
    return data, other


def _marks_a_store(uri: str) -> bool:
    """Whether a file is the one at the top of a syntope store, and not another of that name."""
    if not uri.endswith("/store.json"):
        return False
    return bool(re.fullmatch(rb'\{"format": \d+\}', describe(uri).read(0, 64)))


def describe(uri: str, entry: dict[str, Any] | None = None) -> Source:
    """A file's present size and stamp. For a key on S3, its `entry` in a listing has both."""
    if files.is_local(uri):
        status = os.stat(uri)
        if not stat.S_ISREG(status.st_mode):
            raise InputError(
                f"{uri} is not a regular file; to read a pipe, give - for standard input"
            )
        # The inode's change time catches an edit that kept the size and the modification time.
        return Source(uri, status.st_size, f"{status.st_mtime_ns}-{status.st_ctime_ns}")
    filesystem, path = files.locate(uri)
    entry = entry or filesystem.head(path)
    if not entry:
        raise FileNotFoundError(uri)
    return Source(uri, entry["size"], entry["ETag"].strip('"'))


@contextmanager
def failures_named(name: str) -> Iterator[None]:
    """Turn an `OSError` about a file into an `InputError` or a `StorageError` that names it."""
    try:
        yield
    except FileNotFoundError:
        folder, base = os.path.split(name)
        beside = os.listdir(folder or ".") if os.path.isdir(folder or ".") else []
        raise InputError(f"{name}: no such file{suggestion(base, set(beside) - {base})}") from None
    except StorageError:
        raise
    except OSError as error:
        if not isinstance(error, PermissionError) and error.errno not in _BAD_NAMES:
            raise StorageError(f"the storage of {name} failed: {error}") from None
        raise InputError(
            f"{error.filename or name}: cannot be read ({error.strerror or error})"
        ) from None
