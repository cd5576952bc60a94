"""Files that people have sent to a server from their own computers.

    uploads/<id>/<name>        the file as it was sent. The id is a digest of its name and content
    uploads/.arriving/<id>/    a file that is not yet whole, under an id like a run's

So sending a file again adds nothing, and no file ever replaces another. A job's options name an
upload as `upload:<id>/<name>`.
"""

import hashlib
import posixpath
import re
import threading
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from syntope_core.errors import InputError, NotFound, excerpt
from syntope_core.io import files
from syntope_core.store.runs import RunStore, is_id, new_id

PREFIX = "upload:"
ID = "[0-9a-f]{20}"
_PLACE = re.compile(rf"({ID})/([^/.][^/]*)")  # below the folder of uploads
# Control characters, overrides of direction, and the ? that s3fs takes for the start of a version.
_UNSAFE = re.compile(r"^\.|[?\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LONGEST_NAME = 255  # bytes, on most file systems
_LONGEST_ENDING = 20  # characters that a shortened name keeps at its end, for its suffixes
_PART = 8 << 20  # bytes that are held on their way to S3
_publishing = threading.Lock()


@dataclass(frozen=True)
class Upload:
    """One uploaded file."""

    id: str
    name: str
    size: int  # in bytes
    time: datetime

    @property
    def reference(self) -> str:
        return f"{PREFIX}{self.id}/{self.name}"


def add(store: RunStore, given_name: str, chunks: Iterable[bytes]) -> Upload:
    """Store a file as it arrives. If `chunks` raises, nothing is left of it."""
    name = _safe_name(given_name)
    store.create()
    arriving = f"{store.uri}/uploads/.arriving/{new_id(datetime.now(UTC))}"
    digest, size = hashlib.sha256(f"{name}/".encode()), 0
    try:
        with files.writer(f"{arriving}/file", durable=True, part_size=_PART) as copy:
            for chunk in chunks:
                copy.write(chunk)
                digest.update(chunk)
                size += len(chunk)
            if not size:
                raise InputError(f"{name} is empty")
        uri = f"{store.uri}/uploads/{digest.hexdigest()[:20]}/{name}"
        with _publishing:
            if not files.exists(uri):  # even an equal copy would fail a job that is reading it
                files.move(f"{arriving}/file", uri)
    finally:
        files.discard(arriving)
    return _described(uri, size)


def _safe_name(given: str) -> str:
    """The last part of a path, as one visible file's name, with the same suffixes."""
    name = _UNSAFE.sub("_", unicodedata.normalize("NFC", re.split(r"[/\\]", given)[-1].strip()))
    if not name:
        raise InputError("an upload needs the name of its file")
    if len(name.encode()) > _LONGEST_NAME:
        ending = f"…{name[-_LONGEST_ENDING:]}"
        room = _LONGEST_NAME - len(ending.encode())
        name = name.encode()[:room].decode(errors="ignore") + ending
    return name


def _described(uri: str, size: int) -> Upload:
    filesystem, path = files.locate(uri)
    *_, id, name = uri.split("/")
    return Upload(id, name, size, filesystem.modified(path))


def all_in(store: RunStore) -> list[Upload]:
    """A store's uploads, newest first."""
    sizes = files.tree(f"{store.uri}/uploads")
    uris = [uri for uri in sizes if is_upload(store, uri)]
    found = files.side_by_side(lambda uri: _described(uri, sizes[uri]), uris, store.uri)
    return sorted(found, key=lambda upload: upload.time, reverse=True)


def find(store: RunStore, id: str) -> Upload:
    sizes = files.tree(f"{store.uri}/uploads/{id}") if re.fullmatch(ID, id) else {}
    for uri, size in sizes.items():
        if is_upload(store, uri):
            return _described(uri, size)
    raise NotFound(f"there is no upload {excerpt(id)}")


def uri_of(store: RunStore, reference: str) -> str:
    """Where the store has the file that `upload:<id>/<name>` stands for."""
    place = reference.removeprefix(PREFIX)
    uri = f"{store.uri}/uploads/{place}"
    if not _PLACE.fullmatch(place) or not files.exists(uri):
        raise NotFound(f"{excerpt(posixpath.basename(place))} is not among the uploaded files")
    return uri


def is_upload(store: RunStore, uri: str) -> bool:
    """Whether this is an upload's place. The store's folder may hold a user's own files too."""
    place = files.resolved(uri).removeprefix(files.resolved(f"{store.uri}/uploads") + "/")
    return bool(_PLACE.fullmatch(place))


def remove(store: RunStore, upload: Upload) -> None:
    files.remove(f"{store.uri}/uploads/{upload.id}")


def remove_unfinished(store: RunStore) -> int:
    """Remove what a killed server had received, over a day ago. Returns the bytes freed."""
    folder, day_ago = f"{store.uri}/uploads/.arriving", new_id(datetime.now(UTC) - timedelta(1))
    old = (id for id in files.names_in(folder) if is_id(id) and id < day_ago)
    return sum(files.remove(f"{folder}/{id}") for id in old)
