"""From bytes to numbers of words, and through the cache."""

import sys
from collections import Counter

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from syntope_core.corpus import cached_shards, words
from syntope_core.corpus.segmenting import splitting
from syntope_core.corpus.shards import Corpus
from syntope_core.io import sources
from syntope_core.reading.options import ReadingOptions
from tests.core.corpus.test_vocabulary import write_vocabulary

SPACES = [character for character in map(chr, range(sys.maxunicode)) if character.isspace()]
# Beside the spaces, their neighbours in UTF-8, and forms on either side of eight bytes.
PARTS = [*SPACES, "\n", "\n", "a", "b", "¡", "\u200b", "、", "\u1681", "😀", "abcdefg", "x" * 16]


def assert_splits_as_python_does(text):
    sentences = [line.split() for line in text.split("\n") if line.split()]
    forms = [form for sentence in sentences for form in sentence]
    tokens, lengths = splitting.split(text.encode())
    assert tokens.to_pylist() == forms
    assert tokens.dictionary.to_pylist() == list(dict.fromkeys(forms))
    assert lengths.tolist() == list(map(len, sentences))


@given(st.lists(st.sampled_from(PARTS) | st.sampled_from(PARTS[len(SPACES) :])).map("".join))
def test_text_is_split_at_every_white_space_and_nowhere_else(text):
    assert_splits_as_python_does(text)


def test_a_text_with_more_forms_than_expected_is_split_all_the_same():
    assert_splits_as_python_does(" ".join(f"{n:x}" * (1 + n % 5) for n in range(40_000)))


def test_a_shard_comes_back_from_the_cache_in_under_half_its_bytes(write):
    ranks = np.random.default_rng(0).zipf(1.3, (30_000, 10)) % 10**6
    sentences = [[f"Word{rank}" for rank in sentence] for sentence in ranks]
    path = write("a.txt", "\n".join(map(" ".join, sentences)))
    [shard] = Corpus((sources.describe(str(path)),), ReadingOptions()).shards(8 << 20)
    encoded = words.encode(shard, words.Folding())
    assert len(encoded.words) > 2**14  # so some words take three bytes
    uri, index_uri, start_uri = (str(path.with_name(name)) for name in ("shard", "index", "start"))
    cached_shards.write(uri, encoded, n_buckets=3)
    assert 2 * path.with_name("shard").stat().st_size < path.stat().st_size

    forms = [form for sentence in sentences for form in sentence]
    expected = list(map(str.lower, forms))
    assert dict(encoded.words.select("word", "count").rows()) == Counter(expected)
    distinct, tokens, lengths = cached_shards.read(uri)
    assert (distinct.gather(tokens).to_list(), lengths.tolist()) == (expected, [10] * 30_000)

    by_id = sorted(set(expected))
    write_vocabulary(dict.fromkeys(by_id, 1), index_uri)
    ids, _, n_words = cached_shards.read_ids(uri, index_uri)
    assert (pl.Series(by_id).gather(ids).to_list(), n_words) == (expected, len(by_id))

    cached_shards.write_start(start_uri, encoded)
    start, lengths = cached_shards.read_start(start_uri)
    assert (start.to_list(), lengths.tolist()) == (forms[:50_000], [10] * 5000)
