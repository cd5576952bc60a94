"""The search of an `induce` job: its plan, its evidence, its memory, and its checkpoints."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import polars as pl

from syntope_core.arrays import Int32s, Int64s
from syntope_core.errors import InputError
from syntope_core.io import buckets, files
from syntope_core.units import Unit
from syntope_core.wordclasses.partition import Assignment
from syntope_core.wordclasses.search import kinds, schedule, starts
from syntope_core.wordclasses.search.exchange import Search, Standing
from syntope_core.wordclasses.search.indexing import BLOCKS
from syntope_core.wordclasses.search.keys import Alphabet
from syntope_core.wordclasses.search.problem import Pins, Problem
from syntope_core.wordclasses.search.spelling import Features
from syntope_jobs.runs.job import Job
from syntope_jobs.specs.wordclasses import Induce
from syntope_jobs.wordclasses.steps.counts import Counts
from syntope_jobs.wordclasses.steps.warm_start import WarmStart
from syntope_workers.runtime import memory
from syntope_workers.runtime.executor import Pool
from syntope_workers.runtime.memory import MemoryPlan
from syntope_workers.wordclasses.search import PoolCrew


class WordVectors(Protocol):
    """A model's vectors for the words, as further evidence. `wordvectors.induce` provides them."""

    @property
    def n_numbers(self) -> int:
        """Words × dimensions, for the memory plan."""

    def clusters(self, classes: int, seed: int, pool: Pool) -> list[pl.Series]:
        """Each word's cluster in several clusterings, and null if it has no vector."""

    def kinds(self, classes: Int32s, seed: int, pool: Pool) -> list[kinds.Kinds]:
        """Groups of words that are alike in whatever tells these classes apart."""


@dataclass(frozen=True)
class Plan:
    """The stages of a search, and where it starts."""

    stages: list[schedule.Stage]
    start: Int32s  # the classes that the first stage starts from
    pins: Pins | None
    origins: Int64s | None  # with --start, which of its classes each of those classes was


def plan(
    spec: Induce, classes: int, vocabulary: pl.DataFrame, warm: WarmStart | None, pins: Assignment
) -> Plan:
    counts = vocabulary["count"].to_numpy()
    frequent = int(np.count_nonzero(counts >= spec.min_count))
    room = len(pins.labels) + int((pins.class_of_word[:frequent] == len(pins.labels)).sum())
    if (room := min(room, frequent)) < classes:
        rare = spec.min_count > 1
        raise InputError(
            f"--classes {classes} is more classes than words: {spec.corpus[0]}"
            f"{' and the rest have' if len(spec.corpus) > 1 else ' has'} {room:,} distinct "
            + (f"words that occur {spec.min_count} times (--min-count)" if rare else "words")
            + ", with those pinned together counted once" * bool(pins.labels)
        )
    labels = len(pins.labels)
    held = Pins(pins.class_of_word < labels, labels) if labels else None
    if warm is not None:
        start, origins = starts.warm(
            warm.given, counts, classes, frequent, room, pins, warm.targets
        )
        stages = schedule.plan(classes, spec.objective, counts, frequent, len(origins), room)
        return Plan(stages, start, held, origins)
    stages = schedule.plan(classes, spec.objective, counts, frequent, None, room)
    start = starts.cold(len(counts), stages[0].classes)
    if held:
        start = starts.with_pins(start, stages[0].classes, pins)
    return Plan(stages, start, held, None)


def problem_of(spec: Induce, counts: Counts, window: int) -> Problem:
    """The window must have been counted."""
    vocabulary, identity = counts.vocabulary, counts.identity(Unit(window))
    plain = Problem(window, vocabulary["count"].to_numpy(), identity, spec.seed)
    if not spec.spelling:
        return plain
    return replace(plain, features=Features.of(vocabulary), kinds=(kinds.by_spelling(vocabulary),))


def memory_plan(plan: Plan, problem: Problem, vectors: WordVectors | None, job: Job) -> MemoryPlan:
    """The job's memory plan, less what this search needs."""
    n_symbols = Alphabet(plan.stages[0].classes).size
    n_windows = problem.identity.patterns.total()
    # A word's contexts cannot be split, and the first word is in about this share of all.
    share = min(problem.window * int(problem.counts[0]) / int(problem.counts.sum()), 1)
    size = memory.SearchSize(
        n_classes=plan.stages[-1].classes,
        n_symbols=n_symbols,
        n_patterns=min(n_symbols ** problem.windows(plan.stages[-1])[-1], n_windows),
        n_words=len(problem.counts),
        n_spelling_values=int(problem.features.rows.max()) if problem.features else 0,
        largest_context=share * n_windows,
        n_vector_numbers=vectors.n_numbers if vectors else 0,
    )
    return memory.plan_search(job.executor.memory, size)


def find(
    spec: Induce,
    plan: Plan,
    problem: Problem,
    counts: Counts,
    vectors: WordVectors | None,
    pool: Pool,
    job: Job,
) -> tuple[Standing, PoolCrew]:
    """With vectors, a first search without them shows which of their directions matter."""

    def search(name: str, pose: Callable[[], Problem]) -> tuple[Standing, PoolCrew]:
        """The problem is kept, so that a resumed search has the same evidence."""
        if not files.exists(uri := f"{job.checkpoints.folder}/{name}-problem.arrow"):
            buckets.write(uri, [pose().to_arrow()])
        crew = PoolCrew(pool, uri, counts.sharding, counts.contexts(problem.window))
        return _run(plan, crew, f"{job.checkpoints.folder}/{name}.arrow", job), crew

    def with_vectors() -> Problem:
        if not vectors:
            return problem
        first, _ = search("first-search", lambda: problem)
        clusters = vectors.clusters(plan.stages[-1].classes, spec.seed, pool)
        return replace(
            problem,
            features=Features.of(counts.vocabulary, spec.spelling, clusters),
            kinds=(*problem.kinds, *vectors.kinds(first.classes, spec.seed, pool)),
        )

    return search("search", with_vectors)


def _run(plan: Plan, crew: PoolCrew, saved: str, job: Job) -> Standing:
    """Each sweep is saved, so that a resumed run goes on from there."""
    now = Standing.at_start(plan.start.copy(), plan.stages[0].classes)
    if files.exists(saved):
        checkpoint = Standing.from_arrow(buckets.read(saved))
        if plan.origins is None or len(checkpoint.homes):  # --start needs them for its numbers
            now = checkpoint
            job.report.say(f"Going on after {len(now.trace)} sweep(s)")
    search = Search(crew.problem, plan.stages, now, crew, plan.pins)
    for stage in plan.stages[now.stage :]:
        label = f"Searching: {stage.objective}, {stage.classes} classes"
        with job.report.step(label, len(stage.temperatures) - now.sweep, "sweeps") as advance:
            for standing in search.sweeps(on_block=lambda: advance(1 / BLOCKS)):
                buckets.write(saved, [standing.to_arrow()])
    return now
