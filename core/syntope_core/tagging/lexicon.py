"""The tags of words out of context, by Gaussian-process regression from the labelled words.

Leaving one word out has a closed form (Rasmussen and Williams, 2006, section 5.4.2). So each
labelled word also gets the opinion of all the other labels, which exposes mistakes.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from syntope_core.arrays import Bools, Float32s, Int64s
from syntope_core.corpus.words import Folding
from syntope_core.tagging import kernel
from syntope_core.tagging.kernel import WordTable
from syntope_core.tagging.labels import Labels, places_in
from syntope_core.tagging.scoring import softmax

SHARPNESS = 8.0  # turns the regression's scores, which are near 0 and 1, into logits
WORD_LABEL_TOKENS = 6.0  # a word label counts as so many tagged tokens
OPINION_TOKENS = 0.7  # and the regression's opinion as so many
_MOST_BASIS_WORDS = 2500  # the regression's cost is cubic in these
_MISTAKE_ROUNDS = 4
_EXPECTED_MISTAKES = 0.02  # the share of wrong word labels that is assumed at first
_EXPECTATION_LABELS = 20  # and the number of labels that this assumption is worth


@dataclass(frozen=True)
class Lexicon:
    """The labels of words, and a regression that carries them over to all other words."""

    table: WordTable
    tags: pl.Series
    token_counts: Float32s  # (words, tags) from tagged sentences
    listed: Bools  # (words, tags) from word labels
    fixed: Bools  # (words, tags)
    believed: Float32s  # (words, tags) the word labels as shares, with doubtful ones discounted
    basis: Int64s  # the labelled words that the regression rests on
    weights: Float32s  # (basis, tags)
    held_out: Float32s  # (basis, tags) the scores of each from the others' labels

    def scores(self, rows: Int64s) -> Float32s:
        """(rows, tags) what the labels of other words say of each word, from about 0 to 1."""
        scores = kernel.predict(self.table, rows, self.basis, self.weights)
        place = np.full(len(self.table.words), -1)
        place[self.basis] = np.arange(len(self.basis))
        in_basis = place[rows] >= 0
        scores[in_basis] = self.held_out[place[rows][in_basis]]
        return scores

    def opinions(self, rows: Int64s) -> Float32s:
        """(rows, tags) the scores as probabilities."""
        return softmax(SHARPNESS * self.scores(rows))

    def evidence(self, rows: Int64s) -> Float32s:
        """(rows, tags) each word's own labels, in tokens."""
        return self.token_counts[rows] + WORD_LABEL_TOKENS * self.believed[rows]


def combine(evidence: Float32s, opinions: Float32s) -> Float32s:
    """(words, tags) probabilities from the words' own labels and from those of others."""
    return _shares(evidence + OPINION_TOKENS * opinions)


def fit_lexicon(table: WordTable, labels: Labels, folding: Folding) -> Lexicon:
    """The table must hold every labelled word, and there must be one at least."""
    tags = labels.tag_names()
    word_labels = labels.word_labels(folding)

    def tally(pairs: pl.DataFrame) -> Float32s:
        counts = np.zeros((len(table.words), len(tags)), np.float32)
        np.add.at(counts, (places_in(table.words, pairs["word"]), places_in(tags, pairs["tag"])), 1)
        return counts

    token_counts = tally(labels.token_labels(folding))
    listed = tally(word_labels) > 0
    fixed = tally(word_labels.filter("fixed")) > 0
    believed = _shares(np.where(fixed.any(axis=1, keepdims=True), fixed, listed).astype(np.float32))

    basis = _choose_basis(listed.sum(axis=1) > 0, token_counts.sum(axis=1))
    covariance = kernel.covariance(table, basis) + kernel.OWN_VARIANCE * np.eye(len(basis))
    precision = np.linalg.inv(covariance).astype(np.float32)

    def regress() -> tuple[Float32s, Float32s]:
        targets = _shares(token_counts[basis] + WORD_LABEL_TOKENS * believed[basis])
        weights = precision @ targets
        return weights, targets - weights / precision.diagonal()[:, None]

    weights, held_out = regress()
    doubted = listed[basis].any(axis=1) & ~fixed[basis].any(axis=1)
    rows = basis[doubted]
    for _ in range(_MISTAKE_ROUNDS if len(rows) else 0):
        others = combine(token_counts[rows], softmax(SHARPNESS * held_out[doubted]))
        believed[rows] = _discount_mistakes(listed[rows], others)
        weights, held_out = regress()
    return Lexicon(table, tags, token_counts, listed, fixed, believed, basis, weights, held_out)


def _discount_mistakes(listed: Bools, others: Float32s) -> Float32s:
    """(words, tags) what word labels should be taken to mean, given the other labels' opinion.

    A label is either right or a slip to any tag at all. The share of slips is estimated by
    expectation-maximisation, so a careful person's labels are seldom doubted.
    """
    if_right = (others * listed).sum(axis=1)
    if_slip = listed.mean(axis=1)
    rate = _EXPECTED_MISTAKES
    for _ in range(30):
        slipped = rate * if_slip / (rate * if_slip + (1 - rate) * if_right)
        expected = slipped.sum() + _EXPECTED_MISTAKES * _EXPECTATION_LABELS
        rate = expected / (len(listed) + _EXPECTATION_LABELS)
    doubt = slipped[:, None].astype(np.float32)
    return (1 - doubt) * _shares(listed.astype(np.float32)) + doubt * others


def _choose_basis(is_listed: Bools, n_tokens: Float32s) -> Int64s:
    """All labelled words, or if they are too many, a draw that favours listed and common ones."""
    rows = np.flatnonzero(is_listed | (n_tokens > 0))
    weights = np.sqrt(n_tokens[rows]) + 100 * is_listed[rows]
    waits = np.random.default_rng(0).exponential(size=len(rows)) / weights
    return np.sort(rows[np.argsort(waits, kind="stable")[:_MOST_BASIS_WORDS]])


def _shares(counts: Float32s) -> Float32s:
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9)
