"""A read-only view of one run: its record, its tables and its log.

The pictures and the summaries are made from this view. `syntope.Run` extends it with the methods
that write something, and one of those draws the pictures.
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import chain
from typing import Any, Self

import polars as pl
import pyarrow as pa

from syntope import exports
from syntope_core.errors import InputError
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore
from syntope_core.store.schemas import SCHEMAS
from syntope_core.store.series import table_of
from syntope_core.tagging.writing import tagged_text
from syntope_jobs.runs import submission
from syntope_jobs.specs import KINDS

# The formats of export that can hold only one table, and that table. The others can hold any.
_TABLES = {
    "mkcls": "classes",
    "paths": "classes",
    "conllu": "tokens",
    "vertical": "tokens",
    "tagger": "tagger",
}


class RunResults:
    """What can be read of a run. The attributes are those of the moment this object was made."""

    def __init__(self, store: RunStore, manifest: Manifest) -> None:
        self._store = store
        self._manifest = manifest
        self.id = manifest.run
        self.name = manifest.name
        self.kind = manifest.kind
        self.status = manifest.status
        self.error = manifest.error
        self.created = manifest.created
        self.spec = manifest.spec
        self.metrics = manifest.metrics
        self.warnings = manifest.warnings
        self.tables = sorted(manifest.tables)

    def to_dict(self) -> dict[str, Any]:
        """The run's record as JSON values. This is what `--json` prints."""
        return self._manifest.result()

    @property
    def main_table(self) -> str:
        """The name of the table that holds the job's main result."""
        usual = KINDS[self.kind].main_table
        # Only `grammar --judge` and `ask --sentences` write these, and were asked for them.
        for table in ("judgements", "sentences", usual):
            if table in self.tables:
                return table
        return self.tables[0] if self.tables else usual

    def table(self, name: str, *, series: bool = False) -> pl.DataFrame:
        """Read one of the run's tables whole. With `series`, that of the runs before it too."""
        if series:
            batches = self._of_series(name, lambda run: self._store.read(run, name))
            return pl.DataFrame(pa.concat_tables(batches))
        return self._store.table(self._manifest, name)

    def words_by_class(self) -> pl.LazyFrame:
        """(word, class, count), the highest count first. In context, a word has several classes."""
        if "word_classes" not in self.tables:
            return self.scan("classes").select("word", "class", "count")
        uses = self.scan("word_classes").select("word", "class", "count")
        return uses.sort("count", descending=True, maintain_order=True)

    def scan(self, name: str) -> pl.LazyFrame:
        """Open one of the run's tables lazily, so that a query reads only what it needs."""
        from syntope_core.store import datasets

        parts = self._store.parts(self._manifest, name)
        return pl.scan_pyarrow_dataset(datasets.dataset_from_parts(parts, [], schema=SCHEMAS[name]))

    def table_to_export(self, format: str, table: str | None) -> str:
        """The table that a format holds, or else the one that is named, or else the main one."""
        if format in _TABLES and table not in (None, _TABLES[format]):
            raise InputError(f"the {format} format holds only the {_TABLES[format]} table")
        table = table or _TABLES.get(format, self.main_table)
        self._store.parts(self._manifest, table)  # which refuses a table that the run lacks
        return table

    def rows_to_export(self, format: str, table: str, series: bool = False) -> Iterator[pa.Table]:
        """A table's rows as a format needs them. `series` is as for `table`."""
        if format == "paths":  # each word needs the path of its class in the hierarchy
            words = self.table("classes").join(
                self.table("hierarchy"), on="class", maintain_order="left"
            )
            return iter([words.sort("path", maintain_order=True).to_arrow()])
        if series:
            return self._of_series(table, lambda run: self._rows(run, format, table))
        return self._rows(self._manifest, format, table)

    def _of_series(
        self, table: str, read: Callable[[Manifest], Iterator[pa.Table]]
    ) -> Iterator[pa.Table]:
        for run, left_out in table_of(self._store, self._manifest, table):
            for batch in read(run):
                if len(left_out):
                    is_kept = ~pl.Series(batch["document"]).is_in(left_out.implode())
                    batch = batch.filter(is_kept.to_arrow())
                yield batch

    def _rows(self, run: Manifest, format: str, table: str) -> Iterator[pa.Table]:
        if table == "tokens" and format in exports.WITH_DOCUMENTS and "documents" in run.tables:
            tokens, documents = (self._store.page(run, name)[0] for name in ("tokens", "documents"))
            empty = next(tokens)
            text = tagged_text.stretches(chain([empty], tokens), documents)
            return tagged_text.rows_of(text, empty.schema)
        if format == "parquet":  # each part stays a row group
            return self._store.read(run, table)
        return self._store.page(run, table)[0]

    def children(self) -> list[Self]:
        """The run for each number of classes, if `induce` was asked for several."""
        manifests = map(self._store.load, self.metrics.get("runs", {}).values())
        return [type(self)(self._store, manifest) for manifest in manifests if manifest]

    def logs(self, follow: bool = False) -> Iterator[str]:
        """The lines of the run's log. With `follow`, they keep coming until the run has ended."""
        if follow:
            return submission.follow(self.id, self._store)
        return iter(self._store.log(self._current_manifest()))

    def _current_manifest(self) -> Manifest:
        return self._store.find(self.id)


def subject_of(spec: Mapping[str, Any], whole: bool = False) -> list[str]:
    """What a job worked on: its files and its model, by their last names unless `whole`."""
    names: list[str] = []
    for option in ("corpus", "runs", "source", "inputs", "gold", "model"):
        given = spec.get(option) or []
        names += [given] if isinstance(given, str) else given
    shown = names if whole else (name.rstrip("/").rpartition("/")[2] for name in names)
    return list(dict.fromkeys(shown))
