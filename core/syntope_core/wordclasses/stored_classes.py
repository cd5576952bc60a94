"""Every symbol's class, in files: a driver writes the head's, and workers write the tail's."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa
from pydantic import TypeAdapter

from syntope_core.arrays import Int32s
from syntope_core.io import buckets, files


@dataclass(frozen=True)
class PagedClasses:
    """The classes of some words with consecutive ids, which the driver does not hold."""

    n_words: int = 0
    uris: tuple[str, ...] = ()  # for each page, a file with the column "class"
    shared_class: int = 0  # of all the words, if there are no files


NO_TAIL = PagedClasses()
_PAGED_CLASSES = TypeAdapter(PagedClasses)


def write(folder: str, classes: Int32s, tail: PagedClasses = NO_TAIL) -> str:
    """Write a file that is named for its content, and return its URI.

    `classes` are those of the first words, and last that of the boundary. The `tail` goes between.
    """
    described = _PAGED_CLASSES.dump_json(tail)
    name = hashlib.sha256(classes.tobytes() + described).hexdigest()[:32]
    uri = f"{folder}/classes/{name}.arrow"
    buckets.write(uri, [pa.record_batch({"class": classes}, metadata={"tail": described})])
    return uri


@lru_cache(maxsize=1)
def read(uri: str) -> Int32s:
    """Each word's class, and last the boundary's. A process keeps them for its next call."""
    batch = buckets.read(uri)
    given = batch["class"].to_numpy()
    tail = _PAGED_CLASSES.validate_json(batch.schema.metadata[b"tail"])
    if not tail.n_words:
        return given
    classes = np.full(len(given) + tail.n_words, tail.shared_class, np.int32)
    at = len(given) - 1
    classes[:at], classes[-1] = given[:-1], given[-1]
    for page in files.side_by_side(read_page, tail.uris, uri):
        classes[at : at + len(page)] = page
        at += len(page)
    return classes


def read_head(uri: str) -> Int32s:
    """The classes of the words before the tail."""
    return read_page(uri)[:-1]


def write_page(uri: str, classes: Int32s) -> None:
    buckets.write(uri, [pa.record_batch({"class": classes.astype(np.int32)})])


def read_page(uri: str) -> Int32s:
    return buckets.read(uri)["class"].to_numpy()
