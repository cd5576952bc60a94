"""Which windows a search sees, how they are sharded, and counting patterns without an index."""

from collections import Counter
from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from syntope_core.wordclasses.relabelling import patterns_of
from syntope_core.wordclasses.search import indexing, packing
from syntope_core.wordclasses.search.alphabet import Alphabet
from syntope_core.wordclasses.search.selection import Bands, Selection
from syntope_core.wordclasses.search.sharding import Sharding
from syntope_core.wordclasses.sequences import Sequences
from syntope_core.wordclasses.windows import Windows
from tests.core.wordclasses.searches import K, as_dict, numbered, search_of, windows
from tests.core.wordclasses.test_sequences import windows_of
from tests.languages import WORDS, corpora, mappings

V = len(WORDS)
powers_of_two = st.sampled_from([1, 2, 4, 16])


def contexts_by_word(tally, selection):
    """For each word, its windows with their counts."""
    found = {}
    for shard, batch in enumerate(indexing.spread([tally], [selection])):
        for block, shard_of_block in enumerate(indexing.gather([batch], shard, selection.sharding)):
            own = shard_of_block.windows
            for word, start, end in zip(own.words.tolist(), own.starts, own.ends, strict=True):
                assert word not in found
                assert word % selection.sharding.n_blocks == block
                found[word] = Counter()
                for *window, count in own.rows[start:end].tolist():
                    found[word][tuple(window)] += count
    return found


def zipfian_windows(n_words=500, n_tokens=200_000):
    ranks = np.arange(1, n_words + 1)
    tokens = np.random.default_rng(0).choice(n_words, n_tokens, p=1 / ranks / sum(1 / ranks))
    counts = np.bincount(tokens)
    by_count = np.argsort(-counts, kind="stable")
    tokens = np.argsort(by_count)[tokens]
    lengths = np.full(n_tokens // 10, 10)
    return Windows.cut(tokens, lengths, 3, n_words).tally(), counts[by_count]


@given(corpora, windows, powers_of_two, powers_of_two, st.integers(1, V))
def test_every_word_gets_its_windows_however_they_are_sharded(
    sentences, window, n_shards, n_blocks, n_words
):
    """With fewer words than the corpus has, the last stands for the rest."""
    tally = windows_of(sentences, window, 1).tally()
    renumbered = {word: min(word, n_words - 1) for word in range(V)} | {V: n_words, -1: n_words + 1}
    expected = {word: Counter() for word in range(n_words)}
    for symbols, count in zip(tally.symbols.tolist(), tally.counts.tolist(), strict=True):
        row = tuple(renumbered[symbol] for symbol in symbols)
        for word in set(row) & expected.keys():
            expected[word][row] += count

    sharding = Sharding(n_words, n_shards, n_blocks)
    selection = Selection(V, Bands.even(range(n_words)), sharding, seed=0)
    assert contexts_by_word(tally, selection) == expected


def test_all_words_of_a_sample_see_the_same_windows_and_the_seed_chooses_them():
    tally, counts = zipfian_windows()
    bands, sharding = Bands.even(range(len(counts)), 0.1), Sharding(len(counts), 2, 16)
    first, second = (
        contexts_by_word(tally, Selection(len(counts), bands, sharding, seed)) for seed in (0, 1)
    )
    sample = {window: count for own in first.values() for window, count in own.items()}
    for window, count in sample.items():
        assert all(first[word][window] == count for word in window if word < len(counts))
    assert sum(sample.values()) == approx(0.1 * tally.counts.sum(), rel=0.02)
    assert first != second

    commonest = tally.counts.argmax()
    kept = sample[tuple(tally.symbols[commonest].tolist())]
    assert kept == approx(0.1 * tally.counts[commonest], abs=1)


def test_bounded_bands_thin_frequent_words_and_leave_rare_ones_whole():
    tally, counts = zipfian_windows()
    n_words, most = len(counts), 100
    sharding = Sharding(n_words, 2, 1)
    bands = Bands.bounded(range(5, n_words), lambda count: int((counts > count).sum()), most)
    whole = contexts_by_word(tally, Selection(n_words, Bands.even(range(n_words)), sharding, 0))
    thinned = contexts_by_word(tally, Selection(n_words, bands, sharding, 0))

    assert not any(thinned[word] for word in range(5))
    tokens = bands.thinned(counts)
    assert (tokens[:5] == counts[:5]).all()
    for word in range(5, n_words):
        if counts[word] <= most:
            assert thinned[word] == whole[word]
        else:
            assert most / 2 < tokens[word] <= most
            assert thinned[word] <= whole[word]
    for (start, end), share in zip(pairwise(bands.edges), bands.shares, strict=True):
        kept, of = (sum(each[w].total() for w in range(start, end)) for each in (thinned, whole))
        assert kept == approx(share * of, rel=0.15)


@given(corpora, mappings, windows)
def test_patterns_counted_from_the_parts_are_those_counted_from_the_contexts(
    sentences, classes, window
):
    _, snapshot, _ = search_of(sentences, classes, "ci", window)
    alphabet = Alphabet(K)
    class_of_symbol = np.append(numbered(classes), np.int32(alphabet.boundary))
    patterns = patterns_of([windows_of(sentences, window, 1).tally()], class_of_symbol)
    keys = packing.as_keys(patterns, window, alphabet)
    assert as_dict(keys) == as_dict(snapshot.patterns[window])
    assert as_dict(packing.pairs_in(keys, window, alphabet)) == as_dict(snapshot.patterns[2])


@given(corpora, mappings, windows, st.sampled_from([1, 1000]))
def test_windows_give_the_patterns_that_sequences_do(sentences, classes, window, spacing):
    """Classes that are far apart have no room in an array, and take another path."""
    tally = windows_of(sentences, window, 1).tally()
    class_of_symbol = spacing * np.append(numbered(classes), np.int32(K))
    fast = patterns_of([tally], class_of_symbol)
    plain = Sequences.from_windows(tally).relabel(class_of_symbol).tally()
    assert sorted(fast.to_arrow().to_pylist(), key=str) == sorted(
        plain.to_arrow().to_pylist(), key=str
    )
