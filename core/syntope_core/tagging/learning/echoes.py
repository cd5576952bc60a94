"""Finding a tagger's own output among its labels, and files that hold only its mistakes.

A tagger's output is easy to forecast, mistakes included, so it would flatter the estimate of
accuracy. It gives itself away by agreeing too well with the tagger that the other labels make.
Mistakes that were cut out of their sentences would ruin a tagger, and agree far too little.
A person's tags differ from that tagger's about as often as its own estimate expects.
"""

import math
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from syntope_core.arrays import Bools, offsets_of
from syntope_core.errors import InputError
from syntope_core.tagging.labels import Labels
from syntope_core.tagging.learning.estimate import Estimate, estimate_accuracy
from syntope_core.tagging.learning.profile import CorpusProfile
from syntope_core.tagging.learning.training import Training, train

# These bound the time that the search adds to a job.
_FILES_LEFT_OUT = 3  # the last ones, each in turn
_MOST_TRAINING_TOKENS = 10_000
_FEWEST_TO_REFUSE = 20  # tokens; one odd sentence may well be mostly mistagged


class Predictions(NamedTuple):
    """What a tagger that has learnt from some of the sentences says."""

    tags: pl.Series  # for every token of all the sentences
    estimate: Estimate


def plain_learner(profile: CorpusProfile, training: Training) -> Callable[[Bools], Predictions]:
    """Trains on the word labels, and on the sentences that are marked."""
    labels = training.labels

    def learn(are_kept: Bools) -> Predictions:
        trained = training if are_kept.all() else train(profile, labels.with_sentences(are_kept))
        best, _ = trained.model.tag(labels.forms, labels.lengths)
        return Predictions(trained.model.tags.gather(best), estimate_accuracy(profile, trained))

    return learn


def estimate_without_echoes(
    labels: Labels, files: pl.Series, learn: Callable[[Bools], Predictions]
) -> Estimate:
    """The estimate of accuracy, leaving out any file that only repeats what a tagger said.

    `files` names the file of each of the labels' sentences.
    """
    names = files.unique(maintain_order=True).to_list()

    def are_in(kept: Collection[str]) -> Bools:
        return files.is_in(list(kept)).to_numpy()

    @cache
    def learn_from(kept: frozenset[str]) -> Predictions:
        return learn(are_in(kept))

    echoes: dict[str, str] = {}
    for left_out in [names, *([name] for name in names[-_FILES_LEFT_OUT:])]:
        kept = frozenset(names).difference(left_out, echoes)
        others = labels.with_sentences(are_in(kept))
        if len(others.tag_names()) < 2 or others.tags.count() > _MOST_TRAINING_TOKENS:
            continue
        for name in left_out:
            _refuse_mistakes(name, labels, are_in([name]), others, learn_from(kept))
            if name not in echoes and (
                evidence := _evidence(labels, are_in([name]), learn_from(kept))
            ):
                echoes[name] = evidence

    estimate = learn_from(frozenset(names).difference(echoes)).estimate
    reasons = (
        f"{name} looks like a tagger's output that nobody has corrected ({evidence})"
        for name, evidence in echoes.items()
    )
    return replace(estimate, left_out=tuple(reasons))


def _refuse_mistakes(
    name: str, labels: Labels, are_in_file: Bools, others: Labels, learnt: Predictions
) -> None:
    """Refuse a file if the tagger of the `others` gets far too few of its tokens right."""
    has_known_tag = labels.tags.is_in(others.tag_names().implode()).fill_null(False).to_numpy()
    tokens = np.repeat(are_in_file, labels.lengths) & has_known_tag
    n_right = int((learnt.tags == labels.tags).filter(tokens).sum())
    n_expected = learnt.estimate.accuracy * tokens.sum()
    can_judge = tokens.sum() >= _FEWEST_TO_REFUSE and not learnt.estimate.doubts
    if can_judge and _is_far_below(n_right, n_expected):
        raise InputError(
            f"the other labels predict only {n_right:,} of {tokens.sum():,} tags in {name}, where "
            f"about {n_expected:,.0f} should agree, as when a file holds only a tagger's mistakes; "
            "keep the other tokens of those sentences in the file, with or without their tags"
        )


def _is_far_below(count: int, expected: float) -> bool:
    """Under half of what is expected, even with two standard deviations of a Poisson count more."""
    return count + 2 * math.sqrt(count + 1) < expected / 2


def _evidence(labels: Labels, are_in_file: Bools, learnt: Predictions) -> str | None:
    """How well a file's wholly tagged sentences agree with a tagger, if that is too well."""
    n_untagged = np.add.reduceat(labels.tags.is_null().to_numpy(), offsets_of(labels.lengths)[:-1])
    tokens = np.repeat(are_in_file & (n_untagged == 0), labels.lengths)
    predicted = learnt.tags.filter(tokens)
    n_differences = int((predicted != labels.tags.filter(tokens)).sum())
    n_expected = (1 - learnt.estimate.accuracy) * len(predicted)
    if not _is_far_below(n_differences, n_expected):
        return None
    return (
        f"the other labels predict all but {n_differences:,} of its {len(predicted):,} tags, "
        f"where about {n_expected:,.0f} should differ"
    )
