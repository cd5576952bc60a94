"""The search of an `induce` job: its plan, its evidence, its memory, and its checkpoints."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from syntope_core import buckets, files
from syntope_core.arrays import Int32s
from syntope_core.errors import InputError
from syntope_core.partition import Assignment, Partition
from syntope_core.search import kinds, schedule, starts
from syntope_core.search.exchange import Search, Standing
from syntope_core.search.indexing import BLOCKS
from syntope_core.search.keys import Alphabet
from syntope_core.search.problem import Pins, Problem
from syntope_core.search.spelling import Features
from syntope_core.units import Unit
from syntope_jobs.counts import Counts
from syntope_jobs.job import Job
from syntope_jobs.specs.corpus import Induce
from syntope_jobs.word_vectors import WordVectors
from syntope_workers.executor import Pool
from syntope_workers.memory import Shares
from syntope_workers.searching import PoolCrew

# In an actor: the tables of patterns and of bags, the old ones while they grow, and a snapshot.
# In the driver: the actors' counts, and their sum.
_ACTOR_BYTES_A_PATTERN, _DRIVER_BYTES_A_PATTERN = 160, 128
_ACTOR_BYTES_A_WORD = 80


@dataclass(frozen=True)
class Plan:
    stages: list[schedule.Stage]
    start: Int32s  # the classes that the first stage starts from
    pins: Pins | None


def plan(
    spec: Induce, classes: int, vocabulary: pl.DataFrame, given: Partition | None, pins: Assignment
) -> Plan:
    counts = vocabulary["count"].to_numpy()
    frequent = int(np.count_nonzero(counts >= spec.min_count))
    room = len(pins.labels) + int((pins.classes[:frequent] == len(pins.labels)).sum())
    if (room := min(room, frequent)) < classes:
        rare = spec.min_count > 1
        raise InputError(
            f"--classes {classes} is more classes than words: {spec.corpus[0]}"
            f"{' and the rest have' if len(spec.corpus) > 1 else ' has'} {room:,} distinct "
            + (f"words that occur {spec.min_count} times (--min-count)" if rare else "words")
            + ", with those pinned together counted once" * bool(pins.labels)
        )
    if given is None:
        stages = schedule.plan(classes, spec.objective, counts, frequent, None, room)
        start = starts.cold(len(counts), stages[0].classes)
    else:
        assignment = given.over(vocabulary["word"])
        start, size = starts.warm(assignment, counts, classes, frequent, room)
        stages = schedule.plan(classes, spec.objective, counts, frequent, size, room)
    if not (labels := len(pins.labels)):
        return Plan(stages, start, None)
    start = starts.with_pins(start, stages[0].classes, pins)
    return Plan(stages, start, Pins(pins.classes < labels, labels))


def shares(plan: Plan, counts: Counts, window: int, job: Job) -> Shares:
    """What --memory leaves for the actors' contexts, beside the largest tables there could be."""
    classes, words = plan.stages[0].classes, len(counts.vocabulary)
    distinct = counts.identity(Unit(window)).patterns.total()
    patterns = min(Alphabet(classes).size ** window, distinct)
    return job.executor.shares.less(
        driver=_DRIVER_BYTES_A_PATTERN * patterns,
        actor=_ACTOR_BYTES_A_PATTERN * patterns + _ACTOR_BYTES_A_WORD * words,
        what=f"the tables of {classes:,} classes",
        remedy="use fewer classes or a shorter --unit",
    )


def find(
    spec: Induce,
    plan: Plan,
    counts: Counts,
    window: int,
    vectors: WordVectors | None,
    pool: Pool,
    job: Job,
) -> tuple[Standing, PoolCrew]:
    """With vectors, a first search without them shows which of their directions matter."""

    def search(problem: Problem, name: str) -> tuple[Standing, PoolCrew]:
        uri = f"{job.scratch}/{name}-problem.arrow"
        crew = PoolCrew(pool, problem, uri, counts.sharding, counts.contexts(window))
        return _run(plan, crew, f"{job.kept}/{name}.arrow", job), crew

    vocabulary = counts.vocabulary
    problem = Problem(
        window, vocabulary["count"].to_numpy(), counts.identity(Unit(window)), spec.seed
    )
    if spec.spelling:
        problem = replace(
            problem, features=Features.of(vocabulary), kinds=(kinds.by_spelling(vocabulary),)
        )
    if vectors:
        first, _ = search(problem, "first-search")
        clusters = vectors.clusters(plan.stages[-1].classes, spec.seed, pool)
        problem = replace(
            problem,
            features=Features.of(vocabulary, spec.spelling, clusters),
            kinds=(*problem.kinds, *vectors.kinds(first.classes, spec.seed, pool)),
        )
    return search(problem, "search")


def _run(plan: Plan, crew: PoolCrew, saved: str, job: Job) -> Standing:
    """Each sweep is saved, so that a resumed run goes on from there."""
    now = Standing.at_start(plan.start.copy())
    if files.exists(saved):
        now = Standing.from_arrow(buckets.read(saved))
        job.progress.say(f"Going on after {len(now.trace)} sweep(s)")
    search = Search(crew.problem, plan.stages, now, crew, plan.pins)
    for stage in plan.stages[now.stage :]:
        label = f"Searching: {stage.objective}, {stage.classes} classes"
        with job.step(label, len(stage.temperatures) - now.sweep, "sweeps") as advance:
            for standing in search.sweeps(on_block=lambda: advance(1 / BLOCKS)):
                buckets.write(saved, [standing.to_arrow()])
    return now
