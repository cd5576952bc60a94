"""The value that each document has in a column of `--group-by`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from syntope_core.arrays import offsets_of
from syntope_core.errors import InputError, excerpt, suggestion
from syntope_core.finding.scope import TaggedRun, spread
from syntope_core.io import files, parquet
from syntope_core.store.runs import RunStore

_OWN_COLUMNS = ("document", "file")  # of the table `documents`; all others are in its `metadata`


@dataclass(frozen=True)
class Grouping:
    """A column, and the parts of the table `documents` that describe some parts of `tokens`."""

    column: str
    parts: Sequence[str]

    def groups_of(self, documents: pl.Series) -> pl.Series:
        """A document that lacks the column has a null group."""
        if documents.is_empty():
            return documents
        is_wanted = pl.col("document").is_in(documents.unique().implode())
        rows = pl.concat(pl.DataFrame(parquet.read(uri)).filter(is_wanted) for uri in self.parts)
        if self.column in _OWN_COLUMNS:
            groups = rows[self.column]
        else:
            values = (_as_text(_columns(text).get(self.column)) for text in rows["metadata"])
            groups = pl.Series(values, dtype=pl.String)
        return documents.replace_strict(rows["document"], groups, return_dtype=pl.String)


def require_column(store: RunStore, runs: Sequence[TaggedRun], column: str) -> None:
    """Refuse a run that has documents, and none that has the column."""
    for run in runs:
        if "documents" not in run.manifest.tables:
            raise InputError(f"run {run.name} has no documents to group by; tag its corpus again")
        known = set(_OWN_COLUMNS) | set(run.manifest.spec.get("keep_columns", ()))
        for uri in spread(store.parts(run.manifest, "documents")):
            if column not in known:
                texts = parquet.read(uri, ["metadata"])["metadata"].unique().to_pylist()
                known.update(*map(_columns, texts))
        if column not in known and run.manifest.metrics["tokens"]:
            advice = suggestion(column, known) or "; tag keeps those of --keep-columns"
            raise InputError(
                f"the documents of run {run.name} have no column {excerpt(column)}, but only "
                f"{', '.join(sorted(known))}{advice}"
            )


def groupings(
    store: RunStore, run: TaggedRun, column: str, shards: Sequence[range]
) -> list[Grouping]:
    """One for each range of the parts of `tokens`. Counts of tokens align the two tables."""
    parts = store.parts(run.manifest, "documents")
    described = offsets_of(np.array(files.side_by_side(_tokens_described, parts, store.uri)))
    held = offsets_of(np.array(files.side_by_side(_n_rows, run.parts, store.uri)))
    firsts = np.searchsorted(described, held, "right") - 1
    ends = np.searchsorted(described, held)
    return [Grouping(column, parts[firsts[shard.start] : ends[shard.stop]]) for shard in shards]


def _tokens_described(uri: str) -> int:
    return int(parquet.read(uri, ["tokens"])["tokens"].to_numpy().sum())


def _n_rows(uri: str) -> int:
    with parquet.opened(uri) as file:
        return int(file.metadata.num_rows)


def _columns(metadata: str | None) -> dict[str, Any]:
    return json.loads(metadata or "{}")


def _as_text(value: Any) -> str | None:
    return value if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False)
