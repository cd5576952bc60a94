"""The search in torch, held to the compiled kernels."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from syntope_core.limits import MOST_CLASSES
from syntope_core.wordclasses.search.cpu.backend import CpuBackend
from syntope_core.wordclasses.search.kinds import Kinds
from syntope_core.wordclasses.search.messages import Moves, Update
from syntope_core.wordclasses.search.spelling import SpellingFeatures
from syntope_core.wordclasses.search.torch.backend import TorchBackend
from tests.core.wordclasses.searches import K, as_dict, numbered, search_of, windows
from tests.languages import WORDS, corpora, mappings

pytestmark = pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]
)
FEATURES = SpellingFeatures.from_vocabulary(
    pl.DataFrame(
        {
            "word": ["ab", "cab", "b", "12", "13", "abc", ","],
            "count": 1,
            "inside": 1,
            "capitalised": 0,
        }
    )
)
KINDS = Kinds(np.int32([0, 0, 1, -1, 2, 1, 0]), weight=0.3)
some_wait = st.fixed_dictionaries(dict.fromkeys(WORDS, st.integers(0, K)))


def twins(device, sentences, classes, objective, window, times=1, size=K, **changed):
    problem, snapshot, shard = search_of(sentences, classes, objective, window, times, size)
    problem = replace(problem, features=FEATURES, kinds=(KINDS,))
    state = replace(snapshot.state, stage=replace(snapshot.state.stage, **changed))
    snapshot = replace(snapshot, state=state)
    uploaded = TorchBackend.upload(shard, device)
    assert uploaded.windows.rows.device.type == device
    return (CpuBackend(problem, snapshot), shard), (
        TorchBackend(problem, snapshot, device),
        uploaded,
    )


def assert_same_scores(pair):
    (classes, expected), (tried, found) = (state.scores(shard) for state, shard in pair)
    assert np.array_equal(tried, classes)
    assert found - found[:, :1] == approx(expected - expected[:, :1], abs=1e-3)


@pytest.mark.parametrize("objective", ["abstraction", "ci", "brown", "mk", "plain"])
@settings(max_examples=30)
@given(corpora, some_wait, mappings, windows)
def test_moves_score_the_same_before_and_after_a_block(
    device, objective, sentences, before, after, window
):
    pair = twins(device, sentences, before, objective, window)
    assert_same_scores(pair)
    movers = np.flatnonzero(numbered(before) != numbered(after))
    moves = Moves(movers, numbered(after)[movers])
    for state, shard in pair:
        state.apply(Update(state.version, moves, state.count_changes([shard], moves)))
    assert_same_scores(pair)
    assert pair[1][0].trace_scores() == approx(pair[0][0].trace_scores(), abs=1e-4)


@given(corpora, mappings, mappings, windows, st.sampled_from([1, 2**33]))
def test_counts_and_their_changes_are_the_same(device, sentences, before, after, window, times):
    pair = twins(device, sentences, before, "abstraction", window, times)
    movers = np.flatnonzero(numbered(before) != numbered(after))
    moves = Moves(movers, numbered(after)[movers])
    changes = [state.count_changes([shard[:3], shard[3:]], moves) for state, shard in pair]
    assert as_dict(changes[1][window]) == as_dict(changes[0][window])

    state, shard = pair[1]
    counted = TorchBackend.count_patterns(
        [shard], numbered(before), state.alphabet, [window], device
    )
    expected = search_of(sentences, before, "ci", window, times)[1].patterns
    assert as_dict(counted[window]) == as_dict(expected[window])


@given(corpora, some_wait)
def test_annealing_draws_the_same_classes_but_for_near_ties(device, sentences, classes):
    pair = twins(device, sentences, classes, "brown", 3, temperatures=(2.0,))
    expected, found = (state.choose(shard) for state, shard in pair)
    slack = 0.04 * pair[0][0].problem.counts + 1e-3  # of the kernels' screen
    assert np.all(np.abs(found.margin - expected.margin) <= slack)
    assert np.all((found.best == expected.best) | (expected.margin <= slack))


@settings(max_examples=5)
@given(corpora, mappings, mappings)
def test_the_widest_keys_and_counts_keep_both_equal_to_a_recount(device, sentences, before, after):
    before, after = ({w: MOST_CLASSES - 1 - 682 * k for w, k in c.items()} for c in (before, after))
    widest = "abstraction", 4, 2**33, MOST_CLASSES
    movers = np.flatnonzero(numbered(before) != numbered(after))
    moves = Moves(movers, numbered(after)[movers])
    old, new = (as_dict(search_of(sentences, c, *widest)[1].patterns[4]) for c in (before, after))
    expected = {key: n for key in old | new if (n := new.get(key, 0) - old.get(key, 0))}
    recounted = CpuBackend(*search_of(sentences, after, *widest)[:2]).trace_scores()
    for state, shard in twins(device, sentences, before, *widest):
        changes = state.count_changes([shard], moves)
        assert as_dict(changes[4]) == expected
        state.apply(Update(state.version, moves, changes))
        assert state.trace_scores() == approx(recounted, abs=1e-4)
