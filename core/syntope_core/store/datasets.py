"""A table's parts as an Arrow dataset, which is read only as far as a query needs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds
from pyarrow import fs

from syntope_core.errors import StorageError
from syntope_core.io import files
from syntope_core.store import series
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore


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

    kept: Any = None  # a condition that every row must meet

    def scanner(self, **options: Any) -> Any:
        if self.kept is not None:
            asked = options.get("filter")
            options["filter"] = self.kept if asked is None else asked & self.kept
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


@dataclass(frozen=True)
class AcrossRuns:
    """One table of several runs."""

    parts: list[tuple[str, str]]  # each file, after its run's id
    left_out: dict[str, list[str]] = field(default_factory=dict)  # the ids of documents, by run

    @classmethod
    def of_series(cls, store: RunStore, last: Manifest, table: str) -> "AcrossRuns":
        """A table of a run, together with the runs that it came after."""
        runs = series.table_of(store, last, table)
        return cls(
            [(run.run, uri) for run, _ in runs for uri in store.parts(run, table)],
            {run.run: ids.to_list() for run, ids in runs if len(ids)},
        )

    def dataset(self, schema: pa.Schema, failures: list[StorageError]) -> Any:
        """The table with a column `run`, as a dataset that is read only when needed.

        That column is in no file. Each part is labelled with its run, so a filter on the column
        skips whole parts.
        """
        dataset = dataset_from_parts(
            [uri for _, uri in self.parts],
            failures,
            schema=schema.insert(0, pa.field("run", pa.string())),
            partitions=[ds.field("run") == run for run, _ in self.parts],
        )
        for run, ids in self.left_out.items():
            kept = (ds.field("run") != run) | ~ds.field("document").isin(ids)
            dataset.kept = kept if dataset.kept is None else dataset.kept & kept
        return dataset
