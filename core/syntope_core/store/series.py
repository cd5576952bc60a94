"""A series of `tag` runs: a run, and all those that it came after with `--after`.

A later run supersedes the documents of a file that has changed or moved. Since tables never change,
it lists them in its own table `replaced`, and whoever reads the series leaves them out.
"""

from collections.abc import Iterable

import polars as pl

from syntope_core.errors import InputError
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore


def up_to(store: RunStore, run: Manifest) -> list[Manifest]:
    """A run and all that it came after, oldest first."""
    series = [run]
    while before := series[-1].metrics.get("after"):
        earlier = store.load(before)
        if earlier is None:
            raise InputError(f"run {series[-1].run} came after run {before}, which is gone")
        series.append(earlier)
    return series[::-1]


def together(store: RunStore, runs: Iterable[Manifest]) -> list[tuple[Manifest, pl.Series]]:
    """Some runs and all that they came after, oldest first and each once.

    Each comes with the ids of its documents to leave out, since a later one supersedes them.
    """
    by_id = {each.run: each for run in runs for each in up_to(store, run)}
    replaced = pl.concat(
        [
            pl.DataFrame(schema={"earlier_run": pl.String, "document": pl.String}),
            *(store.table(run, "replaced") for run in by_id.values() if "replaced" in run.tables),
        ]
    )
    return [
        (by_id[id], replaced.filter(earlier_run=id)["document"].unique(maintain_order=True))
        for id in sorted(by_id)
    ]
