"""Finding a tagger's own output among its labels.

Such sentences are easy to forecast, mistakes included, so they would flatter the estimate of
accuracy. They give themselves away by agreeing too well with the tagger that the other labels make.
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
from syntope_core.tagging.estimate import Estimate, estimate_accuracy
from syntope_core.tagging.labels import Labels
from syntope_core.tagging.profile import CorpusProfile
from syntope_core.tagging.training import Training, train

# These bound the time that the search adds to a job.
_FILES_LEFT_OUT = 3  # the last ones, each in turn
_MOST_TRAINING_TOKENS = 10_000


class Learnt(NamedTuple):
    """What a tagger that has learnt from some of the sentences says."""

    tags: pl.Series  # for every token of all the sentences
    estimate: Estimate


def plain_learner(profile: CorpusProfile, training: Training) -> Callable[[Bools], Learnt]:
    """Trains on the word labels, and on the sentences that are marked."""
    labels = training.labels

    def learn(are_kept: Bools) -> Learnt:
        trained = training if are_kept.all() else train(profile, labels.with_sentences(are_kept))
        best, _ = trained.model.tag(labels.forms, labels.lengths)
        return Learnt(trained.model.tags.gather(best), estimate_accuracy(trained))

    return learn


def estimate_without_echoes(
    labels: Labels, files: pl.Series, learn: Callable[[Bools], Learnt]
) -> Estimate:
    """The estimate of accuracy, leaving out any file that only repeats what a tagger said.

    `files` names the file of each of the labels' sentences.
    """
    names = files.unique(maintain_order=True).to_list()

    def are_in(kept: Collection[str]) -> Bools:
        return files.is_in(list(kept)).to_numpy()

    @cache
    def learn_from(kept: frozenset[str]) -> Learnt:
        return learn(are_in(kept))

    echoes: dict[str, str] = {}
    for left_out in [names, *([name] for name in names[-_FILES_LEFT_OUT:])]:
        kept = frozenset(names).difference(left_out, echoes)
        others = labels.with_sentences(are_in(kept))
        if len(others.tag_names()) < 2 or others.tags.count() > _MOST_TRAINING_TOKENS:
            continue
        for name in left_out:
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


def _evidence(labels: Labels, are_in_file: Bools, learnt: Learnt) -> str | None:
    """How well a file's wholly tagged sentences agree with a tagger, if that is too well."""
    n_untagged = np.add.reduceat(labels.tags.is_null().to_numpy(), offsets_of(labels.lengths)[:-1])
    tokens = np.repeat(are_in_file & (n_untagged == 0), labels.lengths)
    predicted = learnt.tags.filter(tokens)
    n_differences = int((predicted != labels.tags.filter(tokens)).sum())
    n_expected = (1 - learnt.estimate.accuracy) * len(predicted)
    # Under half of what is expected, even with two standard deviations of a Poisson count added.
    if n_differences + 2 * math.sqrt(n_differences + 1) >= n_expected / 2:
        return None
    return (
        f"the other labels predict all but {n_differences:,} of its {len(predicted):,} tags, "
        f"where about {n_expected:,.0f} should differ"
    )
