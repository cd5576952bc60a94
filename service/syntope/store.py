"""Stores and runs, as Python users see them."""

import os
from typing import Any, BinaryIO

import polars as pl

from syntope_core import files
from syntope_core.errors import InputError
from syntope_core.store import export
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore
from syntope_jobs.specs import KINDS
from syntope_jobs.tables import SCHEMAS

Location = str | os.PathLike[str]


class Run:
    """One run of a job: its record and its tables."""

    def __init__(self, store: RunStore, manifest: Manifest) -> None:
        self._store, self._manifest = store, manifest
        self.id, self.name, self.kind = manifest.run, manifest.name, manifest.kind
        self.status, self.error, self.created = manifest.status, manifest.error, manifest.created
        self.spec, self.metrics, self.warnings = manifest.spec, manifest.metrics, manifest.warnings
        self.tables = sorted(manifest.tables)

    def __repr__(self) -> str:
        return f"<Run {self.name or self.id}: {self.kind}, {self.status}>"

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return self._manifest.result()

    def table(self, name: str) -> pl.DataFrame:
        return self._store.table(self._manifest, name)

    def scan(self, name: str) -> pl.LazyFrame:
        """A table that is read only as far as a query needs it."""
        return pl.scan_pyarrow_dataset(self._store.dataset(self._manifest, name))

    def export(self, to: Location | BinaryIO, format: str, table: str | None = None) -> None:
        """Write a table, by default the main one, as mkcls, csv, tsv, parquet or npz."""
        table = table or ("classes" if format == "mkcls" else self.main_table)
        parts = self._store.read(self._manifest, table)
        if not isinstance(to, str | os.PathLike):
            return export.export(parts, format, to)
        uri = os.fspath(to)
        if files.absolute(uri).startswith(f"{self._store.uri}/runs/"):
            raise InputError(f"{uri} is inside a run, and runs never change; export elsewhere")
        try:
            with files.writer(uri) as stream:
                return export.export(parts, format, stream)
        except (IsADirectoryError, NotADirectoryError, FileExistsError, PermissionError) as error:
            raise InputError(f"cannot write to {uri}: {error.strerror}") from None

    @property
    def main_table(self) -> str:
        """The one that the job is for."""
        return KINDS[self.kind].main_table


class Store:
    """A folder of runs. By default, SYNTOPE_STORE or else ./syntope-store."""

    def __init__(self, uri: "Location | Store | None" = None) -> None:
        given = uri.uri if isinstance(uri, Store) else uri
        self._runs = RunStore(
            os.fspath(given or os.environ.get("SYNTOPE_STORE") or "syntope-store")
        )
        self.uri: str = self._runs.uri

    def __repr__(self) -> str:
        return f"Store({self.uri!r})"

    def runs(self) -> list[Run]:
        """All runs, newest first."""
        return [Run(self._runs, manifest) for manifest in self._runs.manifests()]

    def run(self, reference: str) -> Run:
        """The run with this name, id or unique prefix of an id; or `last`, your newest."""
        return Run(self._runs, self._runs.find(reference))

    def query(self, sql: str) -> pl.DataFrame:
        """One SELECT over `runs` and the tables, each with a `run` column."""
        from syntope_core.store.query import query

        return query(self._runs, sql, SCHEMAS)
