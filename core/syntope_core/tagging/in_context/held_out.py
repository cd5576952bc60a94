"""Cross-validation over a person's labels, which shows how far to trust each kind of evidence."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
import scipy
from scipy.special import log_softmax, logsumexp

from syntope_core.arrays import Bools, Float32s, Floats, Int64s
from syntope_core.tagging.in_context.token_sample import TokenSample
from syntope_core.tagging.labelled_sentences import positions_in
from syntope_core.tagging.labels import Labels, places_in

_N_FOLDS = 5
_TOKENS_OF_A_LISTED_WORD = 8  # that are taken from the sample
_LISTED_WORD_WEIGHT = 2.0  # of all those together, in tagged tokens
_TOKENS_IN_A_UNIT = 40  # a longer sentence is held out in parts, so that one alone can be judged
# The weight of the plain tagger, and of each kind of evidence from vectors. The first has a least
# value, so that a fixed word keeps its tags.
_LEAST_PLAIN_WEIGHT = 0.2
_MOST_WEIGHT = 3.0


@dataclass(frozen=True)
class Examples:
    """The tokens whose tags the labels give: tagged ones, and some of each listed word's.

    A token is a place among the labels' forms followed by the sample's. They are in rising order.
    """

    tokens: Int64s
    allowed: Bools  # (examples, tags) a listed word may have several
    weights: Floats
    folds: Int64s  # all the tokens of a listed word are in one fold
    is_listed: Bools

    def select(self, chosen: Bools) -> Self:
        return replace(self, **{name: values[chosen] for name, values in vars(self).items()})


@dataclass(frozen=True)
class Folds:
    """A division of the labels' sentences and listed words."""

    labels: Labels
    sample: TokenSample
    fold_of_token: Int64s  # of the labels' sentences
    listed: pl.DataFrame  # word, tag, fixed, fold

    @classmethod
    def divide(cls, labels: Labels, sample: TokenSample) -> Self:
        random = np.random.default_rng(0)
        begins_unit = positions_in(labels.lengths) % _TOKENS_IN_A_UNIT == 0
        fold_of_unit = random.permutation(begins_unit.sum()) % _N_FOLDS
        listed = labels.word_labels(sample.folding)
        fold_of_word = random.permutation(listed["word"].n_unique()) % _N_FOLDS
        listed = listed.with_columns(fold=fold_of_word[listed["word"].rle_id().to_numpy()])
        return cls(labels, sample, fold_of_unit[begins_unit.cumsum() - 1], listed)

    def examples(self, tags: pl.Series) -> Examples:
        tagged = self.labels.token_labels(self.sample.folding).select(
            pl.col("token").cast(pl.Int64), tags=pl.concat_list("tag"), weight=1.0, is_listed=False
        )
        tagged = tagged.with_columns(fold=self.fold_of_token[tagged["token"].to_numpy()])
        of_listed_words = (
            self.sample.folding.words(self.sample.forms)
            .to_frame("word")
            .with_row_index("token", offset=len(self.labels.forms))
            .cast({"token": pl.Int64})
            .join(self.listed.group_by("word", "fold").agg(tags="tag"), "word")
            .sort("token")
            .filter(pl.int_range(pl.len()).shuffle(0).over("word") < _TOKENS_OF_A_LISTED_WORD)
            .with_columns(
                weight=(_LISTED_WORD_WEIGHT / pl.len().over("word")).clip(upper_bound=1),
                is_listed=True,
            )
        )
        rows = pl.concat([tagged, of_listed_words.select(tagged.columns)])
        pairs = rows.with_row_index("example").explode("tags")
        allowed = np.zeros((len(rows), len(tags)), bool)
        allowed[pairs["example"].to_numpy(), places_in(tags, pairs["tags"])] = True
        tokens, weights, folds, is_listed = (
            rows[name].to_numpy() for name in ("token", "weight", "fold", "is_listed")
        )
        return Examples(tokens, allowed, weights, folds, is_listed)

    def __iter__(self) -> Iterator[tuple[int, Labels]]:
        """Each fold, with the labels of all the others."""
        for fold in range(_N_FOLDS):
            held_out = np.flatnonzero(self.fold_of_token == fold)
            yield (
                fold,
                replace(
                    self.labels,
                    words=self.listed.filter(pl.col("fold") != fold).drop("fold"),
                    tags=self.labels.tags.clone().scatter(held_out, None),
                ),
            )


def log_likelihoods(scores: Floats, allowed: Bools) -> Floats:
    """For each example, the logarithm of the probability that the scores give to its tags."""
    result: Floats = logsumexp(np.where(allowed, log_softmax(scores, axis=1), -np.inf), axis=1)
    return result


def best_weights(evidence: Float32s, examples: Examples, expected: Floats, doubt: float) -> Floats:
    """The weight of each kind of evidence (kinds, examples, tags) that explains the labels best.

    The first kind is the plain tagger's. With few examples, the weights stay near the `expected`
    ones, from which they are believed to differ by a standard deviation of `doubt`.
    """

    def loss(weights: Floats) -> tuple[float, Floats]:
        scores = np.tensordot(weights, evidence, 1)
        errors = scipy.special.softmax(scores, axis=1) - scipy.special.softmax(
            np.where(examples.allowed, scores, -np.inf), axis=1
        )
        surprise = -float(examples.weights @ log_likelihoods(scores, examples.allowed))
        strayed = (weights - expected) / doubt
        gradient = np.tensordot(evidence, examples.weights[:, None] * errors, 2)
        return surprise + float(strayed @ strayed) / 2, gradient + strayed / doubt

    bounds = [(_LEAST_PLAIN_WEIGHT, _MOST_WEIGHT)] + [(0, _MOST_WEIGHT)] * (len(evidence) - 1)
    best: Floats = scipy.optimize.minimize(loss, expected, jac=True, bounds=bounds).x
    return best
