"""The tasks that lay a partition over a vocabulary, neither of which one process need hold.

some rows of the partition ── locate ──▶ ids and labels, by page ── gather ──▶ a page's classes
"""

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.arrays import Int32s, Int64s
from syntope_core.corpus.vocabulary import Index
from syntope_core.io import buckets
from syntope_core.io.shuffle import Inbox
from syntope_core.wordclasses import stored_classes
from syntope_core.wordclasses.partition import read_part


def locate(
    rows: pa.Table | str, labels: pa.Array, vocabulary_uri: str, page_starts: Int64s, uri: str
) -> Int64s:
    """Find the words of some (word, class), or of a part of a run's classes, in the vocabulary.

    Returns how many were found with each of the sorted `labels`.
    """
    table = read_part(rows) if isinstance(rows, str) else pl.DataFrame(rows)
    table = table.drop_nulls("class")
    ids = Index.load(vocabulary_uri).find(table["word"].rechunk().to_arrow())
    label_of_row = pl.Series(labels).search_sorted(table["class"]).to_numpy()[ids >= 0]
    ids = ids[ids >= 0]
    found = pa.record_batch({"word": ids, "label": label_of_row})
    page_of_row = np.searchsorted(page_starts, ids, side="right") - 1
    buckets.write(uri, map(found.take, buckets.group(page_of_row, len(page_starts) - 1)))
    return np.bincount(label_of_row, minlength=len(labels))


def gather(inbox: Inbox, ids: range, class_of_label: Int32s, uri: str) -> None:
    """Write a page's classes. The last of `class_of_label` is for words that were not found."""
    classes = np.full(len(ids), class_of_label[-1])
    for found in inbox.read():
        classes[found["word"].to_numpy() - ids.start] = class_of_label[found["label"].to_numpy()]
    stored_classes.write_page(uri, classes)
