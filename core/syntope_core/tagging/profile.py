"""What a tagger needs to know of a corpus. No label enters it, so it is made once and kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from syntope_core.arrays import Float32s, Int64s
from syntope_core.corpus.words import Folding
from syntope_core.tagging.vectors import one_hot, word_vectors


class Induction(NamedTuple):
    """The options of one run of `induce` that a profile needs."""

    n_classes: int
    objective: str


# A corpus with too few words for one of these may give it fewer classes.
INDUCTIONS = (Induction(17, "abstraction"), Induction(45, "ci"), Induction(100, "brown"))
MAX_WORDS = 300_000  # rarer words are tagged by spelling and context, like unseen ones

# A neighbour is counted in four groupings: by its class in each induction, and as itself if it is
# a frequent word and else by its class in the second. The boundary is the last group of each.
_FREQUENT_WORDS = 1000
_GROUPS = (*(i.n_classes + 1 for i in INDUCTIONS), _FREQUENT_WORDS + INDUCTIONS[1].n_classes + 1)
_NEIGHBOUR_WEIGHTS = (0.5, 0.5, 0.25)  # of the squared distances, for each induction
_CLASS_WEIGHT = 0.5


@dataclass(frozen=True)
class CorpusProfile:
    """The corpus's most frequent words, most frequent first, and a sample of its sentences."""

    folding: Folding
    n_tokens: int  # in the whole corpus
    words: pl.Series
    counts: Int64s  # (words,)
    capitals: Float32s  # (words,) the share of its tokens inside a sentence that have a capital
    classes: NDArray[np.int16]  # (words, inductions)
    vectors: NDArray[np.float16]  # (words, dimensions) usage, then traits: see `word_vectors`
    sample_forms: pl.Series
    sample_lengths: Int64s


def count_neighbours(
    first: NDArray[Any], second: NDArray[Any], counts: NDArray[Any], classes: NDArray[Any]
) -> pl.DataFrame:
    """(cell, count) for one part of the corpus's word bigrams. Parts add up by `add_neighbours`.

    `classes` is (V, inductions), for the whole vocabulary, and the boundary is word V. A cell
    numbers a word, a side and a group of neighbours.
    """
    n_words = min(len(classes), MAX_WORDS)
    cells, amounts = [], []
    for side, (word, neighbour) in enumerate([(second, first), (first, second)]):
        kept = word < n_words
        groups = _groups_of(neighbour[kept], classes) + np.cumsum((0, *_GROUPS[:-1]))
        row = word[kept].astype(np.int64) * 2 + side
        cells.append((row[:, None] * sum(_GROUPS) + groups).ravel())
        amounts.append(np.repeat(counts[kept].astype(np.int64), len(_GROUPS)))
    table = pl.DataFrame({"cell": np.concatenate(cells), "count": np.concatenate(amounts)})
    return add_neighbours([table])


def add_neighbours(parts: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The exact sum of some results of `count_neighbours`, or of such sums."""
    return pl.concat(parts).group_by("cell").agg(pl.col("count").sum()).sort("cell")


def build_profile(
    vocabulary: pl.DataFrame,
    classes: NDArray[Any],
    neighbours: pl.DataFrame,
    sample_forms: pl.Series,
    sample_lengths: Int64s,
    folding: Folding,
) -> CorpusProfile:
    """The profile of a corpus, from counts that add up over its shards.

    `vocabulary` has word, count, inside and capitalised, by falling count. `classes` is
    (V, inductions), in the order of INDUCTIONS. The sample is from `sample`.
    """
    kept = vocabulary.head(MAX_WORDS)
    n_words = len(kept)
    counts = kept["count"].to_numpy().astype(np.int64)
    capitals = ((kept["capitalised"] + 0.02) / (kept["inside"] + 0.2)).to_numpy().astype(np.float32)

    cells = np.divmod(neighbours["cell"].to_numpy(), sum(_GROUPS))
    amounts = neighbours["count"].to_numpy().astype(np.float32)
    table = sparse.csr_array((amounts, cells), (2 * n_words, sum(_GROUPS)))
    sides = [table[0::2], table[1::2]]

    n_class_groups = sum(_GROUPS[:-1])
    per_token = sparse.diags_array((1 / counts).astype(np.float32))
    weights = sparse.diags_array(np.repeat(np.array(_NEIGHBOUR_WEIGHTS, np.float32), _GROUPS[:-1]))
    blocks = [(per_token @ side[:, :n_class_groups] @ weights).sqrt() for side in sides]
    for column, induction in enumerate(INDUCTIONS):
        blocks.append(_CLASS_WEIGHT * one_hot(classes[:n_words, column], induction.n_classes))
    blocks.append(sparse.csr_array(capitals[:, None]))

    usage, traits = word_vectors(
        kept["word"],
        counts,
        sparse.hstack(blocks, format="csr", dtype=np.float32),
        [side[:, n_class_groups:] for side in sides],
        _groups_of(np.arange(n_words), classes)[:, -1],
    )
    return CorpusProfile(
        folding,
        int(vocabulary["count"].sum()),
        kept["word"],
        counts,
        capitals,
        classes[:n_words].astype(np.int16),
        np.hstack([usage, traits]).astype(np.float16),
        sample_forms,
        sample_lengths,
    )


def _groups_of(words: NDArray[Any], classes: NDArray[Any]) -> Int64s:
    """(words, groupings) the group of each word, or of the boundary, in each grouping."""
    by_class = classes[np.minimum(words, len(classes) - 1)].astype(np.int64)
    by_word = np.where(words < _FREQUENT_WORDS, words, _FREQUENT_WORDS + by_class[:, 1])
    groups = np.column_stack([by_class, by_word])
    groups[words == len(classes)] = np.array(_GROUPS) - 1
    return groups
