"""Runs as people read them: the summary that a job ends with, `show`, and the list of runs."""

import shlex
from collections.abc import Iterable, Iterator, Sequence

from rich import filesize
from rich.console import RenderableType
from rich.table import Table

from syntope.cli import comparison, excerpts, layout, metrics
from syntope.meanings import MEANINGS
from syntope.store import Run
from syntope.terminal import plain

# The jobs whose answer is a few figures, which therefore come before the excerpts of their tables.
_FIGURES_FIRST = {"evaluate"}
# By kind of job, the metrics that the excerpts of its tables show in full.
_SHOWN_IN_EXCERPTS = {"decompose": {"shares"}, "criteria": {"accuracy", "token_accuracy"}}
# By the table that a run has, the command that a user is likely to want next.
_NEXT_STEPS = {
    "sentences": "To correct in a spreadsheet: syntope export {run} --excel -o sentences.csv",
    "second_tags": "To add second tags as tag2: syntope export {run} --excel -o second-tags.csv",
    "questions": "To answer in a spreadsheet: syntope export {run} --excel -o questions.csv",
    "tagger": "To save the tagger: syntope export {run} --format tagger -o my.tagger",
}
# By the work that `train` advises, how to begin it.
_COMMANDS = {
    "words": " `syntope ask` chooses them.",
    "sentences": " `syntope ask --sentences 20` gives you some.",
    "second_tags": " `syntope ask --sentences 20` finds them.",
}


def job_summary(run: Run, store: str | None) -> Iterator[RenderableType]:
    """What a job prints when it ends: its main results, and where to find the rest.

    `store` is the command's --store, which the `show` command that is suggested needs too.
    """
    sections = list(excerpts.build_excerpts(run))
    headlines = _headlines(run)
    if headlines is not None:
        sections.insert(0 if run.kind in _FIGURES_FIRST else len(sections), headlines)
    yield from _assemble(run, sections)
    if "advice" in run.metrics:
        yield plain(f"Next: {run.metrics['advice']}{_COMMANDS.get(run.metrics['next_work'], '')}")
    yield from _cache_left(run, store)
    if run.metrics:
        reference = shlex.join([run.id, *_store_option(store)])
        for table in (table for table in _NEXT_STEPS if table in run.tables):
            named = "" if table in (run.main_table, "tagger") else f" --table {table}"
            yield plain(_NEXT_STEPS[table].format(run=reference + named), "dim")
        yield plain(f"For all the metrics, use --json or run: syntope show {reference}", "dim")


def full_summary(run: Run, store: str | None) -> Iterator[RenderableType]:
    """What `show` prints: the excerpts of the run's tables, and every metric."""
    sections = list(excerpts.build_excerpts(run, in_full=True))
    children = run.children()
    if children:
        sections.append(comparison.side_by_side(children))
    elif run.metrics:
        rows = metrics.as_rows(run.metrics, omit=_SHOWN_IN_EXCERPTS.get(run.kind, ()))
        sections.append(layout.from_rows(["metric", "value"], rows))
    yield from _assemble(run, sections)
    yield from _cache_left(run, store)
    if run.status == "interrupted":
        resume = shlex.join(["syntope", "resume", run.id, *_store_option(store)])
        yield plain(f"To go on from where it stopped: {resume}", "dim")


def run_list(runs: Sequence[Run]) -> Table:
    """What `runs` prints: a line for each run."""
    rows = [
        (
            run.id,
            run.name,
            run.kind,
            run.status,
            run.metrics.get("classes"),
            run.metrics.get("abstraction"),
        )
        for run in runs
    ]
    return layout.from_rows(["run", "name", "kind", "status", "classes", "abstraction"], rows)


def _store_option(store: str | None) -> list[str]:
    return ["--store", store] if store else []


def _cache_left(run: Run, store: str | None) -> Iterator[RenderableType]:
    if cache_bytes := run.to_dict()["cache_bytes"]:
        left = f"It left {filesize.decimal(cache_bytes)} of cache for later jobs"
        clean = shlex.join(["syntope", "clean", "--days", "0", *_store_option(store)])
        yield plain(f"{left}. To free all caches: {clean}", "dim")


def _headlines(run: Run) -> Table | None:
    """The run's headline metrics, or those of its run for each number of classes."""
    children = run.children()
    if children:
        columns = [
            {"classes": child.metrics.get("classes")}
            | dict(metrics.as_rows(metrics.headline_metrics(child)))
            for child in children
        ]
        return comparison.columns_by_run(children, columns)
    rows = [
        (name, value, MEANINGS.get(name))
        for name, value in metrics.as_rows(metrics.headline_metrics(run))
    ]
    if any(meaning for _, _, meaning in rows):
        return layout.from_rows(["metric", "value", "meaning"], rows)
    return layout.from_rows(["metric", "value"], [row[:2] for row in rows]) if rows else None


def _assemble(run: Run, sections: Iterable[Table]) -> Iterator[RenderableType]:
    """The run's status, then the sections, then the names of its tables."""
    name = f" ({run.name})" if run.name else ""
    yield plain(f"{run.kind} {run.id}{name}: {run.status}", "bold")
    progress = run.to_dict()["progress"]
    if progress:
        yield plain(f"{progress['step']}: {progress['done']:.0%}")
    if waiting := run.to_dict().get("waiting"):
        yield plain(waiting)
    if run.error:
        yield plain(run.error, "red")
    for section in sections:
        yield ""
        yield section
    if run.tables:
        yield ""
        yield plain(f"Tables: {', '.join(run.tables)}")
