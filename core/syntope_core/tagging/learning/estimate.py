"""A tagger's accuracy on new text, estimated from the labels alone, and reasons to give none.

Shifts and margins are angles, arccos √accuracy. On that scale a sample's standard error depends on
its size alone, and a range narrows by itself as the accuracy nears 1.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import polars as pl

from syntope_core.arrays import Bools, Float32s, Floats, Int64s, offsets_of
from syntope_core.errors import excerpt
from syntope_core.tagging.labels import places_in, texts_of
from syntope_core.tagging.learning.lexicon import Lexicon, fit_lexicon
from syntope_core.tagging.learning.profile import CorpusProfile
from syntope_core.tagging.learning.training import Training

_FEWEST_JUDGING_TOKENS = 100  # with fewer tagged tokens, the estimate rests on words
_MOST_JUDGING_TOKENS = 20_000  # the last ones, which met a regression that had nearly finished
_JUDGED_TOKENS = 20_000  # of the corpus, whose confidence is taken
_MOST_JUDGING_WORDS = 2000  # the commonest labelled ones
_CHANCE_OF_A_SLIP = 0.001  # to any one tag
_MAIN_TAG_SHARE = 0.94  # about this share of tokens have their word's main tag, in treebanks
_SHARPNESSES = np.linspace(0.5, 2, 31)  # powers of the lexicon's opinions, of which one is chosen
_USUAL_SHARPNESS, _SHARPNESS_DEVIATION = 1.1, 0.2  # on six MasakhaPOS languages

# New text has other topics than the labelled sentences. On those six languages that cost this much.
_NEW_TEXT_SHIFT = 0.022
# It is seldom easier than expected, but it can be much harder, or be judged by a person who draws
# the lines between tags elsewhere. These margins come on top of the sample's.
_SENTENCES_ABOVE, _SENTENCES_BELOW = 0.04, 0.08
_WORDS_ABOVE, _WORDS_BELOW = 0.03, 0.16
_STANDARD_ERRORS = 1.645  # for nine times in ten

# Where the estimate stops being trustworthy.
_FEWEST_TAGS = 6
_COMMONEST_WORDS, _LEAST_LABELLED_SHARE = 20, 0.6  # the first round of `ask` passes this
_FEWEST_CORPUS_TOKENS = 5000
# Treebanks surprise the tagger on 2% to 10% of the tokens of words that it has a label for. A
# tagger's own output does on under 1%, and made the estimate up to 12 points too high.
_LEAST_SURPRISE, _FEWEST_FAMILIAR_TOKENS = 0.01, 300


@dataclass(frozen=True)
class Estimate:
    """The share of a new text's tokens that get the right tag, with a likely range."""

    accuracy: float
    low: float
    high: float
    source: Literal["sentences", "words"]
    doubts: tuple[str, ...] = ()  # with any of these, the figures are not reported
    left_out: tuple[str, ...] = ()  # each file that it does not rest on, and why

    def raised(self, gain: float) -> Self:
        accuracy, low, high = (min(end + gain, 1) for end in (self.accuracy, self.low, self.high))
        return replace(self, accuracy=accuracy, low=low, high=high)

    def doubted(self, reason: str) -> Self:
        return replace(self, doubts=(*self.doubts, reason))

    def moved_to(self, accuracy: float) -> Self:
        """The estimate of a better or worse tagger, with a range as certain as this one."""
        step = _angle(accuracy) - _angle(self.accuracy)
        low, high = (_accuracy(_angle(end) + step) for end in (self.low, self.high))
        return replace(self, accuracy=_accuracy(_angle(accuracy)), low=low, high=high)


def estimate_accuracy(profile: CorpusProfile, training: Training) -> Estimate:
    """From the tagged sentences if there are enough of them, and else from the words."""
    tokens, probabilities = training.forecasts.tokens, training.forecasts.probabilities
    if len(tokens) < _FEWEST_JUDGING_TOKENS:
        return _with_doubts_about_words(_from_words(training), training.lexicon)
    judges = tokens.with_columns(
        right=probabilities.argmax(axis=1) == places_in(training.model.tags, tokens["tag"]),
        confidence=probabilities.max(axis=1),
    ).tail(_MOST_JUDGING_TOKENS)
    return _from_sentences(judges, _handicaps(judges, profile, training), training.lexicon)


def _angle(accuracy: float) -> float:
    return math.acos(math.sqrt(min(max(accuracy, 0), 1)))


def _accuracy(angle: float) -> float:
    return math.cos(min(max(angle, 0), math.pi / 2)) ** 2


def _handicaps(judges: pl.DataFrame, profile: CorpusProfile, training: Training) -> Floats:
    """How much harder each tagged token is than the corpus's others, by the tagger's confidence.

    `ask` chooses hard sentences, so those of the corpus are no fair sample. Adding this makes up
    for it, as in the difference estimator of survey sampling. A sentence with a word that the
    corpus lacks is new text already, and counts as it is.
    """
    n_sentences = np.searchsorted(offsets_of(profile.sample_lengths), _JUDGED_TOKENS)
    lengths = profile.sample_lengths[:n_sentences]
    forms = profile.sample_forms[: int(lengths.sum())]
    texts = texts_of(forms, lengths, profile.folding)
    is_open = np.repeat(~training.labels.has_sentences(texts, profile.folding).to_numpy(), lengths)
    if not is_open.any():
        return np.zeros(len(judges))
    usual = training.model.tag(forms, lengths)[1][is_open].mean(dtype=float)
    is_from_corpus = pl.col("word").is_in(profile.words.implode()).all().over("sentence")
    handicaps = is_from_corpus * float(is_open.mean()) * (usual - pl.col("confidence").cast(float))
    return judges.select(handicaps).to_series().to_numpy()


def _with_range(accuracy: float, error: float, source: Literal["sentences", "words"]) -> Estimate:
    """`error` is the standard error of the accuracy's angle."""
    shift, above, below = {
        "sentences": (_NEW_TEXT_SHIFT, _SENTENCES_ABOVE, _SENTENCES_BELOW),
        "words": (0, _WORDS_ABOVE, _WORDS_BELOW),
    }[source]
    angle, by_chance = _angle(accuracy) + shift, _STANDARD_ERRORS * error
    low, high = angle + math.hypot(below, by_chance), angle - math.hypot(above, by_chance)
    return Estimate(_accuracy(angle), _accuracy(low), _accuracy(high), source)


def _from_sentences(judges: pl.DataFrame, handicaps: Floats, lexicon: Lexicon) -> Estimate:
    """The share of right forecasts. Errors that cluster in sentences make it less certain."""
    right = judges["right"].to_numpy()
    marks = right + handicaps
    accuracy = float(marks.mean().clip(0, 1))
    by_sentence = np.sum(np.bincount(judges["sentence"].to_numpy(), marks - accuracy) ** 2)
    by_token = len(right) * accuracy * (1 - accuracy) + 1
    n_independent = len(right) / max(by_sentence / by_token, 1)
    estimate = _with_range(accuracy, 0.5 / np.sqrt(n_independent), "sentences")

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


def _from_words(training: Training) -> Estimate:
    """Several tags blur what a word says of others, but make the tagger no worse than one does."""
    labels, lexicon, folding = training.labels, training.lexicon, training.model.folding
    lexicons = [lexicon]
    if lexicon.is_ambiguous.any():
        with_one_tag = replace(labels, words=labels.first_tags(folding))
        lexicons.append(fit_lexicon(lexicon.table, with_one_tag, folding))
    accuracy = _MAIN_TAG_SHARE * max(map(_chance_of_main_tag, lexicons))
    n_words = len(labels.labelled_words(folding))
    return _with_range(accuracy, 0.5 / math.sqrt(max(n_words, 1)), "words")


def _chance_of_main_tag(lexicon: Lexicon) -> float:
    """How likely the corpus's tokens are to get their word's main tag.

    A labelled word does, however many tags it has. For the others that is the lexicon's confidence.
    Its accuracy on the labelled words would be far too gloomy, since `ask` chooses the hard ones.
    """
    ends = np.cumsum(lexicon.table.counts)
    tokens = (np.arange(_JUDGED_TOKENS) + 0.5) * ends[-1] / _JUDGED_TOKENS
    rows, weights = np.unique(np.searchsorted(ends, tokens), return_counts=True)
    given = lexicon.listed | (lexicon.token_counts > 0)
    has_one_tag = np.flatnonzero(given.sum(axis=1) == 1)[:_MOST_JUDGING_WORDS]
    sharpness = _best_sharpness(lexicon.opinions(has_one_tag), given[has_one_tag])
    confidence = _sharpened(lexicon.opinions(rows), sharpness).max(axis=1)
    return float(np.average(np.where(given[rows].any(axis=1), 1, confidence), weights=weights))


def _best_sharpness(held_out: Float32s, given: Bools) -> float:
    """The power of the opinions that best predicts each word's one tag from the other labels."""

    def posterior(sharpness: float) -> float:
        likelihoods = _sharpened(held_out, sharpness)[given] + _CHANCE_OF_A_SLIP
        prior = -(((sharpness - _USUAL_SHARPNESS) / _SHARPNESS_DEVIATION) ** 2) / 2
        return float(np.log(likelihoods).sum()) + prior

    return float(max(_SHARPNESSES.tolist(), key=posterior))


def _sharpened(opinions: Float32s, sharpness: float) -> Float32s:
    powers = opinions**sharpness
    return powers / powers.sum(axis=1, keepdims=True)


def cover_commonest_words(is_labelled: Bools, counts: Int64s) -> bool:
    """Whether the labels cover most tokens of the commonest words, which come first."""
    commonest = slice(_COMMONEST_WORDS)
    share = np.average(is_labelled[commonest], weights=counts[commonest])
    return bool(share >= _LEAST_LABELLED_SHARE)


def _with_doubts_about_words(estimate: Estimate, lexicon: Lexicon) -> Estimate:
    """Confidence means little when whole kinds of words have no label, or the corpus is tiny."""
    table = lexicon.table
    is_labelled = lexicon.listed.sum(axis=1) + lexicon.token_counts.sum(axis=1) > 0
    if len(lexicon.tags) < _FEWEST_TAGS:
        estimate = estimate.doubted(
            f"the labels have only {len(lexicon.tags)} tags, and words of any other kind get one "
            "of those unnoticed"
        )
    if not cover_commonest_words(is_labelled, table.counts):
        unlabelled = table.words[:_COMMONEST_WORDS].filter(~is_labelled[:_COMMONEST_WORDS])
        estimate = estimate.doubted(
            f"many of the commonest words have no label, such as "
            f"{', '.join(map(excerpt, unlabelled[:3]))}; `syntope ask` would ask about them"
        )
    if table.counts.sum() < _FEWEST_CORPUS_TOKENS:
        estimate = estimate.doubted(
            f"the corpus has only {table.counts.sum():,} tokens, and new text will be tagged worse"
        )
    return estimate
