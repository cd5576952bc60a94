"""Reading Parquet from a local path or from S3."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from syntope_core.errors import InputError, StorageError
from syntope_core.io import files
from syntope_core.io.sources import DownloadedSource, Source


def is_parquet(name: str, head: bytes) -> bool:
    """By a file's name, or by its first bytes. Text may start with PAR1 too, but not like this."""
    return name.lower().endswith(".parquet") or head.startswith(b"PAR1\x15")


@contextmanager
def opened(file: str | Source, coded: Collection[str] = ()) -> Iterator[pq.ParquetFile]:
    """Open a Parquet file. A damaged file raises `InputError`, and failed storage `StorageError`.

    Read the file with `use_threads=False`. An Arrow thread that still holds a Python file when the
    interpreter exits aborts the process. Any of the `coded` columns that it has are read as
    dictionaries.
    """
    uri = file if isinstance(file, str) else file.uri
    with files.reader(file) if isinstance(file, str) else file.open() as stream:
        try:
            metadata = pq.read_metadata(stream)
            yield pq.ParquetFile(
                stream,
                metadata=metadata,
                # `metadata.schema` makes a cycle, which would keep each footer in memory for long.
                read_dictionary=set(coded) & set(pq.ParquetSchema(metadata).names),
                buffer_size=1 << 20,
                pre_buffer=False,
                page_checksum_verification=True,
            )
        except (StorageError, MemoryError):
            raise
        except (pa.ArrowException, OSError, pl.exceptions.PolarsError) as error:
            raise InputError(f"{uri}: the Parquet file is damaged ({error})") from None


def read(uri: str, columns: list[str] | None = None) -> pa.Table:
    """Read a whole Parquet file, or only some of its columns."""
    source: str | Source = uri
    if columns is None and not files.is_local(uri):  # one request, where seeking takes three
        content = files.read(uri)
        source = DownloadedSource(uri, len(content), "", content)
    with opened(source) as file:
        return file.read(columns, use_threads=False)
