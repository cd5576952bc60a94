"""Stores and runs, as Python users see them."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import timedelta
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, BinaryIO

import polars as pl
import pyarrow as pa

from syntope import exports
from syntope.factors import WithFactors
from syntope.labellings import deleting, label_files
from syntope.labellings import storage as labellings
from syntope.labellings.storage import Labelling
from syntope.outputs import format_by_name, open_output, without_compression
from syntope.progress import progress_display
from syntope.results import RunResults
from syntope_core.errors import InputError
from syntope_core.io import files
from syntope_core.store import query_results, upkeep
from syntope_core.store.export import check_format
from syntope_core.store.runs import RunStore
from syntope_core.store.schemas import SCHEMAS
from syntope_jobs.runs import lifecycle, submission
from syntope_jobs.specs.base import as_items, check_ray
from syntope_workers.runtime.placement import Destination

if TYPE_CHECKING:
    from syntope.tagger import Tagger

Location = str | os.PathLike[str]


class Run(RunResults, WithFactors):
    """One run of a job: its results, and what can be done with it.

    `id`, `name`, `kind`, `status`, `spec`, `metrics`, `warnings` and `tables` are those of the
    moment this object was made. A method that changes the run returns a new object.
    """

    def __repr__(self) -> str:
        return f"<Run {self.name or self.id}: {self.kind}, {self.status}>"

    def export(
        self,
        to: Location | BinaryIO,
        format: str | None = None,
        table: str | None = None,
        *,
        series: bool = False,
        excel: bool = False,
        where: str | None = None,
        overwrite: bool = False,
    ) -> None:
        """Write a table, by default the main one, in one of the formats of `syntope export`.

        A file's suffix tells its compression, and by default its format. With `series`, the runs
        that this one came after are written too. With `excel`, a CSV or TSV file opens in a
        spreadsheet with its accents. `where` is a condition in SQL, such as "class = 3", that the
        rows must meet. Without `overwrite`, a file is replaced only if it is as syntope wrote it.
        """
        format = format or format_by_name(to, exports.FORMATS)
        check_format(format, exports.FORMATS, excel)
        batches = self.rows_to_export(format, self.table_to_export(format, table), series)
        if where is not None:
            from syntope_core.store import query

            if format == "tagger":
                raise InputError("--where chooses rows, and a tagger is one file")
            batches = query.where(batches, where)
        with _output(to, overwrite, self._store, [self]) as stream:
            exports.write(batches, format, stream, excel)

    def tagger(self, **options: Any) -> "Tagger":
        """The tagger of a train or `induce --model` run. The options are those of `Tagger.load`."""
        from syntope.tagger import Tagger
        from syntope_jobs.tagging.steps import taggers

        return Tagger(taggers.load_from_run(self._manifest, self._store), **options)

    def _rows_where(self, table: str, **values: str | int | None) -> pl.DataFrame:
        known = {column: value for column, value in values.items() if value is not None}
        is_null = [pl.col(column).is_null() for column in values if column not in known]
        return self.scan(table).filter(*is_null, **known).collect()

    def report(self, path: Location, figure: str | None = None, **options: Any) -> None:
        """Write a page or a figure of this run. The options are those of `syntope.report`."""
        report([self], path, figure, **options)

    def wait(self) -> "Run":
        """Wait until the run has ended, in success or not, and return it as it is then."""
        for _ in self.logs(follow=True):
            pass
        return Run(self._store, self._current_manifest())

    def cancel(self) -> "Run":
        """Stop the run, and return it as it is then. It can be resumed."""
        return Run(self._store, lifecycle.cancel(self._current_manifest(), self._store))

    def resume(
        self,
        *,
        ray: str | None = None,
        runtime_env: Location | None = None,
        detach: bool = False,
        progress: bool = True,
    ) -> "Run":
        """Continue a run that was cancelled, was interrupted or failed.

        By default it runs where it was started, and a Jobs API gets the same file of `runtime_env`.
        `detach` and `progress` are as in `syntope.run`.
        """
        destination = Destination(check_ray(ray or self.spec["ray"]), detach)
        recorded = self.spec.get("runtime_env") if destination.jobs_api else None
        file = os.fspath(runtime_env) if runtime_env else recorded
        destination = submission.with_runtime_env(destination, file)
        attempt = submission.reopen(self._current_manifest(), self._store, destination)
        if attempt is None:
            return Run(self._store, self._current_manifest())
        return Run(
            self._store,
            submission.start(attempt, self._store, destination, progress_display(progress)),
        )

    def delete(self) -> int:
        """Remove the run from the store, and return the number of bytes freed."""
        return upkeep.delete(self._store, self._current_manifest())


def run_store_at(uri: "Location | Store | None") -> RunStore:
    """What a `Store` of this URI rests on."""
    given = uri.uri if isinstance(uri, Store) else uri
    return RunStore(os.fspath(given or os.environ.get("SYNTOPE_STORE") or "syntope-store"))


class Store:
    """A folder or S3 prefix that holds runs. By default SYNTOPE_STORE, or else ./syntope-store."""

    def __init__(self, uri: "Location | Store | None" = None) -> None:
        self._runs = run_store_at(uri)
        self.uri: str = self._runs.uri

    def __repr__(self) -> str:
        return f"Store({self.uri!r})"

    def runs(self, limit: int | None = None) -> list[Run]:
        """The store's runs, newest first, up to `limit` of them."""
        return [Run(self._runs, manifest) for manifest in islice(self._runs.manifests(), limit)]

    def run(self, reference: str) -> Run:
        """Find a run by its name, its id or a unique prefix of its id. `last` is your newest."""
        return Run(self._runs, self._runs.find(reference))

    def query(self, sql: str) -> pl.DataFrame:
        """Run one SQL SELECT over `runs` and the result tables, which each have a `run` column."""
        from syntope_core.store.query import query

        self._require_store()
        return query(self._runs, sql, SCHEMAS)

    def query_batches(self, sql: str) -> AbstractContextManager[Iterator[pa.Table]]:
        """Like `query`, for a result of any size. Within the block, it comes as Arrow tables."""
        from syntope_core.store.query import batches_of, catalogue_of

        self._require_store()
        return batches_of(sql, SCHEMAS, partial(catalogue_of, self._runs))

    def export_query(
        self,
        sql: str,
        to: Location | BinaryIO,
        format: str,
        *,
        excel: bool = False,
        overwrite: bool = False,
    ) -> None:
        """Write a query's result as csv, tsv, jsonl or parquet, without holding it whole."""
        check_format(format, query_results.FORMATS, excel)
        with self.query_batches(sql) as batches, _output(to, overwrite, self._runs) as stream:
            query_results.write(batches, format, stream, excel)

    def labellings(self) -> list[dict[str, Any]]:
        """What has been labelled on the server's pages: each one's id, name, corpus and size.

        Those that are put away are among them, with `is_put_away`.
        """
        found = []
        for id in labellings.ids_in(self._runs):
            labelling = Labelling(self._runs, id)
            with labelling.state() as state:
                facts = {"name": state.name, "corpus": labelling.settings.options["corpus"]}
                facts |= {"answers": state.n_answers, "is_put_away": state.is_put_away}
                found.append({"labelling": id} | facts)
        return found

    def export_labels(
        self,
        reference: str,
        to: Location | BinaryIO,
        sentences: bool = False,
        *,
        overwrite: bool = False,
    ) -> None:
        """Write a labelling's words as CSV, or its corrected sentences as JSON Lines.

        `reference` is the labelling's name or id, or any run of it.
        """
        labelling = Labelling(self._runs, labellings.find_id(self._runs, reference))
        with labelling.state() as state, _output(to, overwrite, self._runs) as stream:
            stream.write(label_files.as_file(state, sentences))

    def _require_store(self) -> None:
        if not files.exists(self._runs.marker):
            raise InputError(f"there is no store at {self.uri}")

    def clean(self, days: float = 7) -> int:
        """Remove the caches and checkpoints that no run has used in so many days.

        Returns the number of bytes freed.
        """
        if not 0 <= days <= 10**6:
            raise InputError(f"a cache's age is a number of days, not {days}")
        if not files.exists(self._runs.marker):
            return 0
        freed = deleting.remove_remains(self._runs)
        kept = labellings.staged_folders(self._runs)
        return freed + upkeep.clean(self._runs, timedelta(days), kept)


def report(
    runs: Run | Sequence[Run],
    path: Location,
    figure: str | None = None,
    *,
    components: str | Sequence[str] = (),
    size: str | None = None,
    caption: bool = True,
    overwrite: bool = False,
) -> None:
    """Write a self-contained .html of some runs, or one figure, by default their main one.

    A figure is a .png, .svg or .pdf, or its Vega-Lite specification as .json. It can show only some
    `components`, have a `size` such as "85x60mm", and go without its title and `caption`.
    `overwrite` is as for `Run.export`.
    """
    from syntope.reports import render

    runs = [runs] if isinstance(runs, Run) else list(runs)
    uri = os.fspath(path)
    content = render(runs, without_compression(uri), figure, as_items(components), size, caption)
    with _output(uri, overwrite, runs[0]._store, runs) as stream:
        stream.write(content)


def _output(
    to: Location | BinaryIO, overwrite: bool, store: RunStore, runs: Sequence[Run] = ()
) -> AbstractContextManager[BinaryIO]:
    """The stream that was given, or else the named file, which cannot be an input of the runs."""
    if not isinstance(to, str | os.PathLike):
        return nullcontext(to)
    inputs = [source["uri"] for run in runs for source in run._manifest.inputs]
    return open_output(os.fspath(to), overwrite, inputs, store.uri)
