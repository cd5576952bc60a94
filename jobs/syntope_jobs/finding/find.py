"""`find`: search the tokens of some runs for a pattern, a part at a time, and count the matches."""

import os
from collections.abc import Iterator, Sequence

import polars as pl

from syntope_core.arrays import ranges_of
from syntope_core.corpus.words import Folding
from syntope_core.errors import NotFound
from syntope_core.finding import groups, scope
from syntope_core.finding.pattern import Pattern, parse
from syntope_core.finding.scope import TaggedRun
from syntope_core.store import errata
from syntope_core.store.manifest import Manifest
from syntope_jobs.runs import shuffling
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.find import Find
from syntope_workers.finding import find as tasks
from syntope_workers.runtime.calls import Task
from syntope_workers.runtime.placement import Workload

_TOKENS_PER_BYTE = 4  # are searched in the time that it takes to count one byte of text
_TOKENS_PER_TASK = 1 << 20  # enough to outweigh the cost of a call and of its two files
_TOKENS_PER_BUCKET = 1 << 22  # whose distinct matches one task holds
_COUNTS_PER_PART = 1 << 18


def run(spec: Find, job: Job) -> Metrics:
    """Write the tables `matches` and `match_counts`."""
    pattern = parse(spec.pattern)
    runs = scope.tagged_runs(job.store, [_find_run(name, job) for name in spec.runs], pattern)
    for tagged in runs:
        tagged.require([_counted(spec, tagged)[0]])
    if spec.group_by:
        groups.require_column(job.store, runs, spec.group_by)
    n_tokens = sum(tagged.manifest.metrics["tokens"] for tagged in runs)
    job.start(spec, Workload(text_bytes=n_tokens // _TOKENS_PER_BYTE))

    job.report.warn(*scope.doubts_about_words(pattern, runs))
    folder = f"{job.checkpoints.folder}/counts"
    n_buckets = n_tokens // _TOKENS_PER_BUCKET + 1
    count_uris = [f"{folder}/{n}.arrow" for n in range(sum(len(_shards(each)) for each in runs))]
    searches = _searches(spec, pattern, runs, n_buckets, iter(count_uris), job)
    searched = job.report.collect("Searching", job.executor.run(searches), len(count_uris))
    labels = {label for part in searched for label in part.labels}
    job.report.warn(*scope.doubts_about_labels(pattern, labels))

    inboxes = shuffling.deliver(count_uris, n_buckets, f"{folder}/bundles", job)
    total_uris = [f"{folder}/totals-{n}.arrow" for n in range(n_buckets)]
    additions = (Task(tasks.add_counts, *each) for each in zip(inboxes, total_uris, strict=True))
    histograms = job.report.collect("Counting", job.executor.run(additions), n_buckets)
    _write_counts(histograms, total_uris, job)
    return {
        "matches": sum(part.n_matches for part in searched),
        "distinct_matches": sum(int(histogram["rows"].sum()) for histogram in histograms),
        "tokens": sum(part.n_tokens for part in searched),
    }


def _find_run(name: str, job: Job) -> Manifest:
    try:
        found = job.store.find(job.inputs.resolved.get(name, name), "tokens")
    except NotFound as error:
        if "/" in name or os.path.splitext(name)[1]:
            raise NotFound(f"{error}; to search a file, first make a run of it with tag") from None
        raise
    job.inputs.resolved[name] = found.run
    job.report.warn(*errata.warnings_about_input(found))
    return found


def _counted(spec: Find, tagged: TaggedRun) -> tuple[str, Folding | None]:
    """The field to read for --by, and how to fold it.

    To fold the forms of the matches is quicker than to read every token's word. But a run does not
    record whether its tagger, too, took I for the capital of a dotless i.
    """
    folding = Folding.from_options(tagged.manifest.spec)
    if spec.by == "word" and not folding.has_dotless_i:
        return "form", folding
    return scope.label_of(tagged.manifest) if spec.by == "tag" else spec.by, None


def _searches(
    spec: Find,
    pattern: Pattern,
    runs: Sequence[TaggedRun],
    n_buckets: int,
    count_uris: Iterator[str],
    job: Job,
) -> Iterator[Task[tasks.Tally]]:
    for tagged in runs:
        by, folding = _counted(spec, tagged)
        search = tasks.Search(
            tagged.manifest.run, pattern, tagged.left_out, spec.context, by, folding, n_buckets
        )
        shards, column = _shards(tagged), spec.group_by
        groupings = groups.groupings(job.store, tagged, column, shards) if column else None
        for number, shard in enumerate(shards):
            uris = tagged.parts[shard.start : shard.stop]
            grouping = groupings[number] if groupings else None
            part = job.tables.new_part("matches")
            yield Task(tasks.search_parts, search, uris, grouping, part, next(count_uris))


def _shards(tagged: TaggedRun) -> list[range]:
    """The numbers of the parts that each task searches."""
    n_parts, n_tokens = len(tagged.parts), tagged.manifest.metrics["tokens"]
    return ranges_of(n_parts, _TOKENS_PER_TASK * n_parts // (n_tokens + 1) + 1)


def _write_counts(histograms: Sequence[pl.DataFrame], uris: Sequence[str], job: Job) -> None:
    """Write the commonest matches first, though no process holds them all.

    Each file of totals is sorted, so a range of counts is one slice of it.
    """
    rows = pl.col("rows")
    stretches = (
        pl.concat(
            each.with_columns(uri=pl.lit(uri)) for each, uri in zip(histograms, uris, strict=True)
        )
        .sort("count", descending=True, maintain_order=True)
        .with_columns(
            part=(rows.cum_sum() - rows) // _COUNTS_PER_PART,
            first=(rows.cum_sum() - rows).over("uri"),
        )
    )
    slices = stretches.group_by("part", "uri", maintain_order=True).agg(pl.min("first"), rows.sum())
    parts = [part.rows() for part in slices.partition_by("part", include_key=False)]
    writes = [
        Task(tasks.write_counts, part, job.tables.new_part("match_counts"))
        for part in parts or [[(uris[0], 0, 0)]]
    ]
    job.report.collect("Writing counts", job.executor.run(writes), len(writes))
