"""Posing a search's problem: the counts of the head's words, and the evidence of their spelling."""

from dataclasses import replace

from syntope_core.units import Unit
from syntope_core.wordclasses.search.kinds import kinds_by_spelling
from syntope_core.wordclasses.search.problem import Problem
from syntope_core.wordclasses.search.spelling import FeatureValues, SpellingFeatures
from syntope_jobs.specs.wordclasses import Induce
from syntope_jobs.wordclasses.steps.counts import Counts
from syntope_jobs.wordclasses.steps.search_plan import SearchPlan


def pose_problem(
    spec: Induce, plan: SearchPlan, counts: Counts, window: int
) -> tuple[Problem, FeatureValues | None]:
    """The problem and, if spelling is wanted, the values that it counts. Count the window first."""
    head = counts.text.head
    problem = Problem(window, head["count"].to_numpy(), counts.identity(Unit(window)), spec.seed)
    if not spec.spelling:
        return problem, None
    values = FeatureValues.of(head, plan.spelling_features)
    features = SpellingFeatures(values.rows(head), values.weights, values.n_values)
    return replace(problem, features=features, kinds=(kinds_by_spelling(head),)), values
