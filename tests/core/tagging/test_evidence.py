"""How answers, tagged tokens and a dictionary are weighed against each other."""

import numpy as np
import polars as pl
import pytest

from syntope_core.corpus.words import Folding
from syntope_core.tagging.labels import ANALYSES, WORD_LABELS, Labels
from syntope_core.tagging.learning import dictionary_weights, kernel
from syntope_core.tagging.learning.dictionary_weights import DictionaryWeights
from syntope_core.tagging.learning.lexicon import combine, fit_lexicon

WORDS = ["ab", "cd", "ef", "gh"]


def shares_of_words(answers=(), entries=()):
    """Each word's shares of the tags A, B and C. No word is more like one than like another."""
    ones, vectors = np.ones(4, np.float32), np.eye(4, 160, dtype=np.float16)
    classes = np.zeros((4, 3), np.int16)
    table = kernel.WordTable(pl.Series(WORDS), np.full(4, 9), ones / 4, ones, classes, vectors)
    labels = Labels(
        pl.DataFrame([(*answer, False) for answer in answers], WORD_LABELS, orient="row"),
        dictionary=pl.DataFrame([(*it, None, None) for it in entries], ANALYSES, orient="row"),
    )
    lexicon, rows = fit_lexicon(table, labels, Folding()), np.arange(4)
    return combine(lexicon.evidence(rows), lexicon.opinions(rows))


def test_a_word_s_several_tags_share_its_label():
    shares = shares_of_words([("ab", "A"), ("ab", "B"), ("cd", "C")])[0]
    assert shares[0] == pytest.approx(shares[1])
    assert shares[0] > 0.4


def test_a_dictionary_keeps_its_other_tags_possible_for_an_answered_word():
    answers = [("ab", "A"), ("cd", "B"), ("ef", "C")]
    answered, further, absent = shares_of_words(answers, [("ab", "A"), ("ab", "B")])[0]
    assert answered > 0.7 > further > 0.125 > absent


def test_an_answer_outweighs_the_dictionary_which_decides_for_other_words():
    answers = [("ab", "A"), ("cd", "B"), ("ef", "C")]
    for tag in "ABC":
        shares = shares_of_words(answers, [("ab", "B"), ("ab", "C"), ("gh", tag)])
        assert shares.argmax(axis=1).tolist() == [0, 1, 2, "ABC".index(tag)]


def test_a_dictionary_alone_gives_its_words_their_tags():
    shares = shares_of_words(entries=[("ab", "A"), ("cd", "B"), ("ef", "C")])
    assert shares.argmax(axis=1)[:3].tolist() == [0, 1, 2]


def test_a_dictionary_s_odds_are_those_of_naive_bayes_on_the_labelled_words():
    random = np.random.default_rng(0)
    tags = random.integers(0, 4, 3000)
    shares = np.eye(4, dtype=np.float32)[tags]
    # It is good on the first tag, fair on the second, random on the third, and lacks the fourth.
    allowed = random.random((3000, 4)) < np.where(shares, [0.95, 0.6, 0.9, 0], [0.1, 0.2, 0.9, 0])
    weights = DictionaryWeights.fit(allowed, shares, np.ones(3000, int), allowed.any(axis=0))
    for tag in range(2):
        right, other = (
            allowed[allowed.any(axis=1) & words, tag].mean() for words in (tags == tag, tags != tag)
        )
        wanted = dictionary_weights.WEIGHT * np.log([right / other, (1 - right) / (1 - other)])
        found = weights.if_listed[tag], weights.if_left_out[tag]
        np.testing.assert_allclose(found, wanted, atol=0.02)
    assert abs(weights.if_listed[2]) < 0.05
    assert weights.if_listed[3] == weights.if_left_out[3] == 0
    assert not weights.logits(np.zeros((1, 4), bool)).any()
