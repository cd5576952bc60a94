"""The tags of words out of context, by Gaussian-process regression from the labelled words.

Leaving one word out has a closed form (Rasmussen and Williams, 2006, section 5.4.2). So each
labelled word also gets the opinion of all the other labels, which exposes mistakes.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import linalg

from syntope_core.arrays import Bools, Float32s, Floats, Int64s
from syntope_core.corpus.words import Folding
from syntope_core.tagging.labels import Labels, places_in
from syntope_core.tagging.learning import kernel
from syntope_core.tagging.learning.dictionary_weights import DictionaryWeights
from syntope_core.tagging.learning.kernel import WordTable
from syntope_core.tagging.scoring import softmax

SHARPNESS = 8.0  # turns the regression's scores, which are near 0 and 1, into logits
WORD_LABEL_TOKENS = 6.0  # a word label counts as so many tagged tokens
OPINION_TOKENS = 0.7  # and the regression's opinion as so many
ENTRY_TOKENS = 0.15  # and an entry in the dictionary, in what it says of other words
FURTHER_TAG_TOKENS = 1.0  # and each tag that an entry has beside those of a word label
TOKEN_VARIANCE = 1.0  # of one token's tag about its word's shares
_MOST_BASIS_WORDS = 2500  # the regression's cost is cubic in these
_MOST_ENTRIES = 1000  # among them
_ENOUGH_WORDS = 200  # labelled ones, to say how a dictionary's entries are to be read
_ROUNDS = 4
_EXPECTED_MISTAKES = 0.02  # the share of wrong word labels that is assumed at first
_EXPECTATION_LABELS = 20  # and the number of labels that this assumption is worth

# From the (words, tags) targets to the weights, and to each word's scores from all the others.
_Regression = Callable[[Float32s], tuple[Float32s, Float32s]]


@dataclass(frozen=True)
class Lexicon:
    """The labels of words, and a regression that carries them over to all other words."""

    table: WordTable
    tags: pl.Series
    token_counts: Float32s  # (words, tags) from tagged sentences
    listed: Bools  # (words, tags) from word labels
    is_first: Bools  # (words, tags) the one that is listed first
    fixed: Bools  # (words, tags)
    believed: Float32s  # (words, tags) the word labels as shares, with doubtful ones discounted
    allowed: Bools  # (words, tags) from the dictionary
    dictionary: DictionaryWeights
    basis: Int64s  # the words that the regression rests on
    weights: Float32s  # (basis, tags)
    held_out: Float32s  # (basis, tags) the scores of each from the others' labels

    @property
    def is_ambiguous(self) -> Bools:
        """(words,) whether a word is listed with several tags."""
        return self.listed.sum(axis=1) > 1

    def scores(self, rows: Int64s) -> Float32s:
        """(rows, tags) what the labels of other words say of each word, from about 0 to 1."""
        scores = kernel.predict(self.table, rows, self.basis, self.weights)
        place = np.full(len(self.table.words), -1)
        place[self.basis] = np.arange(len(self.basis))
        in_basis = place[rows] >= 0
        scores[in_basis] = self.held_out[place[rows][in_basis]]
        return scores

    def opinions(self, rows: Int64s) -> Float32s:
        """(rows, tags) the scores and the dictionary's entries, as probabilities."""
        return softmax(SHARPNESS * self.scores(rows) + self.dictionary.logits(self.allowed[rows]))

    def evidence(self, rows: Int64s) -> Float32s:
        """(rows, tags) each word's own labels, in tokens.

        An answer often names only the usual tag, so the dictionary's others stay possible.
        """
        listed = self.listed[rows]
        is_open = listed.any(axis=1, keepdims=True) & ~self.fixed[rows].any(axis=1, keepdims=True)
        evidence = self.token_counts[rows] + WORD_LABEL_TOKENS * self.believed[rows]
        evidence[is_open & self.allowed[rows] & ~listed] += FURTHER_TAG_TOKENS
        return evidence


def combine(evidence: Float32s, opinions: Float32s) -> Float32s:
    """(words, tags) probabilities from the words' own labels and from those of others."""
    return _shares(evidence + OPINION_TOKENS * opinions)


def fit_lexicon(table: WordTable, labels: Labels, folding: Folding) -> Lexicon:
    """The table must hold every labelled word."""
    tags = labels.tag_names()
    word_labels = labels.word_labels(folding)

    def tally(pairs: pl.DataFrame) -> Float32s:
        counts = np.zeros((len(table.words) + 1, len(tags)), np.float32)
        np.add.at(counts, (places_in(table.words, pairs["word"]), places_in(tags, pairs["tag"])), 1)
        return counts[:-1]

    token_counts = tally(labels.token_labels(folding))
    listed = tally(word_labels) > 0
    fixed = tally(word_labels.filter("fixed")) > 0
    allowed = tally(labels.dictionary_labels(folding)) > 0
    is_first = tally(labels.first_tags(folding)) > 0
    possible = np.where(fixed.any(axis=1, keepdims=True), fixed, listed)
    stated = _shares(possible.astype(np.float32))
    evidence = token_counts + WORD_LABEL_TOKENS * stated

    basis = _choose_basis(listed, token_counts, allowed, table)
    is_entry = ~evidence[basis].any(axis=1)
    labelled = basis[~is_entry]

    # The dictionary has no part in this, and so cannot make an answer look like a slip.
    regress = _regression(table, labelled, evidence[labelled].sum(axis=1))
    may_slip = np.asarray(listed[labelled].any(axis=1) & ~fixed[labelled].any(axis=1))
    believed = stated.copy()
    believed[labelled] = _without_slips(stated[labelled], token_counts[labelled], may_slip, regress)

    # The labels say which of an entry's tags is meant. While they are few, each would pass for the
    # rule, so the entries hold their ground.
    scarcity = max(1 - len(labelled) / _ENOUGH_WORDS, 0)
    is_used = tags.is_in(labels.dictionary["tag"].implode()).to_numpy()
    dictionary = DictionaryWeights.fit(allowed, _shares(evidence), table.counts, is_used)
    dictionary = dictionary.times(1 + scarcity)

    if is_entry.any():
        regress = _regression(table, basis, evidence[basis].sum(axis=1) + ENTRY_TOKENS * is_entry)
    targets = _shares(token_counts[basis] + WORD_LABEL_TOKENS * believed[basis])
    entries = allowed[basis[is_entry]]
    of_entries = dictionary.logits(entries)
    opinions = softmax(of_entries)
    alone = _shares(opinions * entries)
    for _ in range(_ROUNDS + 1):
        targets[is_entry] = scarcity * alone + (1 - scarcity) * opinions
        weights, held_out = regress(targets)
        opinions = softmax(SHARPNESS * held_out[is_entry] + of_entries)
    return Lexicon(
        table,
        tags,
        token_counts,
        listed,
        is_first,
        fixed,
        believed,
        allowed,
        dictionary,
        basis,
        weights,
        held_out,
    )


def _regression(table: WordTable, rows: Int64s, n_tokens: Float32s) -> _Regression:
    """A word's targets are the more certain, the more tokens they rest on."""
    precision = np.zeros((0, 0), np.float32)
    if len(rows):
        noise = np.diag((kernel.OWN_VARIANCE + TOKEN_VARIANCE / n_tokens).astype(np.float32))
        precision = linalg.inv(kernel.covariance(table, rows) + noise, assume_a="pos")

    def regress(targets: Float32s) -> tuple[Float32s, Float32s]:
        weights = precision @ targets
        return weights, targets - weights / precision.diagonal()[:, None]

    return regress


def _without_slips(
    stated: Float32s, token_counts: Float32s, may_slip: Bools, regress: _Regression
) -> Float32s:
    """What a label means depends on what the others say, so the regression is repeated."""
    believed = stated.copy()
    for _ in range(_ROUNDS if may_slip.any() else 0):
        _, held_out = regress(_shares(token_counts + WORD_LABEL_TOKENS * believed))
        others = combine(token_counts[may_slip], softmax(SHARPNESS * held_out[may_slip]))
        believed[may_slip] = _discount_mistakes(stated[may_slip], others)
    return believed


def _discount_mistakes(stated: Float32s, others: Float32s) -> Float32s:
    """(words, tags) what word labels should be taken to mean, given the other labels' opinion.

    A label is either right or a slip to any tag at all. The share of slips is estimated by
    expectation-maximisation, so a careful person's labels are seldom doubted.
    """
    listed = stated > 0
    if_right = (others * listed).sum(axis=1)
    if_slip = listed.mean(axis=1)
    rate = _EXPECTED_MISTAKES
    for _ in range(30):
        slipped = rate * if_slip / (rate * if_slip + (1 - rate) * if_right)
        expected = slipped.sum() + _EXPECTED_MISTAKES * _EXPECTATION_LABELS
        rate = expected / (len(listed) + _EXPECTATION_LABELS)
    doubt = slipped[:, None].astype(np.float32)
    return (1 - doubt) * stated + doubt * others


def _choose_basis(
    listed: Bools, token_counts: Float32s, allowed: Bools, table: WordTable
) -> Int64s:
    """The labelled words and some of the dictionary's, as far as there is room."""
    weights = np.sqrt(token_counts.sum(axis=1)) + 100 * listed.any(axis=1)
    has_entry = allowed.any(axis=1)
    labelled = _draw(weights, _MOST_BASIS_WORDS)
    room = min(_MOST_BASIS_WORDS - len(labelled), _MOST_ENTRIES)
    return np.union1d(labelled, _draw(np.sqrt(table.counts) * has_entry * (weights == 0), room))


def _draw(weights: Floats, n: int) -> Int64s:
    """Up to n places, drawn by their weights without replacement."""
    rows = np.flatnonzero(weights)
    waits = np.random.default_rng(0).exponential(size=len(rows)) / weights[rows]
    return rows[np.argsort(waits, kind="stable")[:n]]


def _shares(counts: Float32s) -> Float32s:
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9)
