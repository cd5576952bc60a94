import math
from collections import Counter
from itertools import combinations
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from syntope_core.information import Statistics
from syntope_core.search import choice, tables
from syntope_core.search.contexts import Contexts, Sharding, spread
from syntope_core.search.entropy import xlogx
from syntope_core.search.exchange import keep_classes_alive
from syntope_core.search.keys import Alphabet
from syntope_core.search.kinds import Kinds, kinds_of
from syntope_core.search.merging import merge_down
from syntope_core.search.schedule import Stage
from syntope_core.search.spelling import SMOOTHING, Features, Spelling
from syntope_core.search.state import (
    Choices,
    Moves,
    Problem,
    Snapshot,
    State,
    Update,
    Version,
    add_up,
    count_patterns,
)
from tests import literal
from tests.core.test_sequences import cut
from tests.languages import WORDS, corpora, mappings

K, SHARDING = 4, Sharding(len(WORDS), lanes=1)
windows = st.integers(2, 4)
layouts = st.sampled_from([tables.DENSE_BITS, 0])  # dense, and hashed


class OneShard(Sharding):
    shards = 1


def numbered(classes):
    return np.array([classes[word] for word in WORDS], np.int32)


def state_of(sentences, classes, objective, window, dense_bits=tables.DENSE_BITS, times=1):
    """The state of a search, and its shards, which here hold a word each."""
    tallies = {n: cut(sentences, f"window:{n}").tally() for n in {2, window}}
    tallies = {
        n: type(t)(t.symbols, t.starts, t.ends, t.counts * times) for n, t in tallies.items()
    }
    batches = {n: spread(tally, n, SHARDING) for n, tally in tallies.items()}
    shards = [
        {n: Contexts.gather([batches[n][word]], word, SHARDING) for n in batches}
        for word in range(len(WORDS))
    ]
    counted = add_up(
        [count_patterns(s, numbered(classes), Alphabet(K)) for s in shards], Alphabet(K)
    )
    problem = Problem(
        window, np.ones(len(WORDS)), Statistics.of(tallies[window], tallies[window].bags()), None, 0
    )
    stage = Stage(objective, K, range(len(WORDS)), (0.0,), spelling=0)
    with patch.object(tables, "DENSE_BITS", dense_bits):
        return State(Snapshot(problem, stage, Version(0, 0, 0), numbered(classes), counted)), shards


def entries(state):
    return {
        n: {key: count for key, count in zip(t.keys, t.counts, strict=True) if count}
        for n, t in state.snapshot().patterns.items()
    }


@pytest.mark.parametrize("objective", ["abstraction", "ci", "brown", "mk", "plain"])
@given(corpora, mappings, windows, layouts, st.integers(0, len(WORDS) - 1))
def test_a_moves_predicted_change_equals_a_full_rescore(
    objective, sentences, classes, window, layout, word
):
    state, shards = state_of(sentences, classes, objective, window, layout)
    costs = [
        literal.cost(objective, sentences, classes | {WORDS[word]: k}, window) for k in range(K)
    ]
    before = entries(state)
    candidates, scores = state.scores(shards[word])
    assert candidates.tolist() == [list(range(K))]
    assert scores[0] - scores[0, 0] == approx(costs[0] - np.array(costs), abs=1e-5)
    assert entries(state) == before


@given(corpora, mappings, mappings, windows, layouts, st.sampled_from([1, 2**33]))
def test_the_tables_after_a_block_of_moves_equal_a_recount(
    sentences, before, after, window, layout, times
):
    state, shards = state_of(sentences, before, "abstraction", window, layout, times)
    movers = np.flatnonzero(numbered(before) != numbered(after))
    moves = Moves(movers, numbered(after)[movers])
    changes = add_up([state.recount(shard, moves) for shard in shards], state.alphabet)
    state.apply(Update(state.version, state.version.following(), moves, changes))

    recounted, _ = state_of(sentences, after, "abstraction", window, layout, times)
    assert entries(state) == entries(recounted)
    assert state.criterion.position() == recounted.criterion.position()
    expected = Counter(literal.patterns(sentences, after, f"window:{window}")).values()
    assert sorted(entries(state)[window].values()) == sorted(n * times for n in expected)


@given(corpora, mappings)
def test_each_merge_is_the_one_that_costs_the_least_likelihood(sentences, classes):
    def cost(home):
        return literal.cost("brown", sentences, {w: home[k] for w, k in classes.items()}, 2)

    state, _ = state_of(sentences, classes, "brown", 2)
    for left in range(K, 1, -1):
        before = merge_down(state.bigrams.pairs, K, left)
        merges = [[a if k == b else k for k in before] for a, b in combinations(range(left), 2)]
        assert cost(merge_down(state.bigrams.pairs, K, left - 1)) == approx(
            min(map(cost, merges)), abs=1e-8
        )


@given(st.lists(st.integers(0, 5), min_size=9, max_size=9), st.integers(0, 8), st.integers(1, 9))
def test_a_shortlist_is_a_words_own_class_and_its_best_others(scores, own, length):
    ranked = sorted(range(9), key=lambda k: (k != own, -scores[k], k))
    found = choice.shortlist(np.array([scores], float), np.int32([own]), length)
    assert found[0].tolist() == sorted(ranked[:length])


@given(st.integers(0, 2**53))
def test_the_vectorisable_logarithm_has_thirteen_digits(n):
    assert xlogx(float(n)) == approx(n * math.log(n or 1), rel=1e-13)


@given(st.permutations([0, 1, 2, 3, 0, 1, 2]), mappings)
def test_no_block_of_moves_empties_a_class(current, wanted):
    words = np.arange(len(WORDS))
    choices = Choices(words, numbered(wanted), numbered(wanted), np.ones(len(words)))
    kept = keep_classes_alive(choices, np.array(current, np.int32), Alphabet(K)).best
    assert set(kept) == set(range(K))
    assert np.all((kept == current) | (kept == numbered(wanted)))


def test_noise_draws_classes_from_the_softmax_whatever_the_batch():
    words, logits = np.arange(40_000), np.log([0.1, 0.2, 0.7])
    candidates = np.tile(np.arange(3, dtype=np.int32), (len(words), 1))
    scores, few = np.tile(2 * logits, (len(words), 1)), np.tile(2 * logits, (5, 1))
    choice.add_noise(scores, words, candidates, 2.0, np.array([7, 0, 0]))
    choice.add_noise(few, words[-5:], candidates[:5], 2.0, np.array([7, 0, 0]))
    assert np.bincount(scores.argmax(axis=1)) / len(words) == approx(np.exp(logits), abs=0.01)
    assert np.array_equal(few, scores[-5:])


def test_ties_go_to_the_lowest_class():
    best, runner_up, margin = choice.best_two(np.array([[1.0, 3, 3]]), np.int32([[2, 5, 7]]))
    assert (best[0], runner_up[0], margin[0]) == (5, 7, 0)


def test_the_spelling_prior_leaves_the_word_itself_out():
    words = ["walking", "talking", "singing", "walked", "talked", "12", "13"]
    vocabulary = pl.DataFrame({"word": words, "count": 1, "inside": 1, "capitalised": 0})
    features, classes = Features.of(vocabulary), np.int32([0, 0, 0, 1, 1, 2, 2])
    prior = Spelling(features, classes, 3).log_prior(np.arange(len(words)), classes)

    for word, k in np.ndindex(prior.shape):
        others = [w for w in range(len(words)) if classes[w] == k and w != word]
        expected = math.log(len(others) + 1)
        for f, (weight, values) in enumerate(zip(features.weights, features.values, strict=True)):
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
    kinds, current, scores = kinds_of(vocabulary), numbered(classes), np.zeros((1, K))
    assert kinds.tolist() == [3, 3, 0, 0, 1, 2, 1]
    table = Kinds(kinds, np.array(counts), np.zeros(7, np.int32), K)
    table.move(np.arange(7), np.zeros(7, np.int32), current)
    table.add_gains(np.array([word]), current[[word]], scores)

    def cost(k):
        moved = np.repeat(np.where(np.arange(7) == word, k, current), counts)
        both = zip(moved, np.repeat(kinds, counts), strict=True)
        return sum(counts) * (literal.entropy(both) - literal.entropy(moved))

    assert scores[0] - scores[0, 0] == approx([cost(0) - cost(k) for k in range(K)], abs=1e-8)


@given(corpora, mappings, st.lists(st.booleans(), min_size=7, max_size=7))
def test_leaving_resting_words_out_changes_no_other_words_frames(sentences, classes, awake):
    rows = Contexts.gather(
        spread(cut(sentences, "window:3").tally(), 3, SHARDING), 0, OneShard(7, 1)
    )
    symbols = np.append(numbered(classes), np.int32([K + 1, K + 2]))

    def frames(contexts):
        found = contexts.frames(symbols, Alphabet(K))
        groups = np.split(np.c_[found.keys, found.counts], found.offsets[1:-1])
        return dict(zip(contexts.words, (group.tolist() for group in groups), strict=False))

    assert frames(rows.only(np.array(awake))) == {w: f for w, f in frames(rows).items() if awake[w]}
