"""Posing a search's problem: the counts of the head's words, and the evidence of their spelling."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import polars as pl

from syntope_core.units import Unit
from syntope_core.wordclasses.search.kinds import Kinds, kinds_by_spelling
from syntope_core.wordclasses.search.problem import Problem
from syntope_core.wordclasses.search.spelling import FeatureValues, SpellingFeatures
from syntope_jobs.specs.wordclasses import Induce
from syntope_jobs.wordclasses.steps.counts import Counts
from syntope_jobs.wordclasses.steps.search_plan import SearchPlan


def pose_problem(
    spec: Induce, plan: SearchPlan, counts: Counts, window: int, other_units: Sequence[Unit] = ()
) -> tuple[Problem, FeatureValues | None]:
    """The problem and, if spelling is wanted, the values that it counts.

    The workers count the window and any `other_units`, while the driver reads the spellings.
    """
    head = counts.text.head
    with ThreadPoolExecutor(1) as meanwhile:
        spelling = meanwhile.submit(_read_spellings, head, plan) if spec.spelling else None
        counts.count([*other_units, Unit(window)])
    problem = Problem(window, head["count"].to_numpy(), counts.identity(Unit(window)), spec.seed)
    if not spelling:
        return problem, None
    values, features, kinds = spelling.result()
    return replace(problem, features=features, kinds=(kinds,)), values


def _read_spellings(
    head: pl.DataFrame, plan: SearchPlan
) -> tuple[FeatureValues, SpellingFeatures, Kinds]:
    values = FeatureValues.of(head, plan.spelling_features)
    features = SpellingFeatures(values.rows(head), values.weights, values.n_values)
    return values, features, kinds_by_spelling(head)
