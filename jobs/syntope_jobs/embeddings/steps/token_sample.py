"""Which tokens stand for each cell. `syntope_core.embeddings.tokens.sampling` has the method."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from syntope_core.arrays import Int64s, offsets_of
from syntope_core.embeddings.cells.grid import Grid
from syntope_core.embeddings.tokens import values
from syntope_core.embeddings.tokens.sampling import CHARACTERS_PER_MATCH, Tally
from syntope_core.errors import InputError, excerpt
from syntope_core.finding import scope
from syntope_core.io import parquet
from syntope_core.io.shuffle import Inbox
from syntope_core.limits import MOST_CELLS_OF_TOKENS
from syntope_core.store import cache
from syntope_jobs.corpus.opening import open_shards
from syntope_jobs.embeddings.steps.token_sources import OpenShards, TokenSource
from syntope_jobs.runs import shuffling
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.runs.report import Report
from syntope_jobs.specs.corpus import MatchSpec
from syntope_workers.embeddings import token_sample as tasks
from syntope_workers.runtime.calls import Task
from syntope_workers.runtime.executor import Executor

# In bytes of the source. The driver does a little work for each bucket, so many of them grow.
_USUAL_BUCKET, _LARGEST_BUCKET, _BUCKETS_WANTED = 2 << 20, 32 << 20, 256
# A shard's size, by `sampling.sizes`. The largest has about 4,096 matches at most, whose vectors
# an actor holds at every layer. A small sample gets smaller ones, so that it reaches every worker.
_SMALLEST_SHARD, _LARGEST_SHARD, _SIZE_PER_TOKEN = 32 << 10, 256 << 10, 8
_SHARDS_IN_A_GROUP = 32  # whose sentences one task sorts by length


@dataclass(frozen=True)
class CountedCells:
    """The cells that have tokens, and the files in which those tokens wait."""

    grid: Grid  # each factor's commonest values come first
    cells: pl.DataFrame  # by rising `position`: the `cell`, the `count` to take, and an `example`
    n_matches: int
    left_out: dict[str, int]  # matches, by the reason
    to_keep: dict[str, str]  # for some reasons, the test in --match that would keep those matches
    buckets: list[str]

    @property
    def metrics(self) -> Metrics:
        return {
            "factors": list(self.grid.factors),
            "cells": len(self.cells),
            "matches": self.n_matches,
            "tokens": int(self.cells["count"].sum()),
            "left_out": self.left_out,
        }


@dataclass(frozen=True)
class TokenSample:
    """Each cell's tokens, in the parts of a table `replicates`."""

    grid: Grid
    positions: Int64s  # of the cells that have any, rising
    counts: Int64s
    examples: Sequence[str]
    shards: Sequence[str]
    metrics: Metrics  # of which `sample` is a key of the shards' content

    @property
    def most_matches_in_a_shard(self) -> int:
        n_tokens = int(self.counts.sum())
        return min(n_tokens, _shard_size(n_tokens) // CHARACTERS_PER_MATCH)

    def tokens(self) -> Iterator[tuple[Int64s, Int64s]]:
        """For each shard, the numbers of its tokens' sentences and cells."""
        for uri in self.shards:
            cells = parquet.read(uri, ["positions"])["positions"].combine_chunks()
            sentences = cells.value_parent_indices().to_numpy()
            yield sentences, self.positions.searchsorted(cells.flatten().to_numpy())


@dataclass
class _Group:
    """Some consecutive sentences of the sample."""

    slices: list[tuple[str, int, int]] = field(default_factory=list)  # (file, first row, rows)
    n_sentences: int = 0
    size: int = 0


def count_cells(
    source: TokenSource,
    spec: MatchSpec,
    folder: str,
    executor: Executor,
    report: Report,
    shards_of: OpenShards,
    deliver: Callable[[Sequence[str], int], Sequence[Inbox]],
) -> CountedCells:
    """Find the matches and count them by cell. This needs no run, so `preview` uses it too."""
    bucket_size = min(max(_USUAL_BUCKET, source.size // _BUCKETS_WANTED), _LARGEST_BUCKET)
    n_buckets = source.size // bucket_size + 1
    tally, uris, sizes = Tally(), list[str](), deque[float]()

    def searches() -> Iterator[Task[Tally]]:
        for part, size in source.parts(shards_of):
            uris.append(f"{folder}/matches-{len(uris)}.arrow")
            sizes.append(size)
            yield Task(tasks.find_matches, part, source.selection, n_buckets, uris[-1])

    with report.step("Finding tokens", source.size, "bytes") as advance:
        for found in executor.run(searches()):
            tally.add(found)
            advance(sizes.popleft())
    tally.report.tell(report)
    doubts = _doubts(source, spec, tally)
    if tally.n_matches == tally.left_out.total():
        raise _nothing_left(source, tally.left_out, doubts)

    buckets = [f"{folder}/bucket-{number}.arrow" for number in range(n_buckets)]
    inboxes = zip(deliver(uris, n_buckets), buckets, strict=True)
    with report.timed("Counting cells"):
        cells = _added_up(executor.run(Task(tasks.count_cells, *each) for each in inboxes))
    left_out = tally.left_out.copy()
    n_distinct = int(cells["count"].sum())
    left_out["in a copy of another sentence"] = tally.n_matches - left_out.total() - n_distinct
    cells, to_keep = _with_usable_values(cells, source, spec, left_out)
    if cells.is_empty():
        raise _nothing_left(source, left_out, doubts)
    report.warn(*doubts, *_one_valued(source, cells))

    n_usable = int(cells["count"].sum())
    grid, cells = _on_grid(cells)
    cells = cells.with_columns(pl.col("count").clip(upper_bound=spec.max_per_cell))
    left_out["beyond --max-per-cell"] = n_usable - int(cells["count"].sum())
    by_reason = dict(sorted((+left_out).items()))
    return CountedCells(grid, cells, tally.n_matches, by_reason, to_keep, buckets)


def _with_usable_values(
    cells: pl.DataFrame, source: TokenSource, spec: MatchSpec, left_out: Counter[str]
) -> tuple[pl.DataFrame, dict[str, str]]:
    """The cells without absent and rare values, and how to keep those. It adds to `left_out`."""
    to_keep = {}

    def without(some: values.LeftOut) -> pl.DataFrame:
        left_out[some.reason] += int(cells.filter(some.has_them)["count"].sum())
        to_keep[some.reason] = some.keeping
        return cells.filter(~some.has_them)

    for some in values.absences(cells, source.selection):
        cells = without(some)
    if n_tokens := int(cells["count"].sum()):
        cells = _with_min_count(cells, spec.min_count)
        left_out["with a value that is under --min-count"] = n_tokens - int(cells["count"].sum())
    taken = cells.with_columns(pl.col("count").clip(upper_bound=spec.max_per_cell))
    for some in values.rare_values(taken, source.selection, source.item):
        cells = without(some)
    return cells, {reason: test for reason, test in to_keep.items() if left_out[reason]}


def _doubts(source: TokenSource, spec: MatchSpec, tally: Tally) -> list[str]:
    """What the pattern or the factors ask for, and no token has."""
    selection, labels = source.selection, {each for each in tally.seen if each[1]}
    cases = [run.manifest.spec.get("case") for run in source.runs] or [spec.case]
    lacking = [field for field in selection.fields if (field, "") not in tally.seen]
    features = [factor.feature for factor in selection.factors]
    remedy = "" if source.runs else "; to get one, `tag` the text and give that run"
    return [
        *(f"no token has a value for {field}{remedy}" for field in lacking),
        *([] if lacking else scope.doubts_about_features(features, labels)),
        *([] if lacking else scope.doubts_about_labels(selection.pattern, labels)),
        *([] if "keep" in cases else scope.doubts_about_capitals(selection.pattern)),
    ]


def _one_valued(source: TokenSource, cells: pl.DataFrame) -> Iterator[str]:
    factors = cells["cell"].struct.unnest()
    for column in factors if factors.width > 1 else ():
        if column.name != source.item and column.n_unique() == 1:
            yield (
                f"{column.name} is {excerpt(column[0])} in every match that is taken, so its "
                "share will be 0 whatever the model knows of it"
            )


def _nothing_left(source: TokenSource, left_out: Counter[str], doubts: Sequence[str]) -> InputError:
    reasons = ", ".join(f"{n:,} {reason}" for reason, n in (+left_out).items())
    problem = f"every match is left out ({reasons})" if reasons else "no token matches"
    return InputError(f"{source.name}: " + "; ".join([problem, *doubts]))


def _added_up(counts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """One bucket at a time, so that the driver holds each cell once."""
    total = pl.DataFrame()
    for more in counts:
        cells = pl.concat([total, more], how="diagonal").group_by("cell")
        total = cells.agg(pl.sum("count"), pl.first("example"))
    return total


def _with_min_count(cells: pl.DataFrame, min_count: int) -> pl.DataFrame:
    names = cells["cell"].struct.fields
    totals = (pl.sum("count").over(pl.col("cell").struct[name]) for name in names)
    kept = cells.filter(pl.min_horizontal(totals) >= min_count)
    if kept.is_empty():
        raise InputError(
            f"no cell has only values that occur {min_count:,} times; lower --min-count"
        )
    return kept


def _on_grid(cells: pl.DataFrame) -> tuple[Grid, pl.DataFrame]:
    """The grid of the values that occur, and the cells with their `position` in it."""
    levels, codes = [], []
    for column in cells["cell"].struct.unnest():
        totals = cells.group_by(value=column).agg(pl.sum("count"))
        levels.append(totals.sort("count", "value", descending=[True, False])["value"].to_list())
        codes.append(column.cast(pl.Enum(levels[-1])).to_physical().to_numpy())
    grid = Grid(tuple(cells["cell"].struct.fields), tuple(levels))
    if len(cells) > MOST_CELLS_OF_TOKENS or grid.size >= 2**63:
        raise InputError(
            f"the grid has tokens in {len(cells):,} of {grid.size:,} cells, and the limits are "
            f"{MOST_CELLS_OF_TOKENS:,} and 2^63; raise --min-count, or use fewer factors"
        )
    positions = np.ravel_multi_index(codes, grid.shape)
    return grid, cells.with_columns(position=positions).sort("position")


def sample(source: TokenSource, spec: MatchSpec, job: Job) -> TokenSample:
    """Choose the tokens, and write the run's table `replicates`."""
    folder = f"{job.scratch}/tokens"
    counted = count_cells(
        source,
        spec,
        folder,
        job.executor,
        job.report,
        lambda corpus, size: open_shards(corpus, job, size),
        lambda uris, n: shuffling.deliver(uris, n, f"{folder}/bundles", job),
    )
    metrics, cells = counted.metrics, counted.cells
    job.report.say(f"{metrics['tokens']:,} matches were taken, in {len(cells):,} cells")
    for reason, n_matches in counted.left_out.items():
        test = counted.to_keep.get(reason)
        remedy = f"; to keep them, add {test} to their token in --match" if test else ""
        job.report.say(f"{n_matches:,} match(es) {reason} were left out{remedy}")

    size = _shard_size(metrics["tokens"])
    with job.report.timed("Sampling"):
        sizes = job.executor.run(_choices(counted))
        groups = _groups(counted.buckets, sizes, _SHARDS_IN_A_GROUP * size)
        writes = []
        for group in groups:
            n_shards = min(-(-group.size // size), group.n_sentences)
            parts = [job.tables.new_part("replicates") for _ in range(n_shards)]
            writes.append(Task(tasks.write_shards, group.slices, parts))
        keys = " ".join(job.executor.run(writes))
    n_sentences = sum(group.n_sentences for group in groups)
    job.checkpoints.discard(folder)
    return TokenSample(
        counted.grid,
        cells["position"].to_numpy(),
        cells["count"].to_numpy(),
        cells["example"].to_list(),
        job.tables.uris("replicates"),
        metrics | {"sentences": n_sentences, "sample": cache.content_key(keys.encode())},
    )


def _shard_size(n_tokens: int) -> int:
    return min(max(_SIZE_PER_TOKEN * n_tokens, _SMALLEST_SHARD), _LARGEST_SHARD)


def _choices(counted: CountedCells) -> Iterator[Task[Int64s]]:
    """Each bucket gives a cell what the buckets before it have not."""
    wanted = counted.cells["count"].to_numpy().copy()
    cells = counted.cells.select("cell", "position").with_row_index("row")
    for uri in counted.buckets:
        present = tasks.counts_in(uri).join(cells, "cell")
        rows = present["row"].to_numpy()
        quotas = np.minimum(present["count"].to_numpy(), wanted[rows])
        wanted[rows] -= quotas
        quota = present.select("cell", "position", quota=quotas).filter(quotas > 0)
        yield Task(tasks.choose, uri, quota, f"{uri}.chosen")


def _groups(buckets: Sequence[str], sizes: Iterable[Int64s], size: int) -> list[_Group]:
    """The sample in groups of about this size, which are the same for any number of buckets."""
    groups, done = defaultdict[int, _Group](_Group), 0
    for uri, of_sentences in zip(buckets, sizes, strict=True):
        starts = done + offsets_of(of_sentences)
        found = np.unique(starts[:-1] // size, return_index=True, return_counts=True)
        for number, first, n_rows in zip(*(each.tolist() for each in found), strict=True):
            group = groups[number]
            group.slices.append((f"{uri}.chosen", first, n_rows))
            group.n_sentences += n_rows
            group.size += int(starts[first + n_rows] - starts[first])
        done = starts[-1]
    return list(groups.values())
