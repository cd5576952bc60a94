"""What jobs keep for later jobs: the key of every cache, and how an entry is known to be whole.

    cache/counts/<counts_key>/                        a corpus's words and sequences
    cache/counts/<counts_key>/profile-<profile_key>/  what a tagger learns from it
    cache/vectors/<model_key>/<batch_key>/            a model's vectors for some texts or images
    cache/vectors/<model_key>/<word_vectors_key>/     its mean vectors for a corpus's words
    cache/vectors/<model_key>/<token_cells_key>/      its statistics for the cells of some tokens
    cache/vectors/<model_key>/<token_sample_key>/     its reduced vectors for a sample's tokens
    cache/inputs/<staged_inputs_key>/                 local files, copied for a cluster to read
    cache/inputs/<content_key>/                       sentences or labels that were given in memory

An entry is a folder of `sealed` files. Its last file to be written is a small record, and a folder
without a record does not count as an entry. So a job that fails midway leaves no entry. An entry's
folder may hold further entries. If two jobs build the same entry at once, they write the same
content.

Any file may vanish at any time, as when `clean` runs. The task that misses a file raises
`DamagedFile`, and the job then builds that entry again.
"""

import hashlib
import json
import posixpath
import socket
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields
from typing import Any, Literal, TypeVar

from syntope_core.errors import DamagedFile, MissingFile
from syntope_core.io import files, sealed
from syntope_core.versions import version_of

T = TypeVar("T")
Kind = Literal["counts", "vectors", "inputs"]

# The version of the caches' layout. Raise it whenever a change to the code alters what an entry
# holds. Keys also cover syntope's version, so no release reuses the entries of another.
LAYOUT = 14
RECORD = "entry.record"


def counts_key(
    *,
    sources: Sequence[Any],
    reading: object,
    folding: object,
    dedupe: bool,
    max_vocabulary: int | None,
    vocabulary_file: Any,
) -> str:
    """The key of a corpus: its files' sizes and stamps, and the options that make its words."""
    named = [*sources, vocabulary_file] if vocabulary_file else sources
    behind_links = [files.resolved(source.uri) for source in named]
    # Polars folds case and orders a shard's words, and ICU finds them.
    libraries = _versions("polars", "icu4py")
    return _key(
        sources, behind_links, reading, folding, dedupe, max_vocabulary, vocabulary_file, libraries
    )


def profile_key(*, inductions: object, seed: int, device: str) -> str:
    """The key of what a tagger learns from a corpus, within the folder of that corpus's counts."""
    return _key(inductions, seed, device)


def shards_key(*, sources: Sequence[Any], reading: object, size: int | None) -> str:
    """The key of a corpus's opened files, among one run's checkpoints."""
    return _key(sources, reading, size)


def contexts_key(*, window: int, selections: Sequence[object]) -> str:
    """The key of a search's contexts, among one run's checkpoints for one corpus."""
    return _key(window, selections)


def content_key(content: bytes) -> str:
    """The key of an input that a program gave in memory."""
    return _key(hashlib.sha256(content).hexdigest())


def model_key(*, choice: object, card: object, devices: Sequence[str]) -> str:
    """The key of a model: what was asked for, and the commit, family and depth that were loaded."""
    libraries = _versions("torch", "transformers", "tokenizers", "sentence-transformers", "pillow")
    return _key(choice, card, devices, libraries)


def batch_key(*, medium: str, contents: Sequence[str | bytes], spans: object, how: object) -> str:
    """The key of a batch of texts or images. It goes by content, so any job can reuse vectors."""
    digests = [c if isinstance(c, str) else hashlib.sha256(c).hexdigest() for c in contents]
    return _key(medium, digests, spans, how)


def word_vectors_key(*, counts: str, words: int) -> str:
    """The key of word vectors: a corpus's `counts_key`, and how many words."""
    return _key(counts, words)


def token_cells_key(*, sample: str, pooling: object) -> str:
    """The key of cells' statistics. `sample` is a `content_key` of the tokens and their cells."""
    return _key(sample, pooling)


def token_sample_key(*, classes: str, layer: int, tokens: int) -> str:
    """The key of a sample's vectors. `classes` is where the cache has the corpus's word classes."""
    return _key(classes, layer, tokens)


def model_pass_key(*, model: str, layer: int, arrays: Sequence[Any]) -> str:
    """The key of a model's pass over sentences, among one run's checkpoints."""
    return _key(model, layer, [hashlib.sha256(array.tobytes()).hexdigest() for array in arrays])


def staged_inputs_key(*, sources: Sequence[Mapping[str, Any]]) -> str:
    """The key of some local files: this machine's name, and the files' sizes and stamps."""
    return _key(socket.gethostname(), sources, [files.resolved(s["uri"]) for s in sources])


def _key(*parts: object) -> str:
    """A hash of the parts. All fields of a dataclass count, so no new option can be forgotten."""

    def by_fields(value: Any) -> dict[str, Any]:
        return {field.name: getattr(value, field.name) for field in fields(value)}

    described = json.dumps([LAYOUT, _versions("syntope"), parts], default=by_fields)
    return hashlib.sha256(described.encode()).hexdigest()[:32]


def _versions(*packages: str) -> dict[str, str]:
    return {name: version_of(name) for name in packages}


def folder_of(store: str, kind: Kind, key: str) -> str:
    return f"{store}/cache/{kind}/{key}"


def use(store: str, kind: Kind, key: str, run: str) -> str:
    """Return a cache's folder, and record that `run` uses it, so that `clean` spares it."""
    folder = folder_of(store, kind, key)
    with suppress(FileNotFoundError):  # `clean` took the folder at this very moment
        files.write(f"{folder}/users/{run}", b"")
    return folder


def find(entry: str, record_type: type[T], say: Callable[[str], None]) -> T | None:
    """The record of the entry in the folder `entry`, or None if the entry has to be built.

    If the record exists but is damaged, `say` gets a line for the log.
    """
    try:
        record: T = sealed.read_value(f"{entry}/{RECORD}", record_type)
    except MissingFile:
        return None
    except DamagedFile as damage:
        say(rebuilding_message(damage))
        return None
    return record


def complete(entry: str, record: T, record_type: type[T]) -> None:
    """Write an entry's record, which makes the entry valid. Its files must all be written."""
    sealed.write_value(f"{entry}/{RECORD}", record, record_type)


def invalidate(store: str, uri: str) -> None:
    """Remove the record of the entry that holds the damaged file `uri`, if there is one.

    The entry's files stay until they are written anew, so other jobs can go on reading the intact
    ones.
    """
    folder = posixpath.dirname(uri)
    while folder.startswith(f"{store}/cache/"):
        if files.exists(f"{folder}/{RECORD}"):
            files.remove(f"{folder}/{RECORD}")
            return
        folder = posixpath.dirname(folder)


def rebuilding_message(damage: DamagedFile) -> str:
    """The line in a run's log that says that a damaged entry is being rebuilt."""
    return f"{damage}; rebuilding it"
