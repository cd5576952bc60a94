from collections import Counter

import numpy as np
import pytest

from syntope_core.wordclasses import trigrams
from syntope_core.wordclasses.information import Statistics
from syntope_core.wordclasses.relabelling import patterns_of
from syntope_core.wordclasses.sequences import Sequences
from syntope_core.wordclasses.trigrams import StoredTrigrams, Trigrams
from syntope_core.wordclasses.windows import PADDING


def text(rng, n_words):
    """Sentences, some of them empty, of a few words whose ids are of every magnitude."""
    ids = np.append((n_words ** rng.random(10)).astype(int) - 1, [0, n_words - 2, n_words - 1])
    lengths = rng.integers(0, 7, 400)
    return rng.choice(ids.clip(0), lengths.sum()), lengths


def literal_windows(tokens, lengths, boundary):
    counted = Counter()
    for sentence in np.split(tokens, np.cumsum(lengths)[:-1]):
        symbols = [boundary, *sentence.tolist(), boundary] + [PADDING] * (not len(sentence))
        counted.update(zip(symbols, symbols[1:], symbols[2:], strict=False))
    return counted


def unpacked(batch):
    return StoredTrigrams.from_arrow(batch).windows()


def rows_of(windows):
    return list(zip(map(tuple, windows.symbols.tolist()), windows.counts.tolist(), strict=True))


@pytest.mark.parametrize("n_words", [1, 2, 7, 8, 1000, 2**20 - 1, 2**20, 30_000_000, 2**31 - 2])
@pytest.mark.parametrize("n_parts", [1, 5])
def test_a_shuffle_of_keys_counts_every_window_exactly(n_words, n_parts):
    shards = [text(np.random.default_rng(seed), n_words) for seed in (0, 0, 1)]
    sent = [Trigrams.cut(*shard, n_words).split_by_bag(n_parts) for shard in shards]
    merged = [Trigrams.merge(batches) for batches in zip(*sent, strict=True)]
    parts = [
        unpacked(batch)
        for number, part in enumerate(merged)
        for batch in part.split_by_bag(3 * n_parts)[3 * number : 3 * number + 3]
    ]

    expected = sum((literal_windows(*shard, n_words) for shard in shards), Counter())
    assert sorted(row for part in parts for row in rows_of(part)) == sorted(expected.items())
    whole = Sequences.total([Sequences.from_windows(part) for part in parts])
    total = Statistics.total(part.statistics() for part in merged)
    assert total == Statistics.from_tallies(whole, whole.bags())


@pytest.mark.parametrize("n_classes", [1, 45, 300])
def test_the_patterns_of_keys_are_those_of_their_windows(n_classes):
    rng, n_words = np.random.default_rng(0), 2**21
    shards = [(rng.zipf(1.1, 3000) % n_words, np.tile([0, 1, 9], 300)) for _ in range(2)]
    parts = [
        StoredTrigrams.from_arrow(Trigrams.cut(*s, n_words).split_by_bag(1)[0]) for s in shards
    ]
    assert len(parts[0].codes) > trigrams.BLOCK and len(parts[0].wide.counts) > 1
    classes = np.append(rng.integers(0, n_classes, n_words), n_classes).astype(np.int32)

    expected = Counter()
    for shard in shards:
        for window, count in literal_windows(*shard, n_words).items():
            expected[tuple(classes[symbol] for symbol in window if symbol != PADDING)] += count
    rows = patterns_of(parts, classes).to_arrow().to_pylist()
    assert sorted((tuple(r["symbols"]), r["count"]) for r in rows) == sorted(expected.items())


def test_counts_may_pass_32_bits():
    once = Trigrams.cut(np.array([0]), np.array([1]), boundary=1)
    often = Trigrams(1, once.keys, once.counts << 40, once.wide).split_by_bag(1)[0]
    total = Trigrams.merge([often, often, once.split_by_bag(1)[0]])
    assert rows_of(unpacked(total.split_by_bag(1)[0])) == [((1, 0, 1), 2**41 + 1)]


def test_parts_are_even_though_words_are_not():
    tokens = np.random.default_rng(0).zipf(1.2, 100_000).clip(max=50_000) - 1
    batches = Trigrams.cut(tokens, np.full(5000, 20), 50_000).split_by_bag(8)
    sizes = [len(unpacked(batch).counts) for batch in batches]
    assert max(sizes) < 1.3 * min(sizes)
