"""Files of numbered buckets: how shards hand rows to each other without the driver.

A task that splits its rows by key writes one file with a bucket for each receiver, and each
receiver reads its own bucket from every such file. A bucket is an Arrow record batch in a
section of a `sealed` file, so it is verified when read, and mapped if the file is local.
"""

from collections.abc import Iterable

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from syntope_core.arrays import Int64s, offsets_of
from syntope_core.io import sealed

_ONE_THREAD = pa.ipc.IpcReadOptions(use_threads=False)


def group(bucket_of_row: NDArray[np.integer], buckets: int) -> list[Int64s]:
    """For each of `buckets` buckets, the numbers of the rows that belong in it, in rising order."""
    narrow = bucket_of_row.astype(np.min_scalar_type(buckets))  # 16 bits get a radix sort
    order = np.argsort(narrow, kind="stable")
    return np.split(order, offsets_of(np.bincount(narrow, minlength=buckets))[1:-1])


def from_frame(frame: pl.DataFrame) -> pa.RecordBatch:
    """A Polars frame as a single Arrow record batch, which is what a bucket holds."""
    table = frame.to_arrow()
    return pa.record_batch([column.combine_chunks() for column in table], schema=table.schema)


def write(uri: str, buckets: Iterable[pa.RecordBatch]) -> None:
    """Write a file with one bucket for each record batch, numbered from 0."""
    with sealed.writer(uri) as sections:
        for batch in buckets:
            with pa.ipc.new_stream(sections, batch.schema) as stream:
                stream.write_batch(batch)
            sections.end_section()


def read(uri: str, bucket: int = 0) -> pa.RecordBatch:
    """Read one bucket of a file, without reading the others."""
    return pa.ipc.open_stream(sealed.read(uri, bucket), options=_ONE_THREAD).read_next_batch()


def read_all(uri: str) -> pa.Table:
    """Read all of a file's buckets, as one table."""
    return pa.Table.from_batches(
        pa.ipc.open_stream(section, options=_ONE_THREAD).read_next_batch()
        for section in sealed.read_all(uri)
    )
