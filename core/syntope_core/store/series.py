"""A series of `tag` runs: a run, and all those that it came after with `--after`.

A later run supersedes the documents of a file that has changed or moved. Since tables never change,
it lists them in its own table `replaced`, and whoever reads the series leaves them out.
"""

from collections import defaultdict
from collections.abc import Iterable

import polars as pl

from syntope_core.errors import InputError
from syntope_core.io import parquet
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore

TABLES = ("tokens", "documents")  # those whose rows are spread over a series
_NONE_REPLACED = pl.DataFrame(schema={"earlier_run": pl.String, "document": pl.String})


def up_to(store: RunStore, run: Manifest) -> list[Manifest]:
    """A run and all that it came after, oldest first."""
    series = [run]
    while before := series[-1].metrics.get("after"):
        earlier = next(store.readable_manifests([before]), None)
        if earlier is None:
            raise InputError(f"run {series[-1].run} came after run {before}, which is gone")
        series.append(earlier)
    return series[::-1]


def together(store: RunStore, runs: Iterable[Manifest]) -> list[tuple[Manifest, pl.Series]]:
    """Some runs and all that they came after, oldest first and each once.

    Each comes with the ids of its documents to leave out, since a later one supersedes them.
    """
    families: dict[str, dict[str, Manifest]] = defaultdict(dict)  # by the id of their first run
    for run in runs:
        series = up_to(store, run)
        families[series[0].run] |= {each.run: each for each in series}
    found = []
    for _, family in sorted(families.items()):
        in_order = _oldest_first(family)
        superseded = _superseded(store, in_order)
        found += [(run, superseded.filter(earlier_run=run.run)["document"]) for run in in_order]
    return found


def require_no_file_twice(store: RunStore, runs: Iterable[Manifest]) -> None:
    """Refuse runs of different series that have tagged the same file, with the same content."""
    readers: dict[tuple[str, str], tuple[str, Manifest]] = {}
    for run in runs:
        first = up_to(store, run)[0].run
        read = store.table(run, "files")["path", "digest"].rows() if "files" in run.tables else []
        for path, digest in read:
            other_first, other = readers.setdefault((path, digest), (first, run))
            if other_first != first:
                raise InputError(
                    f"runs {other.name or other.run} and {run.name or run.run} both tagged {path}, "
                    "so it would count twice; take one at a time, or tag new files with --after"
                )


def table_of(store: RunStore, run: Manifest, table: str) -> list[tuple[Manifest, pl.Series]]:
    """Like `together`, for the runs that hold a table of one run's series."""
    return together(store, [run]) if table in TABLES else [(run, _NONE_REPLACED["document"])]


def _oldest_first(family: dict[str, Manifest]) -> list[Manifest]:
    """By their ids, but never before a run that they came after, since machines' clocks differ."""
    earliest: dict[str | None, str] = {None: ""}
    for id, run in family.items():  # each stands after the one that it came after
        earliest[id] = max(id, earliest[run.metrics.get("after")])
    return sorted(family.values(), key=lambda run: earliest[run.run])


def _superseded(store: RunStore, family: list[Manifest]) -> pl.DataFrame:
    """(earlier_run, document), for runs that all go back to the first of them."""
    replaced = pl.concat([_NONE_REPLACED, *(store.table(run, "replaced") for run in family[1:])])
    if len({run.metrics.get("after") for run in family}) == len(family):
        return replaced
    # Two runs came after the same one and know nothing of each other, so the newer one wins.
    documents = pl.concat(
        pl.DataFrame(parquet.read(part, ["document"])).select(
            pl.lit(run.run).alias("earlier_run"), "document"
        )
        for run in family
        for part in store.parts(run, "documents")
    )
    return pl.concat([replaced, documents.filter(~pl.col("document").is_last_distinct())]).unique()
