import math
from collections import Counter
from itertools import combinations
from unittest.mock import patch

import numba
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from syntope_core.wordclasses.search import noise
from syntope_core.wordclasses.search.constraints import keep_classes_alive, limit_growth
from syntope_core.wordclasses.search.cpu import choice, count_table, screen
from syntope_core.wordclasses.search.cpu.backend import CpuBackend
from syntope_core.wordclasses.search.cpu.kind_likelihood import KindLikelihood
from syntope_core.wordclasses.search.cpu.spelling_prior import SpellingPrior
from syntope_core.wordclasses.search.criteria import ScreenWeights
from syntope_core.wordclasses.search.entropy import xlogx
from syntope_core.wordclasses.search.kinds import kinds_by_spelling
from syntope_core.wordclasses.search.merging import merge_down
from syntope_core.wordclasses.search.messages import Choices, Moves, Update
from syntope_core.wordclasses.search.spelling import SMOOTHING, SpellingFeatures
from tests import literal
from tests.core.wordclasses.searches import K, as_dict, numbered, search_of, windows
from tests.languages import WORDS, corpora, mappings

layouts = st.sampled_from([count_table.DENSE_BITS, 0])  # dense, and hashed
compiled_growth = numba.njit(screen.estimated_growth)
compiled_xlogx = numba.njit(xlogx)


def state_of(sentences, classes, objective, window, dense_bits=count_table.DENSE_BITS, times=1):
    problem, snapshot, shard = search_of(sentences, classes, objective, window, times)
    with patch.object(count_table, "DENSE_BITS", dense_bits):
        return CpuBackend(problem, snapshot), shard


def entries(state):
    counted = {name: as_dict(table.entries()) for name, table in state.terms.tables.items()}
    return counted | {"screen": state.screen.pairs.tolist()}


@pytest.mark.parametrize("objective", ["abstraction", "ci", "brown", "mk", "plain"])
@given(corpora, mappings, windows, layouts, st.integers(0, len(WORDS) - 1))
def test_a_moves_predicted_change_equals_a_full_rescore(
    objective, sentences, classes, window, layout, word
):
    state, shard = state_of(sentences, classes, objective, window, layout)
    costs = [
        literal.cost(objective, sentences, classes | {WORDS[word]: k}, window) for k in range(K)
    ]
    before = entries(state)
    candidates, scores = state.scores(shard[[word]])
    assert candidates.tolist() == [list(range(K))]
    assert scores[0] - scores[0, 0] == approx(costs[0] - np.array(costs), abs=1e-5)
    assert entries(state) == before


@given(corpora, mappings, mappings, windows, layouts, st.sampled_from([1, 2**33]))
def test_the_tables_after_a_block_of_moves_equal_a_recount(
    sentences, before, after, window, layout, times
):
    state, shard = state_of(sentences, before, "abstraction", window, layout, times)
    movers = np.flatnonzero(numbered(before) != numbered(after))
    moves = Moves(movers, numbered(after)[movers])
    state.apply(Update(state.version, moves, state.count_changes([shard[:3], shard[3:]], moves)))

    recounted, _ = state_of(sentences, after, "abstraction", window, layout, times)
    assert entries(state) == entries(recounted)
    assert state.trace_scores() == recounted.trace_scores()
    expected = Counter(literal.patterns(sentences, after, f"window:{window}")).values()
    assert sorted(entries(state)["patterns"].values()) == sorted(n * times for n in expected)


@pytest.mark.parametrize(
    ("objective", "weights"), [("brown", ScreenWeights()), ("plain", ScreenWeights(1, -1, 0))]
)
@given(corpora, mappings, st.sampled_from([1, 2**33]))
def test_the_screen_is_within_a_few_hundredths_of_a_nat_for_each_token(
    objective, weights, sentences, classes, times
):
    state, shard = state_of(sentences, classes, objective, 2, times=times)
    before, exact = entries(state), state.scores(shard)[1]
    errors = state.estimates(shard, weights)[:, :K] - exact
    assert np.all(np.ptp(errors, axis=1) <= 0.03 * state.problem.counts + 1e-6)
    assert entries(state) == before


@given(st.integers(0, 2**40), st.integers(1, 2**40))
def test_the_screens_growth_is_that_of_n_log_n(count, n):
    exact = n * math.log(count + n) + (count * math.log1p(n / count) if count else 0) - n
    assert compiled_growth(np.float32(count), np.float32(n)) == approx(exact, abs=0.007 * n)


@given(corpora, mappings)
def test_each_merge_is_the_one_that_costs_the_least_likelihood(sentences, classes):
    def cost(home):
        return literal.cost("brown", sentences, {w: home[k] for w, k in classes.items()}, 2)

    state, _ = state_of(sentences, classes, "brown", 2)
    for left in range(K, 1, -1):
        before = merge_down(state.screen.pairs, K, left)
        merges = [[a if k == b else k for k in before] for a, b in combinations(range(left), 2)]
        assert cost(merge_down(state.screen.pairs, K, left - 1)) == approx(
            min(map(cost, merges)), abs=1e-8
        )


@given(st.lists(st.integers(0, 5), min_size=9, max_size=9), st.integers(0, 8), st.integers(1, 9))
def test_a_shortlist_is_a_words_own_class_and_its_best_others(scores, own, length):
    ranked = sorted(range(9), key=lambda k: (k != own, -scores[k], k))
    found = choice.shortlist(np.float32([scores]), 9, np.int32([own]), length)
    assert found[0].tolist() == sorted(ranked[:length])


@given(st.integers(0, 2**53))
def test_the_vectorisable_logarithm_has_thirteen_digits(n):
    assert compiled_xlogx(float(n)) == approx(n * math.log(n or 1), rel=1e-13)


@given(st.permutations([0, 1, 2, 3, 0, 1, 2]), mappings)
def test_no_block_of_moves_empties_a_class(current, wanted):
    words = np.arange(len(WORDS))
    choices = Choices(words, numbered(wanted), numbered(wanted), np.ones(len(words)))
    kept = keep_classes_alive(
        choices, np.int32(current), np.bincount(current, minlength=K + 1)
    ).best
    assert set(kept) == set(range(K))
    assert np.all((kept == current) | (kept == numbered(wanted)))


def test_a_class_grows_by_a_tenth_and_one_from_its_most_frequent_joiners():
    words, waiting = np.arange(9)[::-1], 3
    wanted, current = np.int32([0] * 5 + [1] * 4), np.int32([waiting] + [2] * 8)
    choices = Choices(words, wanted, current, np.ones(9))
    limited = limit_growth(choices, current, np.array([1, 20, 8, 1]))
    assert limited.best.tolist() == [0, 2, 2, 2, 0, 2, 1, 1, 1]


def test_noise_draws_classes_from_the_softmax_whatever_the_batch():
    words, logits = np.arange(40_000), np.log(np.float32([0.1, 0.2, 0.7]))
    scores, few = np.tile(2 * logits, (len(words), 1)), np.tile(2 * logits, (5, 1))
    choice.add_noise(scores, noise.noise_starts(words, (7, 0, 0)), 2.0, noise.GUMBEL)
    choice.add_noise(few, noise.noise_starts(words[-5:], (7, 0, 0)), 2.0, noise.GUMBEL)
    assert np.bincount(scores.argmax(axis=1)) / len(words) == approx(np.exp(logits), abs=0.01)
    assert np.array_equal(few, scores[-5:])


def test_ties_go_to_the_lowest_class():
    found = Choices.from_scores(np.arange(1), np.int32([[2, 5, 7]]), np.array([[1.0, 3, 3]]))
    assert (found.best[0], found.runner_up[0], found.margin[0]) == (5, 7, 0)


def test_the_spelling_prior_leaves_the_word_itself_out():
    words = ["walking", "talking", "singing", "walked", "talked", "12", "13"]
    vocabulary = pl.DataFrame({"word": words, "count": 1, "inside": 1, "capitalised": 0})
    features, classes = (
        SpellingFeatures.from_vocabulary(vocabulary),
        np.int32([0, 0, 0, 1, 1, 2, 2]),
    )
    prior = SpellingPrior(features, classes, 3).log_prior(np.arange(len(words)), classes)[:, :3]

    for word, k in np.ndindex(prior.shape):
        others = [w for w in range(len(words)) if classes[w] == k and w != word]
        expected = math.log(len(others) + 1)
        for f, (weight, values) in enumerate(zip(features.weights, features.n_values, strict=True)):
            expected -= weight * math.log(len(others) + SMOOTHING * values)
            if (row := features.rows[word, f]) >= 0:
                alike = sum(features.rows[other, f] == row for other in others)
                expected += weight * math.log(alike + SMOOTHING)
        assert prior[word, k] == approx(expected, abs=1e-4)
    assert prior.argmax(axis=1).tolist() == classes.tolist()


@given(mappings, st.lists(st.integers(1, 50), min_size=7, max_size=7), st.integers(0, 6))
def test_the_term_for_kinds_is_their_entropy_given_the_class(classes, counts, word):
    forms = ["the", "of", ",", "...", "12", "paris", "3.5"]
    vocabulary = pl.DataFrame({"word": forms, "inside": 2, "capitalised": [1, 0, 0, 0, 0, 2, 0]})
    kinds, current = kinds_by_spelling(vocabulary), numbered(classes)
    assert kinds.kind_of_word.tolist() == [3, 3, 0, 0, 1, 2, 1]
    table = KindLikelihood(kinds, np.array(counts), np.zeros(7, np.int32), K)
    table.move(np.arange(7), np.zeros(7, np.int32), current)
    evidence = table.score(np.array([word]), current[[word]])
    scores = evidence.exact(np.int32([range(K)]))
    evidence.add_estimates(guess := np.zeros((1, K), np.float32))
    assert guess == approx(scores, abs=0.01 * counts[word])

    def cost(k):
        moved = np.repeat(np.where(np.arange(7) == word, k, current), counts)
        both = zip(moved, np.repeat(kinds.kind_of_word, counts), strict=True)
        return sum(counts) * (literal.entropy(both) - literal.entropy(moved))

    assert scores[0] - scores[0, 0] == approx([cost(0) - cost(k) for k in range(K)], abs=1e-8)


@given(corpora, mappings, windows, st.lists(st.booleans(), min_size=7, max_size=7))
def test_leaving_resting_words_out_changes_no_other_words_scores(sentences, classes, window, awake):
    state, shard = state_of(sentences, classes, "abstraction", window)
    assert np.array_equal(state.scores(shard[np.array(awake)])[1], state.scores(shard)[1][awake])
