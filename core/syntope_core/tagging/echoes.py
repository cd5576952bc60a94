"""Finding a tagger's own output among its labels.

Such sentences are easy to forecast, mistakes included, so they would flatter the estimate of
accuracy. They give themselves away by agreeing too well with the tagger that the other labels make.
A person's tags differ from that tagger's about as often as its own estimate expects.
"""

import math
from collections.abc import Collection
from functools import cache

import numpy as np
import polars as pl

from syntope_core.arrays import offsets_of
from syntope_core.tagging.estimate import Estimate, estimate_accuracy
from syntope_core.tagging.labels import Labels
from syntope_core.tagging.model import TaggerModel
from syntope_core.tagging.profile import CorpusProfile
from syntope_core.tagging.training import Training, train

# These bound the time that the search adds to a job.
_FILES_LEFT_OUT = 3  # the last ones, each in turn
_MOST_TRAINING_TOKENS = 10_000


def estimate_without_echoes(
    profile: CorpusProfile, training: Training, files: pl.Series
) -> Estimate:
    """The estimate of accuracy, leaving out any file that only repeats what a tagger said.

    `files` names the file of each of the labels' sentences.
    """
    names = files.unique(maintain_order=True).to_list()

    def labels_with(kept: Collection[str]) -> Labels:
        return training.labels.with_sentences(files.is_in(list(kept)).to_numpy())

    @cache
    def learn_from(kept: frozenset[str]) -> tuple[TaggerModel, Estimate]:
        trained = training if len(kept) == len(names) else train(profile, labels_with(kept))
        return trained.model, estimate_accuracy(trained)

    echoes: dict[str, str] = {}
    for left_out in [names, *([name] for name in names[-_FILES_LEFT_OUT:])]:
        kept = frozenset(names).difference(left_out, echoes)
        others = labels_with(kept)
        if len(others.tag_names()) < 2 or others.tags.count() > _MOST_TRAINING_TOKENS:
            continue
        for name in left_out:
            if name not in echoes and (
                evidence := _evidence(labels_with([name]), *learn_from(kept))
            ):
                echoes[name] = evidence

    _, estimate = learn_from(frozenset(names).difference(echoes))
    for name, evidence in echoes.items():
        estimate = estimate.doubted(
            f"{name} looks like a tagger's output that nobody has corrected ({evidence}), so the "
            "estimate leaves it out"
        )
    return estimate


def _evidence(sentences: Labels, model: TaggerModel, estimate: Estimate) -> str | None:
    """How well wholly tagged sentences agree with a tagger, if that is too well."""
    n_untagged = np.add.reduceat(
        sentences.tags.is_null().to_numpy(), offsets_of(sentences.lengths)[:-1]
    )
    whole = sentences.with_sentences(n_untagged == 0)
    predicted = model.tag_tokens(whole.forms, whole.lengths)["tag"]
    n_differences = int((predicted != whole.tags).sum())
    n_expected = (1 - estimate.accuracy) * len(predicted)
    # Under half of what is expected, even with two standard deviations of a Poisson count added.
    if n_differences + 2 * math.sqrt(n_differences + 1) >= n_expected / 2:
        return None
    return (
        f"the other labels predict all but {n_differences:,} of its {len(predicted):,} tags, "
        f"where about {n_expected:,.0f} should differ"
    )
