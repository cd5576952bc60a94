"""A model's vectors as further evidence for a tagger, weighed by how much they help on the labels.

Two classifiers read the vectors. A logistic regression learns from the labelled tokens. Together
with the plain tagger it then tags the corpus's sample, and a Gaussian classifier learns from that.
The weights of the three are those that best predict labels which none of them has seen.

The constants were chosen on treebanks of English, French, Finnish and Zulu.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
import scipy
from scipy.special import log_softmax

from syntope_core.arrays import Bools, Float32s, Floats, Int64s
from syntope_core.tagging.in_context.contextual import ContextualModel
from syntope_core.tagging.in_context.gaussian import LinearScores, WeightedVectors
from syntope_core.tagging.in_context.held_out import Examples, Folds, best_weights, log_likelihoods
from syntope_core.tagging.in_context.student import teach
from syntope_core.tagging.in_context.token_sample import TokenSample
from syntope_core.tagging.in_context.token_space import token_weights
from syntope_core.tagging.labels import Labels, places_in
from syntope_core.tagging.learning.echoes import Predictions
from syntope_core.tagging.learning.estimate import Estimate, estimate_accuracy
from syntope_core.tagging.learning.profile import CorpusProfile
from syntope_core.tagging.learning.training import Training, train
from syntope_core.tagging.model import TaggerModel
from syntope_core.tagging.scoring import softmax

_DISCRIMINANTS_WEIGHT = 0.5  # in the regression, beside the reduced vector
_PENALTY = 0.018  # on the regression's squared weights
_BIAS_FEATURE = 0.2  # small, so that the penalty keeps the bias small too
_REGRESSION_STEPS = 80
_TEACHER_WEIGHTS = 1.0, 2.0  # of the plain tagger and the regression, when they tag the sample
# The plain tagger, the regression and the Gaussian classifier, for a model that knows the language.
_EXPECTED_WEIGHTS, _DOUBT = np.array([0.5, 0.6, 0.25]), 0.15
# The vectors must lower the held-out loss by so many standard errors, and by this share of it.
# Even random vectors gain a few percent, since their directions were fitted to word classes.
_LEAST_STANDARD_ERRORS, _LEAST_GAIN = 1.5, 0.05
# Listed words are the hard ones, so other words gain only about this share of what they do.
_TYPICAL_GAIN = 0.5
_FEWEST_EXAMPLES = 20  # in tagged tokens; with fewer held out, nothing can be shown
_UNUSED_TAG = -12.0  # a log-probability, for a tag that only the held-out labels have

_Classifiers = tuple[LinearScores, LinearScores]


@dataclass(frozen=True)
class Weighing:
    """A tagger with the vectors added, and what the held-out labels said of them."""

    model: ContextualModel
    matrix: Float32s  # (reduced, tags) which the model's projection ends with
    vector_share: float  # of the weights; 0 if the vectors did not help
    has_enough_labels: bool  # to tell whether they help
    estimate: Estimate  # the student's, if there is one
    student: TaggerModel | None = None  # which the model has taught

    def tags_of(self, forms: pl.Series, lengths: Int64s, reduced: Float32s) -> pl.Series:
        """The tags of tokens whose reduced vectors are at hand, by the student if there is one."""
        if self.student:
            return self.student.tags.gather(self.student.tag(forms, lengths)[0])
        best, _ = self.model.tag_projected(forms, lengths, reduced @ self.matrix)
        return self.model.tags.gather(best)


@dataclass(frozen=True)
class _Tokens:
    """The labels' sentences followed by the sample's, with their smoothed vectors."""

    forms: pl.Series
    lengths: Int64s
    vectors: Float32s
    sample: WeightedVectors  # the last of the vectors
    to_features: Float32s  # (reduced, features) for the regression


def add_vectors(
    profile: CorpusProfile,
    training: Training,
    sample: TokenSample,
    labelled: Float32s,
    teaches: bool = False,
) -> Weighing:
    """`labelled` has the reduced vector of each token of the labels' sentences.

    If the result `teaches`, so does the tagger of each fold, and those students are judged.
    """
    plain, tags = training.model, training.model.tags
    tokens = _gather_tokens(training, sample, labelled)
    folds = Folds.divide(training.labels, sample)
    examples = folds.examples(tags)

    evidence = np.zeros((3, *examples.allowed.shape), np.float32)
    is_judged = np.zeros(len(examples.tokens), bool)
    teachers = []
    for fold, others in folds:
        is_held_out = examples.folds == fold
        if is_held_out.all() or not is_held_out.any():
            continue
        of_others = train(profile, others).model
        scores = _plain_scores(of_others, tokens, tags)
        classifiers = _fit_classifiers(scores, tokens, examples.select(~is_held_out))
        if teaches:
            teachers.append((is_held_out, (others, of_others, classifiers)))
        held_out = examples.tokens[is_held_out]
        of_vectors = [classifier.logits(tokens.vectors[held_out]) for classifier in classifiers]
        evidence[:, is_held_out] = [scores[held_out], *of_vectors]
        # A tag that no other label has says nothing of the kinds of evidence.
        is_learnt = tags.is_in(others.tag_names().implode()).to_numpy()
        is_judged |= is_held_out & (examples.allowed & is_learnt).any(axis=1)

    has_enough = examples.weights[is_judged].sum() >= _FEWEST_EXAMPLES
    weights = _weigh(evidence[:, is_judged], examples.select(is_judged)) if has_enough else None
    matrix = np.zeros((tokens.vectors.shape[1], len(tags)), np.float32)
    bias = np.zeros(len(tags), np.float32)
    if weights is None:
        weights = np.array([1.0, 0.0, 0.0])
    else:
        classifiers = _fit_classifiers(_plain_scores(plain, tokens, tags), tokens, examples)
        for weight, classifier in zip(weights[1:].tolist(), classifiers, strict=True):
            matrix += weight * classifier.matrix
            bias += weight * classifier.bias

    model = ContextualModel(
        tags,
        plain.folding,
        plain.word_keys,
        sample.source,
        sample.trial,
        sample.vector_weights(matrix, bias),
        plain,
        float(weights[0]),
    )
    share = float(weights[1:].sum() / weights.sum())

    def student_of(labels: Labels, plain: TaggerModel, classifiers: _Classifiers) -> TaggerModel:
        vectors = tokens.sample.vectors
        of_plain = _plain_scores(plain, tokens, tags)[-len(vectors) :]
        scores = np.tensordot(weights, [of_plain, *(it.logits(vectors) for it in classifiers)], 1)
        given = tags.gather(scores.argmax(axis=1))
        taught = Labels(forms=sample.forms, tags=given, lengths=sample.lengths)
        return teach(profile, labels, taught)

    student = student_of(training.labels, plain, classifiers) if teaches and share else None
    estimate = estimate_accuracy(profile, training)
    if share and not estimate.doubts:
        scores = np.tensordot(weights, evidence, 1).astype(np.float32)
        for is_held_out, teacher in teachers:
            of_student = _plain_scores(student_of(*teacher), tokens, tags)
            scores[is_held_out] = of_student[examples.tokens[is_held_out]]
        estimate = _with_vectors(estimate, training, examples, scores, evidence[0])
    return Weighing(model, matrix, share, bool(has_enough), estimate, student)


def learner(
    profile: CorpusProfile, labels: Labels, sample: TokenSample, labelled: Float32s, whole: Weighing
) -> Callable[[Bools], Predictions]:
    """As `echoes.plain_learner`, with the vectors. `whole` has learnt from all the labels."""

    def learn(are_kept: Bools) -> Predictions:
        weighing = whole
        if not are_kept.all():
            training = train(profile, labels.with_sentences(are_kept))
            vectors = labelled[np.repeat(are_kept, labels.lengths)]
            weighing = add_vectors(profile, training, sample, vectors, bool(whole.student))
        return Predictions(
            weighing.tags_of(labels.forms, labels.lengths, labelled), weighing.estimate
        )

    return learn


def _with_vectors(
    estimate: Estimate,
    training: Training,
    examples: Examples,
    scores: Float32s,
    plain_scores: Float32s,
) -> Estimate:
    """The plain tagger's estimate, revised by the held-out scores with and without the vectors."""
    if estimate.source == "sentences":
        rows = np.searchsorted(examples.tokens, training.forecasts.tokens["token"].to_numpy())
        n_wrong, n_wrong_before = (
            1 + np.sum(~examples.allowed[rows, each.argmax(axis=1)])
            for each in (scores[rows], training.forecasts.probabilities)
        )
        return estimate.moved_to(1 - (1 - estimate.accuracy) * n_wrong / n_wrong_before)
    lexicon = training.lexicon
    unlabelled_share = float(np.average(~lexicon.listed.any(axis=1), weights=lexicon.table.counts))
    gain = _TYPICAL_GAIN * _gain(scores, plain_scores, examples) * unlabelled_share
    return estimate.moved_to(estimate.accuracy + gain)


def _gather_tokens(training: Training, sample: TokenSample, labelled: Float32s) -> _Tokens:
    labels = training.labels
    forms = pl.concat([labels.forms, sample.forms])
    vectors = sample.smoothed(forms, np.vstack([labelled, sample.vectors]))
    discriminants = _DISCRIMINANTS_WEIGHT * sample.space.discriminants
    return _Tokens(
        forms,
        np.concatenate([labels.lengths, sample.lengths]),
        vectors,
        WeightedVectors.from_vectors(vectors[len(labelled) :], token_weights(sample.word_counts)),
        np.hstack([np.eye(len(discriminants), dtype=np.float32), discriminants]),
    )


def _plain_scores(model: TaggerModel, tokens: _Tokens, tags: pl.Series) -> Float32s:
    """(tokens, tags) log-probabilities from a plain tagger that may lack some of the tags."""
    scores = np.full((len(tokens.forms), len(tags)), _UNUSED_TAG, np.float32)
    of_model = log_softmax(model.scores(tokens.forms, tokens.lengths), axis=1)
    scores[:, places_in(tags, model.tags)] = of_model.clip(_UNUSED_TAG)
    return scores


def _fit_classifiers(plain_scores: Float32s, tokens: _Tokens, examples: Examples) -> _Classifiers:
    """The regression on the examples, and the Gaussian classifier of the sample."""
    targets = softmax(np.where(examples.allowed, plain_scores[examples.tokens], -np.inf))
    features = tokens.vectors[examples.tokens] @ tokens.to_features
    matrix, bias = _logistic_regression(features, targets, examples.weights.astype(np.float32))
    regression = LinearScores(tokens.to_features @ matrix, bias)

    sample = tokens.sample
    of_plain, of_regression = _TEACHER_WEIGHTS
    teacher = of_plain * plain_scores[-len(sample.vectors) :]
    teacher += of_regression * regression.logits(sample.vectors)
    return regression, sample.fit_to_probabilities(softmax(teacher))


def _logistic_regression(features: Float32s, targets: Float32s, weights: Float32s) -> LinearScores:
    """Multinomial, with a penalty on squared weights. `targets` are probabilities."""
    features = np.pad(features, ((0, 0), (0, 1)), constant_values=_BIAS_FEATURE)
    shape = features.shape[1], targets.shape[1]

    def loss(flat: Floats) -> tuple[float, Floats]:
        matrix = flat.reshape(shape).astype(np.float32)
        logarithms = log_softmax(features @ matrix, axis=1)
        gradient = features.T @ (weights[:, None] * (np.exp(logarithms) - targets))
        surprise = -(weights @ (targets * logarithms)).sum(dtype=np.float64)
        return surprise + _PENALTY * flat @ flat / 2, gradient.ravel() + _PENALTY * flat

    start, options = np.zeros(shape).ravel(), {"maxiter": _REGRESSION_STEPS}
    found = scipy.optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
    matrix = found.x.reshape(shape).astype(np.float32)
    return LinearScores(matrix[:-1], _BIAS_FEATURE * matrix[-1])


def _weigh(evidence: Float32s, examples: Examples) -> Floats | None:
    """The weights of the three kinds of evidence, or None if the vectors do not clearly help."""
    weights = best_weights(evidence, examples, _EXPECTED_WEIGHTS, _DOUBT)
    alone = best_weights(evidence[:1], examples, np.ones(1), doubt=1.0)
    without = log_likelihoods(alone[0] * evidence[0], examples.allowed)
    gains = log_likelihoods(np.tensordot(weights, evidence, 1), examples.allowed) - without
    standard_error = np.sqrt(examples.weights @ gains**2)
    least = max(_LEAST_STANDARD_ERRORS * standard_error, -_LEAST_GAIN * examples.weights @ without)
    return weights if examples.weights @ gains > least else None


def _gain(scores: Float32s, plain_scores: Float32s, examples: Examples) -> float:
    """By how much the scores are more often right than the plain tagger's, on listed words."""
    rows = np.flatnonzero(examples.is_listed)
    is_right, was_right = (
        examples.allowed[rows, each[rows].argmax(axis=1)] for each in (scores, plain_scores)
    )
    weights = examples.weights[rows]
    return float(weights @ (is_right.astype(float) - was_right) / max(weights.sum(), 1))
