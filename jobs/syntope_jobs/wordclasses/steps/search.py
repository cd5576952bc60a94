"""The search of an `induce` job: planning it, and running it with checkpoints."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import polars as pl

from syntope_core.arrays import Int32s, Int64s
from syntope_core.errors import InputError
from syntope_core.io import buckets, files
from syntope_core.units import Unit
from syntope_core.wordclasses.partition import Assignment
from syntope_core.wordclasses.search import schedule, starts
from syntope_core.wordclasses.search.alphabet import Alphabet
from syntope_core.wordclasses.search.checkpoint import Checkpoint
from syntope_core.wordclasses.search.exchange import ExchangeSearch
from syntope_core.wordclasses.search.indexing import N_BLOCKS
from syntope_core.wordclasses.search.kinds import Kinds, kinds_by_spelling
from syntope_core.wordclasses.search.problem import Pins, Problem
from syntope_core.wordclasses.search.spelling import SpellingFeatures
from syntope_jobs.runs.job import Job
from syntope_jobs.specs.wordclasses import Induce
from syntope_jobs.wordclasses.steps.counts import Counts
from syntope_jobs.wordclasses.steps.warm_start import WarmStart
from syntope_workers.runtime import memory
from syntope_workers.runtime.executor import Pool
from syntope_workers.runtime.memory import MemoryPlan
from syntope_workers.wordclasses.search import PooledWorkers


class VectorEvidence(Protocol):
    """A model's vectors for the words, as further evidence. `wordvectors.induce` provides it."""

    @property
    def n_numbers(self) -> int:
        """Words × dimensions, for the memory plan."""

    def clusters(self, n_classes: int, seed: int, pool: Pool) -> list[pl.Series]:
        """Each word's cluster in several clusterings, and null if the word has no vector."""

    def kinds(self, class_of_word: Int32s, seed: int, pool: Pool) -> list[Kinds]:
        """Groups of words that are alike in whatever tells these classes apart."""


@dataclass(frozen=True)
class SearchPlan:
    """The stages of a search, and where it starts."""

    stages: list[schedule.Stage]
    start: Int32s  # each word's class before the first stage
    pins: Pins | None
    origins: Int64s | None  # with --start, the start's class that each of those classes came from


def plan_search(
    spec: Induce, n_classes: int, vocabulary: pl.DataFrame, warm: WarmStart | None, pins: Assignment
) -> SearchPlan:
    """Plan the search, or refuse it if there are too few words to fill the classes."""
    counts = vocabulary["count"].to_numpy()
    n_frequent = int(np.count_nonzero(counts >= spec.min_count))
    n_pinned_classes = len(pins.labels)
    is_pinned = pins.class_of_word < n_pinned_classes
    n_free_words = int(np.count_nonzero(~is_pinned[:n_frequent]))
    most_classes = min(n_pinned_classes + n_free_words, n_frequent)
    if most_classes < n_classes:
        raise _too_few_words(spec, n_classes, most_classes, has_pins=n_pinned_classes > 0)

    held = Pins(is_pinned, n_pinned_classes) if n_pinned_classes else None
    if warm is not None:
        start, origins = starts.warm(
            warm.given, counts, n_classes, n_frequent, most_classes, pins, warm.pin_targets
        )
        stages = schedule.plan_stages(
            n_classes, spec.objective, counts, n_frequent, len(origins), most_classes
        )
        return SearchPlan(stages, start, held, origins)
    stages = schedule.plan_stages(n_classes, spec.objective, counts, n_frequent, None, most_classes)
    start = starts.cold(len(counts), stages[0].n_classes)
    if held:
        start = starts.with_pins(start, stages[0].n_classes, pins)
    return SearchPlan(stages, start, held, None)


def _too_few_words(spec: Induce, n_classes: int, n_words: int, has_pins: bool) -> InputError:
    has = "and the rest have" if len(spec.corpus) > 1 else "has"
    words = "words"
    if spec.min_count > 1:
        words += f" that occur {spec.min_count} times (--min-count)"
    if has_pins:
        words += ", with those pinned together counted once"
    return InputError(
        f"--classes {n_classes} is more classes than words: "
        f"{spec.corpus[0]} {has} {n_words:,} distinct {words}"
    )


def pose_problem(spec: Induce, counts: Counts, window: int) -> Problem:
    """The problem with the evidence of spelling, if that is wanted. Count the window first."""
    vocabulary = counts.text.vocabulary
    identity = counts.identity(Unit(window))
    problem = Problem(window, vocabulary["count"].to_numpy(), identity, spec.seed)
    if not spec.spelling:
        return problem
    features = SpellingFeatures.from_vocabulary(vocabulary)
    return replace(problem, features=features, kinds=(kinds_by_spelling(vocabulary),))


def memory_plan(
    plan: SearchPlan, problem: Problem, vectors: VectorEvidence | None, job: Job
) -> MemoryPlan:
    """The job's memory plan, less what this search needs."""
    n_symbols = Alphabet(plan.stages[0].n_classes).size
    n_windows = problem.identity.patterns.total()
    widest_window = problem.window_sizes(plan.stages[-1])[-1]
    # A word's contexts cannot be split, and the first word is in about this share of all windows.
    share = min(problem.window * int(problem.counts[0]) / int(problem.counts.sum()), 1)
    size = memory.SearchSize(
        n_classes=plan.stages[-1].n_classes,
        n_symbols=n_symbols,
        n_patterns=min(n_symbols**widest_window, n_windows),
        n_words=len(problem.counts),
        n_spelling_values=int(problem.features.rows.max()) if problem.features else 0,
        largest_context=share * n_windows,
        n_vector_numbers=vectors.n_numbers if vectors else 0,
    )
    return memory.plan_search(job.executor.memory, size)


def find_classes(
    spec: Induce,
    plan: SearchPlan,
    problem: Problem,
    counts: Counts,
    vectors: VectorEvidence | None,
    pool: Pool,
    job: Job,
    folder: str,
) -> tuple[Checkpoint, PooledWorkers]:
    """Run the search. Returns its last checkpoint, and its workers, which hold the contexts.

    With vectors, a first search without them shows which of their directions matter. Each search's
    problem is saved with its checkpoints in `folder`, so a resumed search has the same evidence.
    """

    def workers_for(problem_uri: str) -> PooledWorkers:
        return PooledWorkers(pool, problem_uri, counts.sharding, counts.contexts(problem.window))

    problem_uri = f"{folder}/search-problem.arrow"
    if not files.exists(problem_uri):
        if vectors:
            first_uri = f"{folder}/first-search-problem.arrow"
            if not files.exists(first_uri):
                buckets.write(first_uri, [problem.to_arrow()])
            first = _run_stages(plan, workers_for(first_uri), f"{folder}/first-search.arrow", job)
            clusters = vectors.clusters(plan.stages[-1].n_classes, spec.seed, pool)
            features = SpellingFeatures.from_vocabulary(
                counts.text.vocabulary, spec.spelling, clusters
            )
            kinds = (*problem.kinds, *vectors.kinds(first.class_of_word, spec.seed, pool))
            problem = replace(problem, features=features, kinds=kinds)
        buckets.write(problem_uri, [problem.to_arrow()])
    workers = workers_for(problem_uri)
    return _run_stages(plan, workers, f"{folder}/search.arrow", job), workers


def _run_stages(
    plan: SearchPlan, workers: PooledWorkers, checkpoint_uri: str, job: Job
) -> Checkpoint:
    """Go through the stages, from the saved checkpoint if there is one, and save every sweep."""
    checkpoint = Checkpoint.at_start(plan.start.copy(), plan.stages[0].n_classes)
    if files.exists(checkpoint_uri):
        saved = Checkpoint.from_arrow(buckets.read(checkpoint_uri))
        # A warm start needs `merged_into` to number its classes, and starts again without it.
        if plan.origins is None or len(saved.merged_into):
            checkpoint = saved
            job.report.say(f"Going on after {len(checkpoint.trace)} sweep(s)")

    search = ExchangeSearch(workers.problem, plan.stages, checkpoint, workers, plan.pins)
    for stage in plan.stages[checkpoint.stage :]:
        label = f"Searching: {stage.objective}, {stage.n_classes} classes"
        sweeps_left = len(stage.temperatures) - checkpoint.sweep
        with job.report.step(label, sweeps_left, "sweeps") as advance:
            for reached in search.finish_stage(on_block=lambda: advance(1 / N_BLOCKS)):
                buckets.write(checkpoint_uri, [reached.to_arrow()])
    return checkpoint
