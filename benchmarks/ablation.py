"""What each part of the search is worth: on six treebanks, on EWT's fine tags, and on the novels.

    python benchmarks/ablation.py [--vectors MODEL]

With --vectors, it measures only what that model's word vectors add on EWT.
"""

import argparse
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from statistics import mean
from typing import Any
from unittest.mock import patch

from measure import TREEBANKS, corpora, row, verdicts

import syntope
from syntope_core.wordclasses.search import schedule
from syntope_core.wordclasses.search.schedule import Stage

Edit = Callable[[list[Stage]], list[Stage]]
# The changes to measure: those that an option makes, and those that need another schedule.
OPTIONS: dict[str, dict[str, Any]] = {
    "Default": {},
    "`--no-spelling`": {"spelling": False},
    "`--unit window:2`": {"unit": "window:2"},
    "`--unit window:4`": {"unit": "window:4"},
    "`--objective ci`": {"objective": "ci"},
    "`--objective brown`": {"objective": "brown"},
}
EDITS: dict[str, Edit] = {
    "Stage 1 without noise": lambda stages: [
        replace(stages[0], temperatures=(0.0,) * 12),
        *stages[1:],
    ],
    "No stage 1": lambda stages: stages[1:],
    "No stage 2": lambda stages: [stages[0], stages[2]],
    "Stage 3 alone": lambda stages: stages[2:],
    "K classes throughout": lambda stages: [
        replace(stage, n_classes=stages[2].n_classes) for stage in stages
    ],
}
Induce = Callable[..., syntope.Run]
EWT, NOVELS = corpora() / "en_ewt.conllu.xz", corpora() / "novels.txt.xz"


def rates(induce: Induce) -> list[float]:
    """The V-measure on the treebanks, on EWT's XPOS and on the novels, and one-to-one there."""
    treebanks = [corpora() / f"{name}.conllu.xz" for name in TREEBANKS]
    coarse = mean(induce(t, gold=t, classes=17).metrics["v_measure"] for t in treebanks)
    fine = induce(EWT, gold=EWT, classes=45, gold_column="xpos").metrics
    large = induce([EWT, NOVELS], gold=EWT, classes=45).metrics
    return [coarse, fine["v_measure"], large["v_measure"], large["one_to_one"]]


def measure(change: str, induce: Induce) -> None:
    """Print a row of the table: the rates with this change, as the mean of three seeds."""
    by_seed = [rates(partial(induce, seed=seed)) for seed in range(3)]
    row(change, *(f"{100 * mean(column):.1f}" for column in zip(*by_seed, strict=True)))


def ablate(induce: Induce) -> None:
    """Print the table, with a row for each option and for each edit of the schedule."""
    row("", "Six treebanks", "EWT's XPOS", "Novels", "Novels, one-to-one")
    for change, options in OPTIONS.items():
        measure(change, partial(induce, **options))
    plan = schedule.plan_stages
    for change, edit in EDITS.items():
        with patch.object(schedule, "plan_stages", lambda *given, edit=edit: edit(plan(*given))):
            measure(change, induce)


def with_vectors(induce: Induce, vectors: syntope.Run) -> None:
    """Print the V-measure on EWT for five seeds, without the vectors and with them."""
    row("EWT at K = 17", *(f"Seed {seed}" for seed in range(5)), "Mean")
    means = []
    for name, given in {"Default": None, "`--vectors`": vectors}.items():
        runs = (induce(EWT, gold=EWT, classes=17, vectors=given, seed=seed) for seed in range(5))
        scores = [100 * run.metrics["v_measure"] for run in runs]
        row(name, *(f"{score:.1f}" for score in [*scores, mean(scores)]))
        means.append(mean(scores))
    verdicts({"A gain of 3 points": means[1] >= means[0] + 3})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vectors", metavar="MODEL")
    model = parser.parse_args().vectors
    with tempfile.TemporaryDirectory() as store:
        shared: dict[str, Any] = {"store": store, "progress": False, "ray": "off"}
        induce = partial(syntope.induce, **shared)
        if model:
            with_vectors(induce, syntope.embed(EWT, model=model, **shared))
        else:
            ablate(induce)


if __name__ == "__main__":
    main()
