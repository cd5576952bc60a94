"""What workers do for `tag --partition`: place unseen words, and label every token.

With K classes, the files here give a word that the partition has its class, the boundary K, and an
unseen word K + 1 plus its class.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import polars as pl
import pyarrow as pa
from scipy import sparse

from syntope_core.arrays import Floats, Int64s
from syntope_core.corpus.vocabulary import Index, Page
from syntope_core.corpus.words import Folding
from syntope_core.io import buckets
from syntope_core.io.shuffle import Inbox
from syntope_core.reading.pieces import Shard
from syntope_core.tagging.cutting.text import CutText
from syntope_core.wordclasses import parts, stored_classes
from syntope_core.wordclasses.lexicon import Guesser
from syntope_workers.tagging import token_tables
from syntope_workers.tagging.token_tables import TaggedShard

Neighbours = tuple[Floats, Inbox]  # the pairs of classes, and a page's rows of `count_neighbours`


@dataclass(frozen=True)
class WordClasses:
    """Where a task finds the class of any word of a corpus."""

    vocabulary_uri: str
    classes_uri: str
    labels: list[str]
    n_unseen_words: int

    def of(self, words: pl.Series) -> pl.DataFrame:
        """Each word's (class, known)."""
        distinct = words.rechunk().to_arrow().dictionary_encode()
        ids = Index.load(self.vocabulary_uri).ids(distinct.dictionary)
        codes = stored_classes.read(self.classes_uri)[ids][distinct.indices.to_numpy()]
        is_unseen, classes = np.divmod(codes, len(self.labels) + 1)
        return pl.DataFrame(
            {"class": pl.Series(self.labels).gather(classes), "known": is_unseen == 0}
        )


def label_tokens(
    shard: Shard, folding: Folding, classes: WordClasses | None, uri: str
) -> TaggedShard:
    """Keep a draft of a shard's tokens with their classes. A corpus without words needs none."""

    def label(tokens: pl.DataFrame, lengths: Int64s) -> pl.DataFrame:
        if classes is None:
            return pl.DataFrame(schema={"class": pl.String, "known": pl.Boolean})
        return classes.of(tokens["word"])

    summary, draft = token_tables.draft(shard, CutText.as_read, folding, label, "class")
    draft.keep(uri)
    return summary


def count_neighbours(
    part_uri: str, classes_uri: str, n_classes: int, page_starts: tuple[int, ...], uri: str
) -> sparse.coo_array:
    """Count which classes stand next to which, in one part of the corpus's bigrams.

    Returns (K + 1, K + 1) for known symbols in a row. `uri` gets a bucket for each page, with the
    (word, column, count) of unseen words. The columns are the classes before it, and then after it.
    """
    size = n_classes + 1
    bigrams = parts.read_windows(part_uri)
    is_unseen, classes = np.divmod(stored_classes.read(classes_uri)[bigrams.symbols], size)
    rows, sides = np.nonzero(is_unseen)
    words = bigrams.symbols[rows, sides]
    columns = (classes[rows, 1 - sides] + size * (1 - sides)).astype(np.int32)
    batch = pa.record_batch({"word": words, "column": columns, "count": bigrams.counts[rows]})
    page_of_row = np.searchsorted(page_starts, words, side="right") - 1
    buckets.write(uri, map(batch.take, buckets.group(page_of_row, len(page_starts) - 1)))

    are_known = ~is_unseen.any(axis=1)
    pairs = sparse.csr_array((bigrams.counts[are_known], classes[are_known].T), (size, size))
    return pairs.tocoo()


@dataclass(frozen=True)
class Guessing:
    """What a `Guesser` is made from."""

    examples_uri: str
    n_classes: int


@lru_cache(maxsize=1)
def _guesser(guessing: Guessing) -> Guesser:
    return Guesser.from_examples(
        pl.DataFrame(buckets.read(guessing.examples_uri)), guessing.n_classes
    )


def place_unseen_words(
    guessing: Guessing, page: Page, classes_uri: str, neighbours: Neighbours | None, uri: str
) -> None:
    """Write a page's classes anew, with a guess for each unseen word."""
    size = guessing.n_classes + 1
    classes = stored_classes.read_page(classes_uri).copy()
    unseen = np.flatnonzero(classes >= size)
    if len(unseen):
        pairs = beside = None
        if neighbours:
            pairs, inbox = neighbours
            words, columns, counts = (each.to_numpy() for each in pa.concat_batches(inbox.read()))
            cells = words - page.ids.start, columns
            beside = sparse.csr_array((counts, cells), (len(classes), 2 * size))[unseen]
        classes[unseen] = size + _guesser(guessing).guess(page.read()[unseen], pairs, beside)
    stored_classes.write_page(uri, classes)
