"""Runs side by side."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich.table import Table

from syntope.cli import layout, metrics
from syntope.figures.labels import last_parts
from syntope.results import RunResults

_MOST_CORPUS_FILES = 3  # that are named in a run's column


def side_by_side(runs: Sequence[RunResults], agreements: Sequence[float | None] = ()) -> Table:
    """Every metric of every run, under the settings that must match for them to be comparable."""
    files = [run.spec.get("corpus", []) for run in runs]
    paths = [path for each in files for path in each]
    short = dict(zip(paths, last_parts(paths), strict=True))
    columns = [
        _settings(run, [short[path] for path in corpus]) | dict(metrics.as_rows(run.metrics))
        for run, corpus in zip(runs, files, strict=True)
    ]
    last_rows = [("agreement with the first", *agreements)] if any(agreements) else []
    return columns_by_run(runs, columns, last_rows)


def columns_by_run(
    runs: Sequence[RunResults],
    columns: Sequence[Mapping[str, Any]],
    last_rows: Sequence[Sequence[Any]] = (),
) -> Table:
    """A table with a column for each run, and a row for each name that any column has."""
    names = dict.fromkeys(name for column in columns for name in column)
    rows = [(name, *(column.get(name) for column in columns)) for name in names]
    headers = ["metric", *(run.name or run.id for run in runs)]
    return layout.from_rows(headers, [*rows, *last_rows])


def _settings(run: RunResults, files: list[str]) -> dict[str, Any]:
    corpus = " ".join(files[:_MOST_CORPUS_FILES])
    if len(files) > _MOST_CORPUS_FILES:
        corpus += f" and {len(files) - _MOST_CORPUS_FILES:,} more"
    settings = {"kind": run.kind, "corpus": corpus, "unit": run.spec.get("unit")}
    return {name: value for name, value in settings.items() if value}
