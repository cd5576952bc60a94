from collections import Counter
from functools import partialmethod
from unittest.mock import patch

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from syntope_core.corpus import vocabulary
from syntope_core.corpus.vocabulary import UNKNOWN, Index
from syntope_core.errors import InputError

counted = st.dictionaries(st.text("abé<>", min_size=1, max_size=3), st.integers(1, 9), min_size=1)


def frame(counts):
    return pl.DataFrame({"word": list(counts), "count": list(counts.values())}).with_columns(
        inside=pl.col("count"), capitalised=pl.col("count") * 0
    )


@given(counted, st.integers(0, 12))
def test_one_threshold_keeps_as_many_words_as_fit_and_pools_the_rest(counts, room):
    least = vocabulary.least_count(Counter(counts.values()), room)
    kept = {word: count for word, count in counts.items() if count >= least}
    assert len(kept) <= room
    assert least == 1 or sum(count >= least - 1 for count in counts.values()) > room

    pooled = +Counter({UNKNOWN: sum(counts.values()) - sum(kept.values())})
    ranked = vocabulary.ranked([frame(counts)[:2], frame(counts)[2:]], least)
    expected = sorted((kept | pooled).items(), key=lambda row: (-row[1], row[0].encode()))
    assert ranked.select("word", "count").rows() == expected


@pytest.mark.parametrize("hashing", [pl.Series.hash, lambda words: words.str.len_chars()])
@given(counted, counted)
def test_the_index_finds_each_word_even_where_hashes_collide(hashing, counts, others):
    ranked = vocabulary.ranked([frame(counts | {UNKNOWN: 3})])
    ids, asked = {word: i for i, word in enumerate(ranked["word"])}, [*others, *counts]
    with patch.object(pl.Series, "hash", hashing):
        found = Index.from_vocabulary(ranked).ids(pl.Series(asked))
    assert found.tolist() == [ids.get(word, ids[UNKNOWN]) for word in asked]


def test_a_worker_that_hashes_otherwise_is_an_error_and_not_a_wrong_count():
    index = Index.from_vocabulary(vocabulary.ranked([frame({"a": 2, UNKNOWN: 1})]))
    other = partialmethod(pl.Series.hash, seed=1)
    with patch.object(pl.Series, "hash", other), pytest.raises(InputError, match="the same Polars"):
        index.ids(pl.Series(["a"]))
