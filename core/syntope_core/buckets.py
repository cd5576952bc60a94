"""Arrow files of numbered buckets: how shards hand rows to each other without the driver.

A task that splits its rows by key writes one file with a bucket for each receiver, and each
receiver reads its own bucket from every such file. Local files are mapped, not copied.
"""

from collections.abc import Iterable

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from syntope_core import files
from syntope_core.arrays import Int64s, offsets_of

_ONE_THREAD = pa.ipc.IpcReadOptions(use_threads=False)


def group(bucket_of_row: NDArray[np.integer], buckets: int) -> list[Int64s]:
    """The rows of each bucket, in their order."""
    narrow = bucket_of_row.astype(np.min_scalar_type(buckets))  # 16 bits get a radix sort
    order = np.argsort(narrow, kind="stable")
    return np.split(order, offsets_of(np.bincount(narrow, minlength=buckets))[1:-1])


def of_frame(frame: pl.DataFrame) -> pa.RecordBatch:
    table = frame.to_arrow()
    return pa.record_batch([column.combine_chunks() for column in table], schema=table.schema)


def write(uri: str, buckets: Iterable[pa.RecordBatch]) -> None:
    batches = iter(buckets)
    first = next(batches)
    with files.writer(uri) as stream, pa.ipc.new_file(stream, first.schema) as out:
        out.write_batch(first)
        for batch in batches:
            out.write_batch(batch)


def read(uri: str, bucket: int = 0) -> pa.RecordBatch:
    with files.for_arrow(uri) as source:
        return pa.ipc.open_file(source, options=_ONE_THREAD).get_batch(bucket)


def read_all(uri: str) -> pa.Table:
    with files.for_arrow(uri) as source:
        return pa.ipc.open_file(source, options=_ONE_THREAD).read_all()
