"""Reading Parquet from a local path or from S3."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq

from syntope_core import files


@contextmanager
def opened(uri: str) -> Iterator[pq.ParquetFile]:
    """Read it with `use_threads=False`.

    An Arrow thread that still holds a Python file when the interpreter exits aborts the process.
    """
    local = files.is_local(uri)
    with pa.OSFile(files.absolute(uri)) if local else files.for_arrow(uri) as source:
        yield pq.ParquetFile(source, buffer_size=1 << 20, pre_buffer=False)


def read(uri: str, columns: list[str] | None = None) -> pa.Table:
    with opened(uri) as file:
        return file.read(columns, use_threads=False)
