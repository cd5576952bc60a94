from tempfile import TemporaryDirectory
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from syntope_core.corpus import ranking, word_hashing
from syntope_core.corpus.vocabulary import UNKNOWN, Index
from syntope_core.errors import InputError
from syntope_core.io import buckets
from syntope_core.io.shuffle import Inbox
from syntope_jobs.corpus.vocabulary import rank_words
from syntope_workers.corpus.vocabulary import merge_words
from syntope_workers.runtime.executor import InProcess

# Some words share their first eight bytes, which is all that most comparisons look at.
words = st.builds(str.__add__, st.sampled_from(["", "aaaaaaa"]), st.text("abé<>", min_size=1))
counted = st.dictionaries(words, st.integers(1, 4), min_size=1)


def frame_of(counts):
    frame = pl.DataFrame({"word": list(counts), "count": list(counts.values())})
    return frame.with_columns(inside=pl.col("count"), capitalised=pl.col("count") * 0)


def write_vocabulary(counts, folder, n_buckets=1):
    """Make the tasks' calls as a driver would, and return the pages."""
    buckets.write(f"{folder}/shard", [buckets.from_frame(frame_of(counts))])
    job = SimpleNamespace(
        executor=InProcess(None),
        report=SimpleNamespace(collect=lambda label, results, n: list(results)),
    )
    merged = {
        f"{folder}/{n}": merge_words(Inbox([f"{folder}/shard"], 0), n, n_buckets, f"{folder}/{n}")
        for n in range(n_buckets)
    }
    return rank_words(merged, folder, f"{folder}/by-page", job).pages(folder)


@settings(max_examples=25)
@given(counted, st.integers(1, 12), st.integers(1, 5))
def test_words_are_ranked_alike_from_any_number_of_buckets(counts, n_head, n_buckets):
    def hash_of(word):
        return word_hashing.hashes(pa.array([word]))[0]

    by_hash = sorted(counts, key=lambda word: (-counts[word], hash_of(word)))
    head = sorted(by_hash[:n_head], key=lambda word: (-counts[word], word.encode()))
    expected = head + by_hash[n_head:]
    with (
        TemporaryDirectory() as folder,
        patch.multiple(ranking, HEAD_WORDS=n_head, _TOKENS_PER_PAGE=5),
    ):
        pages = write_vocabulary(counts, folder, n_buckets)
        assert pages[0].ids == range(len(head))
        assert [len(page.read()) for page in pages] == [len(page.ids) for page in pages]
        rows = pl.concat(page.read() for page in pages).select("word", "count").rows()
        assert rows == [(word, counts[word]) for word in expected]
        assert Index.load(folder).ids(pa.array(expected)).tolist() == list(range(len(counts)))


def all_in_the_last_slot(words):
    return np.full(len(words), 2**64 - 1, np.uint64)


@pytest.mark.parametrize("hashing", [word_hashing.hashes, all_in_the_last_slot])
@settings(max_examples=25)
@given(counted, counted)
def test_the_index_finds_each_word_even_where_hashes_collide(hashing, counts, others):
    asked = [*others, *counts]
    with (
        TemporaryDirectory() as folder,
        patch.object(word_hashing, "hashes", hashing),
        patch.object(ranking, "HEAD_WORDS", 2),
    ):
        pages = write_vocabulary(counts | {UNKNOWN: 3}, folder, n_buckets=2)
        ids = {
            word: i for page in pages for i, word in zip(page.ids, page.read()["word"], strict=True)
        }
        found = Index.load(folder).ids(pa.array(["sliced off", *asked])[1:])
    assert found.tolist() == [ids.get(word, ids[UNKNOWN]) for word in asked]


def test_a_word_that_no_shard_had_is_an_error_and_not_a_wrong_count(tmp_path):
    write_vocabulary({"a": 2}, str(tmp_path))
    with pytest.raises(InputError, match="the same Polars"):
        Index.load(str(tmp_path)).ids(pa.array(["b"]))
