"""Placing the words of a vocabulary's tail, a page at a time, once the head has its classes.

The tail waits throughout the search, as one word. Each of its words is then scored once, against
the search's last tables. A page is posed as a small problem of its own. Its symbols are the page's
words, and then one for each value of the alphabet, which stands for all neighbours of that class.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.arrays import Int32s
from syntope_core.compiled import kernel
from syntope_core.wordclasses.search import indexing
from syntope_core.wordclasses.search.alphabet import Alphabet
from syntope_core.wordclasses.search.contexts import ContextShard
from syntope_core.wordclasses.search.kinds import Kinds, kinds_by_spelling
from syntope_core.wordclasses.search.problem import Problem
from syntope_core.wordclasses.search.selection import Bands
from syntope_core.wordclasses.search.sharding import Sharding
from syntope_core.wordclasses.search.spelling import FeatureValues
from syntope_core.wordclasses.windows import as_lists, as_rows


@dataclass(frozen=True)
class Tail:
    """What all the pages of a tail share."""

    bands: Bands  # which cover the tail's words
    spelling: FeatureValues | None

    def problem(self, head: Problem, words: pl.DataFrame, ids: range) -> Problem:
        """The head's problem, for a page's words. Of its evidence, they have only spelling."""
        features = head.features
        kinds = np.full((len(head.kinds), len(words)), -1, np.int32)
        if features:
            rows = np.full((len(words), len(features.weights)), -1, np.int32)
            if self.spelling:  # whose features and kinds come first
                rows[:, : len(self.spelling.counted)] = self.spelling.rows(words)
                kinds[0] = kinds_by_spelling(words).kind_of_word
            features = replace(features, rows=rows)
        return replace(
            head,
            counts=self.bands.thinned(words["count"].to_numpy(), first=ids.start),
            features=features,
            kinds=tuple(
                Kinds(own, of_head.weight) for own, of_head in zip(kinds, head.kinds, strict=True)
            ),
        )

    def contexts(
        self, batches: Sequence[pa.RecordBatch], ids: range, head_classes: Int32s, n_classes: int
    ) -> ContextShard:
        """A page's contexts in its own symbols, from the batches that `indexing.spread` made."""
        alphabet = Alphabet(n_classes)
        stand_ins = len(ids) + alphabet.class_of_symbol(
            np.append(head_classes, np.int32(alphabet.waiting))
        )
        batch = pa.concat_batches(batches)
        words = batch["word"].to_numpy()
        rows = as_rows(batch["row"]).copy()
        _localise(rows, words, ids.start, self.bands.words.stop, stand_ins)
        local = pa.record_batch({"word": words - np.int32(ids.start), "row": as_lists(rows)})
        [shard] = indexing.gather([local], 0, Sharding(len(ids) + alphabet.boundary, 1, 1))
        return shard[: len(ids)]


@kernel
def _localise(rows: Int32s, words: Int32s, first: int, boundary: int, stand_ins: Int32s) -> None:
    """Turn the corpus's symbols in `rows` (n, N + 1) into those of a page.

    words       (n,)          the word that each row is for. The page's words start at `first`
    stand_ins   (head + 3,)   the page's symbol for each word of the head, for any word of the tail,
                              for the corpus's `boundary`, and for its padding
    """
    n_head = len(stand_ins) - 3
    for row in range(len(rows)):
        for at in range(rows.shape[1] - 1):
            symbol = rows[row, at]
            index = min(symbol, n_head) + max(symbol - boundary + 1, 0)
            rows[row, at] = symbol - first if symbol == words[row] else stand_ins[np.uint64(index)]
