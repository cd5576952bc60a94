from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from syntope_core.units import Unit
from syntope_core.wordclasses.information import Statistics
from syntope_core.wordclasses.sequences import Sequences
from syntope_core.wordclasses.torch_sequences import DeviceSequences
from syntope_core.wordclasses.windows import Windows
from tests import literal
from tests.languages import WORDS, corpora, mappings, units

NUMBERS = {symbol: i for i, symbol in enumerate([*WORDS, literal.BOUNDARY])}


def cut(sentences, unit):
    tokens = np.array([NUMBERS[word] for sentence in sentences for word in sentence], np.int32)
    return Sequences.cut(tokens, np.array(list(map(len, sentences))), Unit.parse(unit), len(WORDS))


def windows_of(sentences, window, times=1):
    tokens = np.array([NUMBERS[word] for sentence in sentences for word in sentence], np.int32)
    found = Windows.cut(tokens, np.array(list(map(len, sentences))), window, len(WORDS))
    return Windows(found.symbols, found.counts * times)


def counter(tally):
    rows = [
        tuple(tally.symbols[a:b].tolist()) for a, b in zip(tally.starts, tally.ends, strict=True)
    ]
    assert len(set(rows)) == len(rows)
    return Counter(dict(zip(rows, tally.counts.tolist(), strict=True)))


@given(corpora, units)
def test_sequences_and_bags_are_counted_as_defined(sentences, unit):
    expected = [tuple(map(NUMBERS.get, s)) for s in literal.sequences(sentences, unit)]
    tally = cut(sentences, unit).tally()
    assert counter(tally) == Counter(expected)
    assert counter(tally.bags()) == Counter(map(literal.bag, expected))


@given(corpora, corpora, units, st.integers(1, 5))
def test_shards_merged_by_bag_add_up_to_the_whole(first, second, unit, parts):
    shards = [cut(shard, unit).tally().split_by_bag(parts) for shard in (first, second)]
    merged = [Sequences.merge(batches) for batches in zip(*shards, strict=True)]
    whole = cut(first + second, unit).tally()
    total = sum((Statistics.from_tallies(part, part.bags()) for part in merged), Statistics())
    assert total == Statistics.from_tallies(whole, whole.bags())


@given(corpora, corpora, st.integers(2, 8), st.integers(1, 5), st.sampled_from([1, 2**33]))
def test_windows_of_one_width_merge_as_sequences_do(first, second, window, parts, times):
    shards = [windows_of(first, window), windows_of(second, window, times)]
    batches = list(zip(*(shard.tally().split_by_bag(parts) for shard in shards), strict=True))
    merged = [Windows.merge(part) for part in batches]
    expected = Sequences.total([Sequences.from_windows(shard) for shard in shards])

    def total(tallies):
        found = [counter(Sequences.from_arrow(tally.to_arrow())) for tally in tallies]
        assert sum(map(len, found)) == len(sum(found, Counter()))
        return sum(found, Counter())

    assert total(merged) == counter(expected)
    assert total(part.bags() for part in merged) == counter(expected.bags())


def test_a_tally_of_many_windows_is_the_same_for_any_order():
    rng = np.random.default_rng(0)
    rows = rng.zipf(1.5, (50_000, 3)).astype(np.int32) & 0xFFFF
    tallies = [Windows(r, np.ones(len(r))).tally() for r in (rows, rng.permutation(rows))]
    assert counter(Sequences.from_windows(tallies[0])) == Counter(map(tuple, rows.tolist()))
    assert tallies[0].to_arrow() == tallies[1].to_arrow()


@pytest.mark.parametrize("window", [3, 4, 8])
def test_a_vocabulary_too_large_for_packed_keys_is_counted_exactly(window):
    """These ids differ only in high bits, which packing into 64 bits would drop."""
    tokens = (np.random.default_rng(0).integers(0, 4, 5000) << 29).astype(np.int32)
    found = Windows.cut(tokens, np.array([5000]), window, boundary=2**31 - 1)
    padded = [2**31 - 1, *tokens.tolist(), 2**31 - 1]
    for tally in Sequences.from_windows(found.tally()), Sequences.from_windows(found).tally():
        assert counter(tally) == Counter(zip(*(padded[i:] for i in range(window)), strict=False))


def test_counts_above_32_bits_add_up():
    rows = Sequences.consecutive(np.array([1, 2, 1, 2]), np.array([0, 2, 4]), np.array([2**40, 3]))
    assert counter(rows.tally()) == {(1, 2): 2**40 + 3}


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@given(corpora, mappings, units, st.sampled_from([1, 2**28]))
def test_torch_counts_the_same_patterns(device, sentences, classes, unit, spacing):
    mapping = np.array([*(classes[word] for word in WORDS), 4], np.int32) * spacing
    tally = cut(sentences, unit).tally()
    uploaded = DeviceSequences.upload(tally, device)
    assert next(iter(uploaded.groups.values()))[0].device.type == torch.device(device).type
    assert counter(uploaded.patterns(mapping)) == counter(tally.relabel(mapping).tally())


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@settings(max_examples=40)
@given(corpora, st.lists(mappings, min_size=1, max_size=3), units, st.sampled_from([1, 2**28]))
def test_torch_measures_partitions_together_as_each_alone(device, sentences, many, unit, spacing):
    partitions = np.array([[*map(each.get, WORDS), 4] for each in many], np.int32) * spacing
    parts = [cut(some, unit).tally() for some in (sentences, sentences[:1] * 500)]
    parts[1] = parts[1].take(np.arange(len(parts[1])).repeat(100))  # enough rows for a histogram
    whole = DeviceSequences.joined([DeviceSequences.upload(part, device) for part in parts])
    for classes, found in zip(partitions, whole.measure(partitions), strict=True):
        patterns = Sequences.total(parts).relabel(classes).tally()
        wanted = Statistics.from_tallies(patterns, patterns.bags())
        for name, value in vars(found).items():
            assert value == pytest.approx(getattr(wanted, name), rel=0, abs=1e-12)
