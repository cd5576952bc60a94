"""A tagger's accuracy on its corpus, estimated from the labels alone, and reasons to give none."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import polars as pl

from syntope_core.errors import excerpt
from syntope_core.tagging.labels import places_in
from syntope_core.tagging.lexicon import Lexicon
from syntope_core.tagging.scoring import softmax
from syntope_core.tagging.training import Training

_FEWEST_JUDGING_TOKENS = 100  # with fewer tagged tokens, the estimate rests on words
_MOST_JUDGING_TOKENS = 20_000  # the last ones, which met a regression that had nearly finished
_JUDGED_TOKENS = 5000  # evenly spread over the corpus, for an estimate from words
_USUAL_TAGS = 16
_MAIN_TAG_SHARE = 0.95  # about this share of tokens have their word's main tag, in UD treebanks
# Fitted so that confidence matches accuracy on five treebanks. A common word is less like others.
_SHARPNESS, _COMMON_SHARPNESS, _COMMON_SHARE = 9.5, 5.0, 0.0005
_LEAST_MARGIN = 0.05  # of an estimate from words

# Where the estimate stops being trustworthy.
_FEWEST_TAGS = 6
_COMMONEST_WORDS, _LEAST_LABELLED_SHARE = 20, 0.6  # the first round of `ask` passes this
_FEWEST_CORPUS_TOKENS = 5000
# Treebanks surprise the tagger on 2% to 10% of the tokens of words that it has a label for. A
# tagger's own output does on under 1%, and made the estimate up to 12 points too high.
_LEAST_SURPRISE, _FEWEST_FAMILIAR_TOKENS = 0.01, 300


@dataclass(frozen=True)
class Estimate:
    """The share of the corpus's tokens that get the right tag, with a likely range."""

    accuracy: float
    low: float
    high: float
    source: Literal["sentences", "words"]
    doubts: tuple[str, ...] = ()  # with any of these, the figures are not reported
    left_out: tuple[str, ...] = ()  # each file that it does not rest on, and why

    def doubted(self, reason: str) -> Self:
        return replace(self, doubts=(*self.doubts, reason))


def estimate_accuracy(training: Training) -> Estimate:
    """From the tagged sentences if there are enough of them, and else from the words."""
    tokens = training.forecasts.tokens
    forecast = training.forecasts.probabilities.argmax(axis=1)
    judges = tokens.with_columns(right=forecast == places_in(training.model.tags, tokens["tag"]))
    if len(judges) >= _FEWEST_JUDGING_TOKENS:
        return _from_sentences(judges.tail(_MOST_JUDGING_TOKENS), training.lexicon)
    return _with_doubts_about_words(_from_words(training.lexicon), training.lexicon)


def _with_margin(accuracy: float, margin: float, source: Literal["sentences", "words"]) -> Estimate:
    low, high = np.clip([accuracy - margin, accuracy + margin], 0, 1).tolist()
    return Estimate(float(accuracy), low, high, source)


def _from_sentences(judges: pl.DataFrame, lexicon: Lexicon) -> Estimate:
    """The share of right forecasts, within two standard errors with sentences as the units."""
    right = judges["right"].to_numpy()
    accuracy = right.mean()
    by_sentence = np.sum(np.bincount(judges["sentence"].to_numpy(), right - accuracy) ** 2)
    by_token = len(right) * accuracy * (1 - accuracy) + 1
    margin = 2 * np.sqrt(max(by_sentence, by_token)) / len(right) + 0.01
    estimate = _with_margin(accuracy, margin, "sentences")

    has_other_label = (
        lexicon.evidence(places_in(lexicon.table.words, judges["word"])).sum(axis=1) > 1
    )
    familiar = right[has_other_label]
    if len(familiar) >= _FEWEST_FAMILIAR_TOKENS and familiar.mean() > 1 - _LEAST_SURPRISE:
        return estimate.doubted(
            "a word hardly ever changes its tag in your sentences, as in a tagger's output that "
            "nobody has corrected"
        )
    return estimate


def _from_words(lexicon: Lexicon) -> Estimate:
    """The lexicon's confidence over the corpus's tokens.

    Cross-validation would be far too gloomy, since the words that were asked are the hard ones.
    """
    ends = np.cumsum(lexicon.table.counts)
    tokens = (np.arange(_JUDGED_TOKENS) + 0.5) * ends[-1] / _JUDGED_TOKENS
    rows, weights = np.unique(np.searchsorted(ends, tokens), return_counts=True)

    # Tags that no label has used yet compete too, with the score of no evidence.
    unused = max(_USUAL_TAGS - len(lexicon.tags), 0)
    scores = np.pad(lexicon.scores(rows), ((0, 0), (0, unused)))
    is_common = lexicon.table.shares[rows, None] > _COMMON_SHARE
    confidence = softmax(np.where(is_common, _COMMON_SHARPNESS, _SHARPNESS) * scores).max(axis=1)
    evidence = lexicon.evidence(rows)
    labelled = evidence.any(axis=1)
    confidence[labelled] = evidence[labelled].max(axis=1) / evidence[labelled].sum(axis=1)
    accuracy = _MAIN_TAG_SHARE * np.average(confidence, weights=weights)
    margin = max(0.03 + 0.6 / np.sqrt(len(lexicon.basis)), _LEAST_MARGIN)
    return _with_margin(float(accuracy), margin, "words")


def _with_doubts_about_words(estimate: Estimate, lexicon: Lexicon) -> Estimate:
    """Confidence means little when whole kinds of words have no label, or the corpus is tiny."""
    table = lexicon.table
    is_labelled = lexicon.listed.sum(axis=1) + lexicon.token_counts.sum(axis=1) > 0
    if len(lexicon.tags) < _FEWEST_TAGS:
        estimate = estimate.doubted(
            f"the labels have only {len(lexicon.tags)} tags, and words of any other kind get one "
            "of those unnoticed"
        )
    commonest = slice(_COMMONEST_WORDS)
    if np.average(is_labelled[commonest], weights=table.counts[commonest]) < _LEAST_LABELLED_SHARE:
        unlabelled = table.words[commonest].filter(~is_labelled[commonest])
        estimate = estimate.doubted(
            f"many of the commonest words have no label, such as "
            f"{', '.join(map(excerpt, unlabelled[:3]))}, which `syntope ask` would ask about"
        )
    if table.counts.sum() < _FEWEST_CORPUS_TOKENS:
        estimate = estimate.doubted(
            f"the corpus has only {table.counts.sum():,} tokens, and new text will be tagged worse"
        )
    return estimate
