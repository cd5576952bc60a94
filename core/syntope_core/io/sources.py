"""Finding the input files behind the names, folders and globs that a user gives."""

import errno
import glob
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from syntope_core.errors import InputError, StorageError, suggestion
from syntope_core.io import files

# What lies beside the data in a download or in the output folder of a batch job.
_NOT_DATA = re.compile(
    r"[._].*|~\$.*|.*~|stats\.xml|eval\.log|thumbs\.db|desktop\.ini"
    r"|(meta(data)?|dataset_infos?|state|manifest|config)\.json"
    r"|(readme|licen[cs]e|copying|contributing|changelog|citation)([._-].*)?|notice|authors",
    re.IGNORECASE,
)
# The name of a file of Universal Dependencies, such as en_ewt-ud-train.conllu.
_TREEBANK = re.compile(r"-ud-[\w-]+\.conllu$")
# The errors that mean that a name is wrong, and not that its storage has failed.
_BAD_NAMES = (errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG, errno.ELOOP, errno.EINVAL)


@dataclass(frozen=True)
class Source:
    """An input file, as it was when the job found it."""

    uri: str
    size: int  # in bytes, as stored
    stamp: str  # changes whenever the content does: a local file's times, or a hash from S3

    def read(self, start: int, size: int) -> bytes:
        """Up to `size` bytes from the offset `start`. A compressed file is not unpacked."""
        with failures_named(self.uri), files.reader(self.uri) as stream:
            stream.seek(start)
            return stream.read(size)

    def check_unchanged(self) -> None:
        with failures_named(self.uri):
            now = describe(self.uri)
        if now != self:
            raise InputError(f"{self.uri} changed while it was being read; run the job again")


@contextmanager
def unchanged_meanwhile(sources: Sequence[Source]) -> Iterator[None]:
    """Wrap a block that reads these files, and raise afterwards if one of them has changed."""
    try:
        yield
    finally:  # a file that changed explains any other error, too
        for source in sources:
            source.check_unchanged()


def is_data(path: str) -> bool:
    """Whether a path within a folder or archive is data, and not a README, hidden file or such."""
    return not any(_NOT_DATA.fullmatch(part) for part in path.split("/") if part != ".")


def find(
    names: Sequence[str], permit: Callable[[str], None] = lambda uri: None
) -> tuple[list[Source], list[str]]:
    """Expand names, folders and globs into files.

    Returns each file once, sorted by URI, and a warning for each reason that files were left out.
    `permit` is called with every name and file before it is opened, and may raise to refuse it.
    """
    found: dict[str, Source] = {}
    left_out: dict[str, list[str]] = {"not data": [], "empty": [], "given twice": []}
    for name in names:
        permit(name)
        with failures_named(name):
            data, other = _expand(name)
            for uri in data + other:
                permit(uri)
            sources = [describe(uri) for uri in data]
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
    notes = [_note_on_left_out(uris, reason) for reason, uris in left_out.items() if uris]
    return sorted(found.values(), key=lambda source: source.uri), notes


def _note_on_left_out(uris: list[str], reason: str) -> str:
    examples = ", ".join(uris[:3])
    if len(uris) > 3:
        examples += ", …"
    return f"left out {len(uris)} file(s) as {reason}: {examples}"


def _expand(name: str) -> tuple[list[str], list[str]]:
    """The URIs that a file, folder or glob stands for: those that are data, and the others."""
    filesystem, path = files.locate(name)
    is_literal = filesystem.exists(path) or not glob.has_magic(name)
    if is_literal and not filesystem.isdir(path):
        return [files.absolute(name)], []
    data: list[str] = []
    other: list[str] = []
    for match in [path] if is_literal else sorted(filesystem.glob(path)):
        root = match if is_literal else os.path.dirname(match)
        # A key that ends in a slash only marks a folder on S3.
        inside = [file for file in filesystem.find(match) if not file.endswith("/")]
        # A syntope store within the folder is left out whole.
        stores = tuple(f.removesuffix("store.json") for f in inside if f.endswith("/store.json"))
        other += stores if files.is_local(name) else map(filesystem.unstrip_protocol, stores)
        # A treebank's download repeats the sentences of each .conllu file in a .txt file.
        text_copies = {f.removesuffix("conllu") + "txt" for f in inside if _TREEBANK.search(f)}
        for file in inside:
            if file.startswith(stores):
                continue
            uri = file if files.is_local(name) else filesystem.unstrip_protocol(file)
            if is_data(os.path.relpath(file, root)) and file not in text_copies:
                data.append(uri)
            else:
                other.append(uri)
    return data, other


def describe(uri: str) -> Source:
    """Look up a file's present size and stamp."""
    if files.is_local(uri):
        status = os.stat(uri)
        if not os.path.isfile(uri):
            raise InputError(
                f"{uri} is not a regular file; to read a pipe, give - for standard input"
            )
        # The inode's change time catches an edit that kept the size and the modification time.
        return Source(uri, status.st_size, f"{status.st_mtime_ns}-{status.st_ctime_ns}")
    filesystem, path = files.locate(uri)
    return Source(uri, filesystem.size(path), str(filesystem.ukey(path)))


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
        raise InputError(f"{name}: cannot be read ({error.strerror or error})") from None
