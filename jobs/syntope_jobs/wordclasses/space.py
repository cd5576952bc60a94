"""The `space` job: Figures 1 and 2 of the Syntax paper."""

from dataclasses import asdict

import numpy as np
import pyarrow as pa

from syntope_core.arrays import ranges_of
from syntope_core.units import Unit
from syntope_core.wordclasses import neighbourhood
from syntope_core.wordclasses.information import Information
from syntope_jobs.corpus import corpora
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.wordclasses import Space
from syntope_jobs.wordclasses.steps import partitions
from syntope_jobs.wordclasses.steps.counts import Counts
from syntope_jobs.wordclasses.steps.scoring import (
    distance_of,
    warn_of_unclassed,
    write_classes_for_actors,
)
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.runtime.executor import map_on_pool
from syntope_workers.wordclasses import space as space_tasks

TINY = 9  # words, which have 21,147 partitions
_IN_A_BATCH = 16  # a batch draws from one seed, so this must not depend on the pool


def run(spec: Space, job: Job) -> Metrics:
    named, spec = partitions.find(
        [spec.partition] if spec.partition else [], spec.corpus, spec, job
    )
    corpus, unit = corpora.find(spec.corpus, spec, job), Unit.parse(spec.unit)
    executor = job.start(spec)
    loaded = [partition.load(spec, job) for partition in named]
    counts = Counts(corpus, spec, job)
    counts.count([unit])
    words, given = counts.vocabulary["word"], np.zeros(len(counts.vocabulary), np.int32)
    if loaded:
        assignment = loaded[0].over(words)
        warn_of_unclassed(loaded[0].name, assignment, job)
        given = assignment.class_of_word
        recipes = neighbourhood.around(int(given.max()) + 1, len(words), spec.points)
    elif len(words) <= TINY:
        recipes = list(neighbourhood.every(len(words)))
    else:
        recipes = neighbourhood.around(None, len(words), spec.points)
        job.report.warn(
            f"over {TINY} words have too many partitions to list, so these are random ones"
        )

    batches = [recipes[some.start : some.stop] for some in ranges_of(len(recipes), _IN_A_BATCH)]
    given_uri = write_classes_for_actors(given, job)
    calls = [
        ActorCall(space_tasks.measure, counts.parts(unit), given_uri, batch, [spec.seed, n])
        for n, batch in enumerate(batches)
    ]
    with executor.pool(spec.device) as pool:
        measured = job.report.collect("Scoring", map_on_pool(pool, calls), len(calls))

    identity, distance, points = counts.identity(unit), distance_of(spec), list[Metrics]()
    for recipe, (classes, statistics) in zip(
        recipes, (m for batch in measured for m in batch), strict=True
    ):
        information = asdict(Information.from_statistics(statistics, identity, distance))
        groups = [words.filter(np.equal(recipe.listed, k)) for k in sorted(set(recipe.listed))]
        members = " ".join("{" + " ".join(group) + "}" for group in groups) or None
        about = {
            "family": recipe.family,
            "classes": classes,
            "noise": recipe.noise,
            "members": members,
        }
        points.append(about | information)
    job.tables.new_part("points").write(pa.Table.from_pylist(points))

    metrics = counts.metrics | {
        "points": len(points),
        "best_abstraction": max(p["abstraction"] for p in points),
    }
    if loaded:
        better = sum(point["distance"] < points[0]["distance"] - 1e-12 for point in points)
        metrics |= {name: points[0][name] for name in ("classes", "x", "y", "abstraction")}
        metrics["better_points"] = better
    return metrics
