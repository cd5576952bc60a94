from collections import Counter
from unittest.mock import patch

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from syntope_core.corpus import vocabulary, word_hashing
from syntope_core.corpus.vocabulary import UNKNOWN, Index
from syntope_core.errors import InputError
from syntope_core.io import buckets

# Some words share their first eight bytes, which is all that most comparisons look at.
words = st.builds(str.__add__, st.sampled_from(["", "aaaaaaa"]), st.text("abé<>", min_size=1))
counted = st.dictionaries(words, st.integers(1, 4), min_size=1)


def ranked(counts, least=1, n_parts=1):
    frame = pl.DataFrame({"word": list(counts), "count": list(counts.values())}).with_columns(
        inside=pl.col("count"), capitalised=pl.col("count") * 0
    )
    parts = [vocabulary.add_up(buckets.from_frame(frame[n::n_parts])) for n in range(n_parts)]
    return vocabulary.ranked(
        [vocabulary.split_off(part, part["count"].to_numpy() >= least) for part in parts]
    )


@given(counted, st.integers(0, 12), st.integers(1, 5))
def test_one_threshold_keeps_as_many_words_as_fit_and_pools_the_rest(counts, room, n_parts):
    least = vocabulary.least_count(Counter(counts.values()), room)
    kept = {word: count for word, count in counts.items() if count >= least}
    assert len(kept) <= room
    assert least == 1 or sum(count >= least - 1 for count in counts.values()) > room

    pooled = +Counter({UNKNOWN: sum(counts.values()) - sum(kept.values())})
    expected = sorted((kept | pooled).items(), key=lambda row: (-row[1], row[0].encode()))
    assert pl.DataFrame(ranked(counts, least, n_parts)).select("word", "count").rows() == expected


def all_in_the_last_slot(words):
    return np.full(len(words), 2**64 - 1, np.uint64)


@pytest.mark.parametrize("hashing", [word_hashing.hashes, all_in_the_last_slot])
@given(counted, counted)
def test_the_index_finds_each_word_even_where_hashes_collide(hashing, counts, others):
    known = ranked(counts | {UNKNOWN: 3})["word"]
    ids, asked = {word: i for i, word in enumerate(known.to_pylist())}, [*others, *counts]
    with patch.object(word_hashing, "hashes", hashing):
        found = Index.for_words(known).ids(pa.array(["sliced off", *asked])[1:])
    assert found.tolist() == [ids.get(word, ids[UNKNOWN]) for word in asked]


def test_a_word_that_no_shard_had_is_an_error_and_not_a_wrong_count():
    with pytest.raises(InputError, match="the same Polars"):
        Index.for_words(ranked({"a": 2})["word"]).ids(pa.array(["b"]))
