"""Files of numbered buckets: how shards hand rows to each other without the driver.

A task that splits its rows by key writes one file with a bucket for each receiver, and each
receiver reads its own bucket from every such file. A bucket is an Arrow record batch in a
section of a `sealed` file, so it is verified when read, and mapped if the file is local.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from syntope_core.arrays import Int64s, offsets_of
from syntope_core.io import files, sealed

_ONE_THREAD = pa.ipc.IpcReadOptions(use_threads=False)


def group(bucket_of_row: NDArray[np.integer], buckets: int) -> list[Int64s]:
    """For each of `buckets` buckets, the numbers of the rows that belong in it, in rising order."""
    narrow = bucket_of_row.astype(np.min_scalar_type(buckets))  # 16 bits get a radix sort
    order = np.argsort(narrow, kind="stable")
    return np.split(order, offsets_of(np.bincount(narrow, minlength=buckets))[1:-1])


def from_frame(frame: pl.DataFrame, for_polars: bool = False) -> pa.RecordBatch:
    """A Polars frame as a single Arrow record batch, which is what a bucket holds.

    If it is `for_polars` to read again, its strings keep Polars' layout, which saves three copies.
    """
    if for_polars:
        as_it_is = pl.CompatLevel.newest()
        return pa.record_batch({c.name: c.to_arrow(compat_level=as_it_is) for c in frame.rechunk()})
    table = frame.to_arrow()
    return pa.record_batch([column.combine_chunks() for column in table], schema=table.schema)


def write(uri: str, buckets: Iterable[pa.RecordBatch], compress: bool = False) -> None:
    """Write a file with one bucket for each record batch, numbered from 0.

    `compress` is for files that are kept. Reading one takes a copy, where others are mapped. On S3
    nothing can be mapped and every byte travels, so there all files are compressed.
    """
    with sealed.writer(uri) as sections:
        for batch in buckets:
            add(sections, batch, compress or not files.is_local(uri))


@contextmanager
def rewriter(uri: str) -> Iterator[Callable[[pa.RecordBatch], None]]:
    """A function that replaces a file of one bucket, such as a checkpoint.

    On S3 the caller goes on meanwhile. Its next call, or the block's end, waits for the upload.
    """
    uploads: list[Future[None]] = []

    def rewrite(batch: pa.RecordBatch) -> None:
        if files.is_local(uri):
            write(uri, [batch])
            return
        if uploads:
            uploads.pop().result()
        copy = batch.copy_to(pa.default_cpu_memory_manager())  # the caller's arrays may change
        uploads.append(thread.submit(write, uri, [copy]))

    with ThreadPoolExecutor(1) as thread:
        yield rewrite
    for upload in uploads:
        upload.result()


def add(sections: sealed.SectionWriter, batch: pa.RecordBatch, compress: bool = False) -> None:
    """Write one bucket, as the next section of a file."""
    options = pa.ipc.IpcWriteOptions(compression="zstd" if compress else None, use_threads=False)
    with pa.ipc.new_stream(sections, batch.schema, options=options) as stream:
        stream.write_batch(batch)
    sections.end_section()


def read(uri: str, bucket: int | None = None) -> pa.RecordBatch:
    """Read a file's only bucket, in one request, or else one of its buckets without the others."""
    return read_each(uri)[0] if bucket is None else batches_in(sealed.read(uri, bucket))[0]


def read_each(uri: str) -> list[pa.RecordBatch]:
    """Read all of a file's buckets, in one request."""
    return [batch for section in sealed.read_all(uri) for batch in batches_in(section)]


def read_all(uri: str) -> pa.Table:
    """Read all of a file's buckets, as one table."""
    return pa.Table.from_batches(read_each(uri))


def read_shared(uri: str) -> pa.RecordBatch:
    """`read`, for a file that many tasks need and that never changes. It is downloaded once."""
    return read(uri) if files.is_local(uri) else _read_and_keep(uri)


_read_and_keep = lru_cache(maxsize=1)(read)


def batches_in(section: pa.Buffer) -> list[pa.RecordBatch]:
    """The batches in a section of a file: one bucket, or several that were bundled."""
    source = pa.BufferReader(section)
    batches = []
    while source.tell() < section.size:
        batches += pa.ipc.open_stream(source, options=_ONE_THREAD)
    return batches
