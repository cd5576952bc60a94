"""What jobs keep for later jobs: every cache's key, and how an entry is known to be whole.

    cache/counts/<counts_key>/                        a corpus's words, sequences and contexts
    cache/vectors/<model_key>/<batch_key>/            a model's vectors for some texts or images
    cache/vectors/<model_key>/<word_vectors_key>/     its mean vectors for a corpus's words
    cache/inputs/<staged_inputs_key>/                 local files, copied for a cluster to read

An entry is a folder of `sealed` files with a record, which is written last. So an entry is whole or
absent, and a job whose reading failed leaves none. Entries can lie within entries. Two jobs that
build one entry at once write the same content. Any file may vanish at any time, as when `clean`
runs: whoever then misses it raises `DamagedFile`, and the job builds that entry again.
"""

import hashlib
import json
import posixpath
import socket
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields
from importlib import metadata
from typing import Any, Literal, TypeVar

from syntope_core.errors import DamagedFile
from syntope_core.io import files, sealed

T = TypeVar("T")
Kind = Literal["counts", "vectors", "inputs"]

# Raise it whenever a change to the code alters what an entry holds. Keys also cover syntope's
# version, so no release reuses another's entries.
LAYOUT = 4
_RECORD = "entry.record"


def counts_key(
    *,
    sources: Sequence[Any],
    reading: object,
    folding: object,
    dedupe: bool,
    max_vocabulary: int | None,
    vocabulary_file: Any,
) -> str:
    """The files with their sizes and stamps, and all the options that say how they become words."""
    named = [*sources, vocabulary_file] if vocabulary_file else sources
    behind_links = [files.resolved(source.uri) for source in named]
    # Polars folds case and orders a shard's words, and ICU finds them.
    libraries = _versions("polars", "icu4py")
    return _key(
        sources, behind_links, reading, folding, dedupe, max_vocabulary, vocabulary_file, libraries
    )


def model_key(*, choice: object, card: object, devices: Sequence[str]) -> str:
    """The model as it was asked for, and as it was loaded: its commit, family and depth."""
    libraries = _versions("torch", "transformers", "tokenizers", "sentence-transformers", "pillow")
    return _key(choice, card, devices, libraries)


def batch_key(*, medium: str, contents: Sequence[str | bytes], spans: object, how: object) -> str:
    """Texts or images by their content, so any job on the same ones finds their vectors."""
    digests = [c if isinstance(c, str) else hashlib.sha256(c).hexdigest() for c in contents]
    return _key(medium, digests, spans, how)


def word_vectors_key(*, counts: str, least_count: int, words: int) -> str:
    """The corpus by its `counts_key`, where its vocabulary was cut, and how many words count."""
    return _key(counts, least_count, words)


def staged_inputs_key(*, sources: Sequence[Mapping[str, Any]]) -> str:
    """Files of this machine, with their sizes and stamps."""
    return _key(socket.gethostname(), sources, [files.resolved(s["uri"]) for s in sources])


def _key(*parts: object) -> str:
    """Dataclasses count by all their fields, so a new option cannot be forgotten."""

    def by_fields(value: Any) -> dict[str, Any]:
        return {field.name: getattr(value, field.name) for field in fields(value)}

    described = json.dumps([LAYOUT, _versions("syntope"), parts], default=by_fields)
    return hashlib.sha256(described.encode()).hexdigest()[:32]


def _versions(*packages: str) -> dict[str, str]:
    return {name: metadata.version(name) for name in packages}


def use(store: str, kind: Kind, key: str, run: str) -> str:
    """A cache's folder. The run signs as its user, so that `clean` spares it."""
    folder = f"{store}/cache/{kind}/{key}"
    with suppress(FileNotFoundError):  # `clean` took the folder at this very moment
        files.write(f"{folder}/users/{run}", b"")
    return folder


def find(entry: str, record_type: type[T], say: Callable[[str], None]) -> T | None:
    """The record of an entry, or None if the entry has to be built."""
    try:
        record: T = sealed.read_value(f"{entry}/{_RECORD}", record_type)
    except DamagedFile as damage:
        if files.exists(damage.uri):
            say(rebuilding(damage))
        return None
    return record


def complete(entry: str, record: T, record_type: type[T]) -> None:
    """Say that all of an entry's files have been written."""
    sealed.write_value(f"{entry}/{_RECORD}", record, record_type)


def invalidate(store: str, uri: str) -> None:
    """Take away the record of the entry that holds a damaged file, if any entry does.

    Its files stay until they are written anew, so other jobs can go on reading the sound ones.
    """
    folder = posixpath.dirname(uri)
    while folder.startswith(f"{store}/cache/"):
        if files.exists(f"{folder}/{_RECORD}"):
            files.remove(f"{folder}/{_RECORD}")
            return
        folder = posixpath.dirname(folder)


def rebuilding(damage: DamagedFile) -> str:
    """The line for a run's log."""
    return f"{damage}; rebuilding it"
