"""Which sentences a person should correct next.

A sentence is worth the tagger's doubt about its words, and more if those words are common and have
few labels. The least confident sentences would teach no more than random ones, since their doubts
are mostly about words that never return.
"""

import numpy as np
import polars as pl
from scipy import sparse

from syntope_core.arrays import Float32s, Int64s, offsets_of
from syntope_core.corpus.words import Folding
from syntope_core.tagging.labels import Labels, places_in, texts_of
from syntope_core.tagging.learning.lexicon import WORD_LABEL_TOKENS

_LONGEST = 60  # tokens; a longer sentence is tiring to check, and is often several or a list


def choose_sentences(
    forms: pl.Series, lengths: Int64s, doubts: Float32s, labels: Labels, folding: Folding, n: int
) -> pl.Series:
    """Up to n of some sentences, as lists of forms, the most useful first. None is in the labels.

    `doubts` has each token's probability of a wrong tag.
    """
    words = folding.words(forms)
    distinct = words.unique().sort()
    columns = places_in(distinct, words)
    rows = np.repeat(np.arange(len(lengths)), lengths)
    is_first = pl.Series(rows * len(distinct) + columns).is_first_distinct().to_numpy()
    # Reading a sentence takes time of its own, or else fragments would always win.
    costs = lengths + lengths.mean() / 2
    stakes = is_first * doubts * np.sqrt(np.bincount(columns)[columns]) / costs[rows]
    worth = sparse.csr_array((stakes, (rows, columns)))

    is_listed = distinct.is_in(labels.word_labels(folding)["word"].implode())
    known = WORD_LABEL_TOKENS * is_listed.to_numpy()  # of each word, in tagged tokens
    tagged = places_in(distinct, labels.token_labels(folding)["word"])
    np.add.at(known, tagged[tagged >= 0], 1)
    texts = texts_of(forms, lengths, folding)
    is_new = texts.is_first_distinct() & ~labels.has_sentences(texts, folding)
    handicap = np.where(is_new.to_numpy(), (lengths > _LONGEST) * stakes.sum(), np.inf)
    starts, chosen = offsets_of(lengths), []
    for _ in range(min(n, int(is_new.sum()))):
        best = int((worth @ (1 / (known + 1)) - handicap).argmax())
        handicap[best] = np.inf
        np.add.at(known, columns[starts[best] : starts[best + 1]], 1)
        chosen.append(forms[starts[best] : starts[best + 1]].to_list())
    return pl.Series(chosen, dtype=pl.List(pl.String))
