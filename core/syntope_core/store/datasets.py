"""A table's parts as an Arrow dataset, which is read only as far as a query needs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds
from pyarrow import fs

from syntope_core.errors import StorageError
from syntope_core.io import files


class _S3Handler(fs.FSSpecHandler):  # type: ignore[misc]
    """Gives Arrow access to S3, and records each failure of storage in a list.

    DuckDB passes on only the text of an error, so without the list a failure of S3 would look like
    a fault in the user's query.
    """

    def __init__(self, filesystem: Any, failures: list[StorageError]) -> None:
        super().__init__(filesystem)
        self._failures = failures

    def get_file_info(self, paths: list[str]) -> Any:
        with self._noting_failures():
            return super().get_file_info(paths)

    def open_input_file(self, path: str) -> pa.PythonFile:
        with self._noting_failures():
            stream = self.fs.open(path, "rb")
        return pa.PythonFile(files.WatchedStream(stream, f"s3://{path}", self._failures), mode="r")

    @contextmanager
    def _noting_failures(self) -> Iterator[None]:
        try:
            yield
        except StorageError as error:
            self._failures.append(error)
            raise


class _UnhurriedDataset(ds.FileSystemDataset):  # type: ignore[misc]
    """Reads only as fast as its rows are taken. By default Arrow reads ahead without a bound."""

    def scanner(self, **options: Any) -> Any:
        one_at_a_time = {"use_threads": False, "batch_readahead": 1, "fragment_readahead": 1}
        return super().scanner(**options | one_at_a_time | {"batch_size": 16384})


def dataset_from_parts(parts: list[str], failures: list[StorageError], **options: Any) -> Any:
    """The dataset of some Parquet files. If S3 fails as it is read, `failures` gets the error."""
    filesystem: Any = fs.LocalFileSystem()
    if parts and not files.is_local(parts[0]):
        filesystem = fs.PyFileSystem(_S3Handler(files.locate(parts[0])[0], failures))
    paths = [files.locate(uri)[1] for uri in parts]
    verified = ds.ParquetFileFormat(page_checksum_verification=True)
    found = ds.FileSystemDataset.from_paths(
        paths, format=verified, filesystem=filesystem, **options
    )
    return _UnhurriedDataset(list(found.get_fragments()), found.schema, found.format, filesystem)
