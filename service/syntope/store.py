"""Stores and runs, as Python users see them."""

import os
import warnings
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from itertools import islice
from typing import Any, BinaryIO

import polars as pl

from syntope.progress import shown
from syntope_core.errors import InputError
from syntope_core.io import files
from syntope_core.store import export, upkeep
from syntope_core.store.errata import ErratumWarning
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore
from syntope_core.store.schemas import SCHEMAS
from syntope_jobs.runs import lifecycle, submission
from syntope_jobs.specs import KINDS
from syntope_jobs.specs.base import check_ray
from syntope_workers.runtime.placement import Destination

Location = str | os.PathLike[str]


class Run:
    """One run of a job: its record as it was when this was made, and its tables."""

    def __init__(self, store: RunStore, manifest: Manifest) -> None:
        self._store, self._manifest = store, manifest
        self.id, self.name, self.kind = manifest.run, manifest.name, manifest.kind
        self.status, self.error, self.created = manifest.status, manifest.error, manifest.created
        self.spec, self.metrics = manifest.spec, manifest.metrics
        self.warnings = manifest.shown_warnings
        self.errata = manifest.errata  # those of its warnings that say to repeat it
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
        from syntope_core.store import datasets

        parts = self._store.parts(self._manifest, name)
        return pl.scan_pyarrow_dataset(datasets.of_parts(parts, [], schema=SCHEMAS[name]))

    def export(self, to: Location | BinaryIO, format: str, table: str | None = None) -> None:
        """Write a table, by default the main one, in one of the formats of `syntope export`."""
        if format in export.TABLES and table not in (None, export.TABLES[format]):
            raise InputError(f"the {format} format holds only the {export.TABLES[format]} table")
        parts = self._store.read(
            self._manifest, table or export.TABLES.get(format, self.main_table)
        )
        if format == "paths":
            words = self.table("classes").join(
                self.table("hierarchy"), on="class", maintain_order="left"
            )
            parts = iter([words.sort("path", maintain_order=True).to_arrow()])
        if not isinstance(to, str | os.PathLike):
            return export.export(parts, format, to)
        with self._writer(os.fspath(to)) as stream:
            return export.export(parts, format, stream)

    def report(self, path: Location, figure: str | None = None) -> None:
        """Write a self-contained .html, or a figure, by default the main one, as .png or .svg.

        An image has no room for the run's errata, so each is also given as a Python warning.
        """
        from syntope.pictures import report

        content = report.content(self, os.fspath(path), figure)
        with self._writer(os.fspath(path)) as stream:
            stream.write(content)
        for erratum in self.errata:
            warnings.warn(erratum, ErratumWarning, stacklevel=2)

    @contextmanager
    def _writer(self, uri: str) -> Iterator[BinaryIO]:
        if files.resolved(uri) in (
            files.resolved(source["uri"]) for source in self._manifest.inputs
        ):
            raise InputError(f"{uri} is an input of this run; export elsewhere")
        if files.is_under(uri, [f"{self._store.uri}/runs"]):
            raise InputError(f"{uri} is inside a run, and runs never change; export elsewhere")
        try:
            with files.writer(uri) as stream:
                yield stream
        except (IsADirectoryError, NotADirectoryError, FileExistsError, PermissionError) as error:
            raise InputError(f"cannot write to {uri}: {error.strerror}") from None

    def logs(self, follow: bool = False) -> Iterator[str]:
        """The lines of its log. With `follow`, they keep coming until the run has ended."""
        return (
            submission.follow(self.id, self._store)
            if follow
            else iter(self._store.log(self._now()))
        )

    def wait(self) -> "Run":
        """The run as it is once it has ended, however it ended."""
        deque(self.logs(follow=True), maxlen=0)
        return Run(self._store, self._now())

    def cancel(self) -> "Run":
        return Run(self._store, lifecycle.cancel(self._now(), self._store))

    def resume(
        self, *, ray: str | None = None, detach: bool = False, progress: bool = True
    ) -> "Run":
        """Go on with a run that was cut short, by default where it ran before."""
        to = Destination(check_ray(ray or self.spec["ray"]), detach)
        attempt = submission.reopen(self._now(), self._store, to)
        if attempt is None:
            return Run(self._store, self._now())
        return Run(self._store, submission.start(attempt, self._store, to, shown(progress)))

    def delete(self) -> int:
        """Remove it from the store. Returns the bytes freed."""
        return upkeep.delete(self._store, self._now())

    def _now(self) -> Manifest:
        return self._store.find(self.id)

    @property
    def main_table(self) -> str:
        """The one that the job is for."""
        wanted = ["judgements", KINDS[self.kind].main_table]
        return next((table for table in wanted + self.tables if table in self.tables), wanted[1])

    def children(self) -> list["Run"]:
        """The run for each K, if several were asked for."""
        runs = map(self._store.load, self.metrics.get("runs", {}).values())
        return [Run(self._store, manifest) for manifest in runs if manifest]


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

    def runs(self, limit: int | None = None) -> list[Run]:
        """Newest first."""
        return [Run(self._runs, manifest) for manifest in islice(self._runs.manifests(), limit)]

    def run(self, reference: str) -> Run:
        """The run with this name, id or unique prefix of an id; or `last`, your newest."""
        return Run(self._runs, self._runs.find(reference))

    def query(self, sql: str) -> pl.DataFrame:
        """One SELECT over `runs` and the tables, each with a `run` column."""
        from syntope_core.store.query import query

        if not files.exists(self._runs.marker):
            raise InputError(f"there is no store at {self.uri}")
        return query(self._runs, sql, SCHEMAS)[0]

    def clean(self, days: float = 7) -> int:
        """Remove the caches and checkpoints that no run has used for so long. Returns the bytes."""
        if not 0 <= days <= 10**6:
            raise InputError(f"a cache's age is a number of days, not {days}")
        return upkeep.clean(self._runs, timedelta(days)) if files.exists(self._runs.marker) else 0
