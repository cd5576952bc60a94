"""Finding a tagger's own output among its labels.

Such sentences are easy to forecast, mistakes included, so they would flatter the estimate of
accuracy. They give themselves away by agreeing too well with the tagger that the labels before them
make. A person's tags differ from that tagger's about as often as its own estimate expects.
"""

import math

import numpy as np
import polars as pl

from syntope_core.arrays import offsets_of
from syntope_core.tagging.estimate import Estimate, estimate_accuracy
from syntope_core.tagging.labels import Labels
from syntope_core.tagging.profile import CorpusProfile
from syntope_core.tagging.training import Training, train

_MOST_TRAININGS = 3  # which bounds the time that the search adds to a job
_MOST_TRAINING_TOKENS = 10_000  # likewise


def estimate_without_echoes(
    profile: CorpusProfile, training: Training, files: pl.Series
) -> Estimate:
    """The estimate of accuracy, leaving out any file that only repeats what a tagger said.

    `files` names the file of each of the labels' sentences, in the order in which they were given.
    """
    labels = training.labels
    names = files.unique(maintain_order=True).to_list()
    echoes: dict[str, str] = {}
    earlier: tuple[Training, Estimate] | None = None
    n_trainings = 0
    for place, name in enumerate(names):
        if earlier is None:
            trusted = labels.with_sentences(
                files.is_in({*names[:place]} - echoes.keys()).to_numpy()
            )
            if n_trainings == _MOST_TRAININGS or trusted.tags.count() > _MOST_TRAINING_TOKENS:
                break
            if len(trusted.tag_names()) < 2:
                continue
            trained = train(profile, trusted)
            earlier = trained, estimate_accuracy(trained)
            n_trainings += 1
        if evidence := _evidence_of_echo(
            labels.with_sentences((files == name).to_numpy()), *earlier
        ):
            echoes[name] = evidence
        else:
            earlier = None

    if not echoes:
        return estimate_accuracy(training)
    if earlier:
        estimate = earlier[1]
    else:
        others = labels.with_sentences(~files.is_in(list(echoes)).to_numpy())
        estimate = estimate_accuracy(train(profile, others))
    for name, evidence in echoes.items():
        estimate = estimate.doubted(
            f"{name} looks like a tagger's output that nobody has corrected ({evidence}), so the "
            "estimate leaves it out"
        )
    return estimate


def _evidence_of_echo(sentences: Labels, earlier: Training, estimate: Estimate) -> str | None:
    """How well wholly tagged sentences agree with an earlier tagger, if that is too well."""
    n_untagged = np.add.reduceat(
        sentences.tags.is_null().to_numpy(), offsets_of(sentences.lengths)[:-1]
    )
    whole = sentences.with_sentences(n_untagged == 0)
    predicted = earlier.model.tag_tokens(whole.forms, whole.lengths)["tag"]
    n_differences = int((predicted != whole.tags).sum())
    n_expected = (1 - estimate.accuracy) * len(predicted)
    # Under half of what is expected, even with two standard deviations of a Poisson count added.
    if n_differences + 2 * math.sqrt(n_differences + 1) >= n_expected / 2:
        return None
    return (
        f"the earlier labels predict all but {n_differences:,} of its {len(predicted):,} tags, "
        f"where about {n_expected:,.0f} should differ"
    )
