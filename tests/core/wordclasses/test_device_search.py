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
from syntope_core.wordclasses.search.torch import moves as torch_moves
from syntope_core.wordclasses.search.torch import patterns, screen
from syntope_core.wordclasses.search.torch.backend import TorchBackend
from syntope_core.wordclasses.search.torch.counting import upload_together
from tests.core.wordclasses.searches import K, as_dict, numbered, search_of, windows
from tests.languages import WORDS, corpora, mappings
from tests.simulated_gpu import simulated_gpu

on_each_device = pytest.mark.parametrize(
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
KINDS = (Kinds(np.int32([0, 0, 1, -1, 2, 1, 0]), 0.3), Kinds(np.int32([1, 0, 1, 0, -1, -1, 1])))
SENTENCES = [list(word) for word in ("abcdefg", "gfa", "aabca", "d", "ecbeb")]
some_wait = st.fixed_dictionaries(dict.fromkeys(WORDS, st.integers(0, K)))


def twins(device, sentences, classes, objective, window, times=1, size=K, **changed):
    problem, snapshot, shard = search_of(sentences, classes, objective, window, times, size)
    problem = replace(problem, features=FEATURES, kinds=KINDS)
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


@on_each_device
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


@on_each_device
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


@on_each_device
@given(corpora, some_wait)
def test_annealing_draws_the_same_classes_but_for_near_ties(device, sentences, classes):
    pair = twins(device, sentences, classes, "brown", 3, temperatures=(2.0,))
    expected, found = (state.choose(shard) for state, shard in pair)
    slack = 0.04 * pair[0][0].problem.counts + 1e-3  # of the kernels' screen
    assert np.all(np.abs(found.margin - expected.margin) <= slack)
    assert np.all((found.best == expected.best) | (expected.margin <= slack))


@on_each_device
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


@on_each_device
@settings(max_examples=10)
@given(corpora, some_wait, windows, st.sampled_from(["abstraction", "mk"]))
def test_work_in_pieces_gives_the_same_counts_and_scores(device, sentences, classes, window, name):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch_moves, "_KEYS_AT_ONCE", 1)
        patch.setattr(patterns, "_KEYS_AT_ONCE", 1)
        patch.setattr(screen, "_SCORES_AT_ONCE", 20)
        pair = twins(device, sentences, classes, name, window, n_offered=K - 1)
        assert_same_scores(pair)
        # Some of these words are in class 0 already, and so do not move.
        moves = Moves(np.arange(5), np.zeros(5, np.int32))
        changes = [state.count_changes([shard[:2], shard[2:]], moves) for state, shard in pair]
        assert as_dict(changes[1][window]) == as_dict(changes[0][window])
        state, shard = twins(device, sentences, classes, name, window, shortlist=2)[1]
        in_pieces = state.scores(shard)
    assert all(map(np.array_equal, in_pieces, state.scores(shard)))


@on_each_device
@pytest.mark.parametrize("objective", ["abstraction", "ci", "plain"])
@settings(max_examples=10)
@given(corpora, some_wait, windows)
def test_the_screens_agree_under_each_criterions_weights(
    device, objective, sentences, classes, window
):
    (on_cpu, shard), (state, uploaded) = twins(device, sentences, classes, objective, window)
    weights = on_cpu._criterion.screen_weights(on_cpu.terms.totals)
    expected = on_cpu.estimates(shard, weights)[:, :K]
    spans = upload_together(patterns.row_spans(uploaded.pairs), device)
    is_own = state._one_hot[state._class_of_symbol[spans[0]]]
    found = state._estimates(uploaded.pairs, spans, is_own, weights).cpu().numpy()
    # The kernels' error is up to 0.007 for each of a token's two pairs, in each term.
    slack = 2 * 0.014 * np.abs(weights).sum() * on_cpu.problem.counts + 1e-3
    assert np.all(np.ptp(found - expected, axis=1) <= slack)


@on_each_device
def test_every_class_can_be_offered_with_the_widest_keys(device):
    classes = {word: MOST_CLASSES - 1 - 300 * i for i, word in enumerate(WORDS)}
    widest = "mk", 4, 1, MOST_CLASSES
    assert_same_scores(twins(device, SENTENCES, classes, *widest, n_offered=MOST_CLASSES))


@pytest.mark.parametrize(
    ("objective", "stage", "most_operations", "most_waits"),
    [
        ("brown", {"temperatures": (2.0,)}, (90, 55, 30), (3, 5, 2)),
        *((name, {}, (160, 95, 60), (5, 5, 6)) for name in ("abstraction", "ci", "mk", "plain")),
    ],
)
def test_a_block_takes_few_operations_and_waits(objective, stage, most_operations, most_waits):
    """The bounds are for choosing moves, for counting their changes, and for applying them."""
    classes = {word: i % K for i, word in enumerate(WORDS)}
    moves = Moves(np.array([0, 5]), np.int32([1, 2]))
    with simulated_gpu() as gpu:
        state, shard = twins("cuda", SENTENCES, classes, objective, 3, **stage)[1]
        with gpu.counting() as choosing_one:
            state.choose(shard[:1])
        with gpu.counting() as choosing:
            state.choose(shard)
        with gpu.counting() as counting:
            changes = state.count_changes([shard[:3], shard[3:]], moves)
        with gpu.counting() as applying:
            state.apply(Update(state.version, moves, changes))
    assert choosing.operations.total() == approx(choosing_one.operations.total(), abs=2)
    steps = zip((choosing, counting, applying), most_operations, most_waits, strict=True)
    for costs, operations, waits in steps:
        assert 0 < costs.operations.total() <= operations, costs.operations
        assert 0 < costs.waits.total() <= waits, costs.waits
