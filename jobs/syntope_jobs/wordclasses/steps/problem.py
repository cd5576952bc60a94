"""Posing a search's problem: the words' counts, and the evidence of their spelling."""

from dataclasses import replace

import numpy as np
import polars as pl

from syntope_core.arrays import ranges_of
from syntope_core.io import buckets
from syntope_core.units import Unit
from syntope_core.wordclasses.search.kinds import Kinds, kinds_by_spelling
from syntope_core.wordclasses.search.problem import Problem
from syntope_core.wordclasses.search.spelling import FeatureSet, FeatureValues, SpellingFeatures
from syntope_jobs.runs.job import Job
from syntope_jobs.specs.wordclasses import Induce
from syntope_jobs.wordclasses.steps.counts import Counts
from syntope_jobs.wordclasses.steps.search_plan import SearchPlan
from syntope_workers.runtime.calls import Task
from syntope_workers.wordclasses import spelling as spelling_tasks

_WORDS_AT_ONCE = 1 << 18  # that the driver or one task describes


def pose_problem(spec: Induce, plan: SearchPlan, counts: Counts, window: int, job: Job) -> Problem:
    """The problem with the evidence of spelling, if that is wanted. Count the window first."""
    identity = counts.identity(Unit(window))
    problem = Problem(window, counts.text.vocabulary["count"].to_numpy(), identity, spec.seed)
    if not spec.spelling:
        return problem
    features, kinds = _spelling(counts.text.vocabulary, plan.spelling_features, job)
    return replace(problem, features=features, kinds=(kinds,))


def _spelling(
    vocabulary: pl.DataFrame, features: FeatureSet, job: Job
) -> tuple[SpellingFeatures, Kinds]:
    """Workers describe a large vocabulary, by the values that are common in every n-th word."""
    runs = ranges_of(len(vocabulary), _WORDS_AT_ONCE)
    if len(runs) == 1:
        return SpellingFeatures.from_vocabulary(vocabulary, features), kinds_by_spelling(vocabulary)
    values = FeatureValues.of(vocabulary.gather_every(len(runs)), features)
    batches = (buckets.from_frame(vocabulary[ids.start : ids.stop]) for ids in runs)
    tasks = (Task(spelling_tasks.describe_words, batch, values) for batch in batches)
    described = job.report.collect("Reading spellings", job.executor.run(tasks), len(runs))
    rows, kinds = map(np.concatenate, zip(*described, strict=True))
    return SpellingFeatures(rows, values.weights, values.n_values), Kinds(kinds)
