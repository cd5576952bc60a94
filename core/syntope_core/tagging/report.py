"""What the labels alone say about a tagger: its accuracy, and where it disagrees with them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from syntope_core.arrays import Float32s
from syntope_core.tagging.labels import Labels, places_in
from syntope_core.tagging.lexicon import Lexicon, combine
from syntope_core.tagging.model import TaggerModel
from syntope_core.tagging.profile import CorpusProfile
from syntope_core.tagging.scoring import softmax

_FEWEST_JUDGING_TOKENS = 100  # with fewer tagged tokens, the estimate rests on words
_MOST_JUDGING_TOKENS = 20_000  # the last ones, which met a regression that had nearly finished
_JUDGED_TOKENS = 5000  # evenly spread over the corpus, for an estimate from words
_USUAL_TAGS = 16
_MAIN_TAG_SHARE = 0.95  # about this share of tokens have their word's main tag, in UD treebanks
# Fitted so that confidence matches accuracy on five treebanks. A common word is less like others.
_SHARPNESS, _COMMON_SHARPNESS, _COMMON_SHARE = 9.5, 5.0, 0.0005
_SUSPECT_ODDS = 10  # a label looks mistaken when another tag is so many times likelier


@dataclass(frozen=True)
class Forecasts:
    """The tagged tokens in the order of training, as they were tagged before their turn."""

    tokens: pl.DataFrame  # token, word, tag, sentence
    probabilities: Float32s  # (tokens, tags)


@dataclass(frozen=True)
class TrainingReport:
    """The accuracy is that on the corpus's tokens, from 0 to 1."""

    estimated_accuracy: float
    low: float
    high: float
    estimated_from: Literal["sentences", "words"]
    labelled_words: int
    labelled_tokens: int
    # word, tags, given, tokens, sampled: of a listed word's `sampled` tokens, `tokens` got `given`,
    # which is not among its `tags`. Both counts are 0 for a word that the sample lacks.
    overruled: pl.DataFrame
    # word, tag, suggested, probability, sentence, token: the last two, which are places in
    # `Labels.lengths` and `Labels.forms`, are null for a word label.
    suspects: pl.DataFrame


def build_report(
    model: TaggerModel,
    profile: CorpusProfile,
    labels: Labels,
    lexicon: Lexicon,
    opinions: Float32s,
    forecasts: Forecasts,
) -> TrainingReport:
    """`opinions` is `Lexicon.opinions` for all the lexicon's words."""
    source: Literal["sentences", "words"]
    if len(forecasts.tokens) >= _FEWEST_JUDGING_TOKENS:
        source = "sentences"
        accuracy, margin = _estimate_from_sentences(forecasts, model.tags)
    else:
        source = "words"
        accuracy, margin = _estimate_from_words(lexicon)
    word_labels = labels.word_labels(model.folding)
    return TrainingReport(
        accuracy,
        max(accuracy - margin, 0.0),
        min(accuracy + margin, 1.0),
        source,
        word_labels["word"].n_unique(),
        len(forecasts.tokens),
        _overruled(model, profile, word_labels),
        _suspects(lexicon, opinions, word_labels, forecasts),
    )


def _estimate_from_sentences(forecasts: Forecasts, tags: pl.Series) -> tuple[float, float]:
    """The share of right forecasts, and two standard errors with sentences as the units."""
    right = forecasts.probabilities.argmax(axis=1) == places_in(tags, forecasts.tokens["tag"])
    right = right[-_MOST_JUDGING_TOKENS:]
    sentences = forecasts.tokens["sentence"].to_numpy()[-_MOST_JUDGING_TOKENS:]
    accuracy = right.mean()
    by_sentence = np.sum(np.bincount(sentences, right - accuracy) ** 2)
    by_token = len(right) * accuracy * (1 - accuracy) + 1
    return float(accuracy), float(2 * np.sqrt(max(by_sentence, by_token)) / len(right) + 0.01)


def _estimate_from_words(lexicon: Lexicon) -> tuple[float, float]:
    """The lexicon's confidence over the corpus's tokens, and a margin.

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
    return float(accuracy), float(0.03 + 0.6 / np.sqrt(len(lexicon.basis)))


def _overruled(
    model: TaggerModel, profile: CorpusProfile, word_labels: pl.DataFrame
) -> pl.DataFrame:
    """Each listed word that gets a tag outside its labels, in the sample or else out of context."""
    listed = word_labels.group_by("word").agg(tags="tag")
    words = model.folding.words(profile.sample_forms)
    given, _ = model.tag(profile.sample_forms, profile.sample_lengths)
    tokens = pl.DataFrame({"word": words, "given": model.tags.gather(given), "in_sample": True})
    absent = listed["word"].filter(~listed["word"].is_in(words.implode()))
    alone = model.tag_words(absent)["tag"]
    tokens = pl.concat([tokens, pl.DataFrame({"word": absent, "given": alone, "in_sample": False})])
    return (
        tokens.group_by("word", "given")
        .agg(tokens=pl.col("in_sample").sum().cast(pl.Int64))
        .with_columns(sampled=pl.col("tokens").sum().over("word"))
        .join(listed, "word")
        .filter(~pl.col("tags").list.contains(pl.col("given")))
        .select("word", "tags", "given", "tokens", "sampled")
        .sort("tokens", "word", "given", descending=[True, False, False])
    )


def _suspects(
    lexicon: Lexicon, opinions: Float32s, word_labels: pl.DataFrame, forecasts: Forecasts
) -> pl.DataFrame:
    """The labels that all the others speak against, the surest first."""
    rows = places_in(lexicon.table.words, word_labels["word"])
    of_words = combine(lexicon.token_counts[rows], opinions[rows])
    suggestion_is_listed = lexicon.listed[rows, of_words.argmax(axis=1)]
    probabilities = np.vstack([of_words, forecasts.probabilities])
    table = pl.concat([word_labels, forecasts.tokens], how="diagonal")
    of_label = probabilities[np.arange(len(table)), places_in(lexicon.tags, table["tag"])]
    best = probabilities.max(axis=1)
    suspect = (best > 0.5) & (best > _SUSPECT_ODDS * of_label)
    suspect[: len(rows)] &= ~suggestion_is_listed & ~word_labels["fixed"].to_numpy()
    return (
        table.with_columns(
            suggested=lexicon.tags.gather(probabilities.argmax(axis=1)), probability=best
        )
        .filter(suspect)
        .select(
            "word", "tag", "suggested", "probability", "sentence", pl.col("token").cast(pl.Int64)
        )
        .sort("probability", descending=True, maintain_order=True)
    )
