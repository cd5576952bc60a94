"""The tasks that join the shards' words into a vocabulary. `ranking` has the steps."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from syntope_core.arrays import Int32s, Int64s, histogram
from syntope_core.corpus import ranking, word_hashing
from syntope_core.corpus.vocabulary import Index, Page, WordTable
from syntope_core.io import buckets
from syntope_core.io.shuffle import Inbox

Sizes = tuple[Counter[int], int]  # how many words occur n times, and the bytes of all the words


def merge_words(inbox: Inbox, bucket: int, n_buckets: int, uri: str) -> Sizes:
    """Add up one bucket's words from all shards. The inbox may hold other buckets' too."""
    words = pa.concat_batches(inbox.read())
    is_own = word_hashing.buckets_of(words["word"], n_buckets) == bucket
    return write_bucket(words if is_own.all() else words.filter(is_own), uri)


def write_bucket(words: pa.RecordBatch, uri: str) -> Sizes:
    merged = ranking.add_up(words)
    buckets.write(uri, [merged])
    text_bytes = pc.sum(pc.binary_length(merged["word"]), min_count=0).as_py()
    return histogram(merged["count"].to_numpy()), text_bytes


def number_words(
    bucket_uri: str,
    first_ids: Int64s,
    page_starts: tuple[int, ...],
    uri: str,
    index_uri: str | None,
) -> None:
    """Write a bucket's words by page and, to `index_uri`, a table of those in the tail."""
    words = buckets.read(bucket_uri)
    ids = ranking.ids_in_bucket(words["count"].to_numpy(), first_ids)
    cuts = np.searchsorted(ids, page_starts)
    buckets.write(uri, (words[start:stop] for start, stop in pairwise(cuts)))
    if index_uri:
        WordTable.of(words["word"][cuts[1] :], ids[cuts[1] :]).write(index_uri)


def write_page(inbox: Inbox, page: Page) -> None:
    words = ranking.page_of(inbox.read(), is_head=page.ids.start == 0)
    buckets.write(page.uri, [words], compress=True)


def find_words(words: pa.LargeStringArray, vocabulary_uri: str) -> Int32s:
    """The id of each word, or -1."""
    return Index.load(vocabulary_uri).find(words)
