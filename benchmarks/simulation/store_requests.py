"""Counting, in a run on a local disk, the requests that its files would have taken on S3.

A test holds these counts against a real S3 server.
"""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, BinaryIO
from unittest.mock import patch

import pyarrow as pa

from syntope_core.io import files, sealed, shuffle
from syntope_core.io.sources import Source

from .meter import METER, is_main_thread
from .recording import Call, Work

# Each operation, with its requests. They go one after another.
_REQUESTS: list[tuple[object, str, int]] = [
    (files, "create", 1),
    (files, "exists", 1),
    (files, "move", 1),
    (files, "names_in", 1),
    (files, "read", 1),
    (files, "write", 1),
    (sealed, "read_all", 1),
    (sealed, "read_sections", 2),
    (Source, "read", 1),
]
NOTES_PER_TASK = 1  # requests, to note that a task is done
_KEYS_PER_REQUEST = 1000  # of a listing, and of a deletion
_LARGEST_PUT = 64 << 20  # as in `s3`, which takes a worker long to import
_is_within_operation = False


def requests(number: int, n_bytes: float = 0) -> Work:
    return Work(requests=number, round_trips=number, store_bytes=n_bytes)


def _side_by_side(each: Work, number: int) -> Work:
    """So many operations, which several threads share."""
    return replace(
        each * number, round_trips=each.round_trips * math.ceil(number / files.REQUESTS_AT_ONCE)
    )


@contextmanager
def counting() -> Iterator[None]:
    """Within this block, the meter counts the main thread's requests."""
    with ExitStack() as stack:

        def wrap(owner: object, name: str, wrapper: Callable[..., Any]) -> None:
            original = getattr(owner, name)

            def wrapped(*arguments: Any, **options: Any) -> Any:
                if _is_within_operation or not is_main_thread():  # as for the heartbeat
                    return original(*arguments, **options)
                return wrapper(original, *arguments, **options)

            stack.enter_context(patch.object(owner, name, wrapped))

        for owner, name, number in _REQUESTS:
            wrap(owner, name, partial(_operation, number))
        wrap(files, "writer", _writer)
        wrap(files, "remove", _remove)
        wrap(files, "side_by_side", _operations_side_by_side)
        yield


@contextmanager
def _as_one_operation() -> Iterator[None]:
    """What an operation calls on a local disk is no request of its own."""
    global _is_within_operation
    _is_within_operation = True
    try:
        yield
    finally:
        _is_within_operation = False


def _operation(number: int, original: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    METER.count(requests(number))
    with _as_one_operation():
        result = original(*arguments, **options)
    METER.count(Work(store_bytes=_size_of([result, *arguments])))
    return result


def _size_of(value: object) -> int:
    if isinstance(value, list):
        return sum(map(_size_of, value))
    return len(value) if isinstance(value, bytes | pa.Buffer) else 0


@contextmanager
def _writer(original: Callable[..., Any], *arguments: Any, **options: Any) -> Iterator[BinaryIO]:
    with original(*arguments, **options) as stream:
        yield stream
        METER.count(_upload(stream.tell()))


def _upload(size: float) -> Work:
    """A large file goes in parts, with a request to begin and one to end."""
    return requests(1 if size < _LARGEST_PUT else math.ceil(size / _LARGEST_PUT) + 2, size)


def _remove(original: Callable[..., int], uri: str, first: str | None = None) -> int:
    with METER.apart():
        names = [name for _, _, in_folder in os.walk(uri) for name in in_folder]
        is_file = os.path.isfile(uri)
    with METER.apart() as within, _as_one_operation():
        freed = original(uri, first)
    METER.count(Work(disk=within[0].cpu + within[0].blocked))
    # A folder is listed, and deleted in two parts. If it is empty, a file of its name is sought.
    n_first = sum(name.endswith(first) for name in names) if first else 0
    n_keys = len(names), n_first, len(names) - n_first
    METER.count(requests(sum(math.ceil(n / _KEYS_PER_REQUEST) for n in n_keys) or 2 + is_file))
    return freed


def _operations_side_by_side(
    original: Callable[..., list[Any]], request: object, items: Sequence[Any], uri: str
) -> list[Any]:
    with METER.apart() as within:
        results = original(request, items, uri)
    share = math.ceil(len(items) / files.REQUESTS_AT_ONCE) / max(len(items), 1)
    METER.count(replace(within[0], round_trips=within[0].round_trips * share))
    return results


@dataclass(frozen=True)
class _InboxAsOnS3(shuffle.Inbox):
    """A local inbox that counts the requests of the one that a shuffle on S3 would have."""

    n_files_on_s3: int = 0

    def read(self) -> list[pa.RecordBatch]:
        with METER.apart() as within:
            batches = super().read()
        reading = _side_by_side(requests(2), self.n_files_on_s3)
        METER.count(replace(within[0], requests=0, round_trips=0) + reading)
        return batches


def plan_shuffle(
    plan: Callable[..., Any], uris: Sequence[str], n_buckets: int, folder: str
) -> tuple[list[list[Call]], tuple[Any, list[shuffle.Inbox]]]:
    """The tasks that only a shuffle on S3 would run, round by round, and then the local plan.

    On S3, a shuffle bundles its files much sooner. A bundling task is given its requests and its
    share of the bytes, but no CPU time, since it only copies.
    """
    rounds, inboxes = plan(uris, n_buckets, folder)
    s3_rounds, s3_inboxes = plan(uris, n_buckets, "s3://bucket/folder")
    n_bytes = sum(map(os.path.getsize, uris))

    def task(bundle: shuffle.Bundle, size: float) -> Call:
        reading = _side_by_side(requests(2, size / len(bundle.uris)), len(bundle.uris))
        return Call("write_bundle", reading + _upload(size) + requests(NOTES_PER_TASK))

    tasks = [[task(bundle, n_bytes / len(some)) for bundle in some] for some in s3_rounds]
    as_on_s3: list[shuffle.Inbox] = [
        _InboxAsOnS3(inbox.uris, inbox.section, len(on_s3.uris))
        for inbox, on_s3 in zip(inboxes, s3_inboxes, strict=True)
    ]
    return tasks[len(rounds) :], (rounds, as_on_s3)
