"""What a tagger needs to know of a corpus. No label enters it, so it is made once and kept."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from syntope_core.arrays import Float32s, Int64s
from syntope_core.corpus.words import Folding
from syntope_core.tagging.learning.vectors import one_hot, word_vectors


class Induction(NamedTuple):
    """The options of one run of `induce` that a profile needs."""

    n_classes: int
    objective: str


# A corpus with too few words for one of these may give it fewer classes.
INDUCTIONS = (Induction(17, "abstraction"), Induction(45, "ci"), Induction(100, "brown"))

# A neighbour is counted in four groupings: by its class in each induction, and as itself if it is
# a frequent word and else by its class in the second. The boundary is the last group of each.
_FREQUENT_WORDS = 1000
_GROUPS = (*(i.n_classes + 1 for i in INDUCTIONS), _FREQUENT_WORDS + INDUCTIONS[1].n_classes + 1)
_SIDE = sum(_GROUPS)  # the columns for the neighbours on one side
_NEIGHBOUR_WEIGHTS = (0.5, 0.5, 0.25)  # of the squared distances, for each induction
_CLASS_WEIGHT = 0.5


@dataclass(frozen=True)
class CorpusProfile:
    """The head of a corpus's vocabulary, most frequent first, and a sample of its sentences."""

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
    """(word, column, count) for one part of the corpus's bigrams. Parts add up by `add_neighbours`.

    `classes` is (V, inductions), and the boundary is word V. A column stands for a group of
    neighbours: first those on the left, and then those on the right.
    """
    tables = []
    for side, (word, neighbour) in enumerate([(second, first), (first, second)]):
        kept = word < len(classes)
        columns = _groups_of(neighbour[kept], classes) + np.cumsum((side * _SIDE, *_GROUPS[:-1]))
        of_word = {"word": word[kept].astype(np.int32), "count": counts[kept].astype(np.int64)}
        tables += [
            add_neighbours([pl.DataFrame(of_word | {"column": column})])
            for column in columns.T.astype(np.int16)
        ]
    return pl.concat(tables)


def add_neighbours(parts: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The exact sum of some results of `count_neighbours`, in no fixed order."""
    return pl.concat(parts).group_by("word", "column").agg(pl.col("count").sum())


def build_profile(
    head: pl.DataFrame,
    n_tokens: int,
    classes: NDArray[Any],
    neighbours: Callable[[slice], pl.DataFrame],
    sample_forms: pl.Series,
    sample_lengths: Int64s,
    folding: Folding,
) -> CorpusProfile:
    """The profile of a corpus, from counts that add up over its shards.

    `head` has word, count, inside and capitalised, by falling count. `classes` is (V, inductions),
    in the order of INDUCTIONS. The counts of `neighbours` grow with the corpus, so they are asked
    for by `blocks_of` words. The sample is from `sample`.
    """
    counts = head["count"].to_numpy().astype(np.int64)
    capitals = ((head["capitalised"] + 0.02) / (head["inside"] + 0.2)).to_numpy().astype(np.float32)
    n_class_groups = sum(_GROUPS[:-1])
    weights = np.repeat(np.array(_NEIGHBOUR_WEIGHTS, np.float32), _GROUPS[:-1])

    def sides(rows: slice, first: int, end: int) -> list[Any]:
        """The sparse counts of a block's left and right neighbours, in a range of the groups."""
        cells = neighbours(rows)
        places = cells["word"].to_numpy() // rows.step, cells["column"].to_numpy()
        amounts = cells["count"].to_numpy().astype(np.float32)
        table = sparse.csr_array((amounts, places), (len(counts[rows]), 2 * _SIDE))
        return [table[:, side + first : side + end] for side in (0, _SIDE)]

    def evidence(rows: slice) -> Float32s:
        per_token = (1 / counts[rows, None]).astype(np.float32)
        by_class = sides(rows, 0, n_class_groups)
        parts = [np.sqrt(per_token * side.toarray() * weights) for side in by_class]
        for own, induction in zip(classes[rows].T, INDUCTIONS, strict=True):
            parts.append(_CLASS_WEIGHT * one_hot(own, induction.n_classes).toarray())
        return np.hstack([*parts, capitals[rows, None]])

    members = one_hot(_groups_of(np.arange(len(head)), classes)[:, -1], _GROUPS[-1]).T
    vectors = word_vectors(
        head["word"], counts, evidence, lambda rows: sides(rows, n_class_groups, _SIDE), members
    )
    return CorpusProfile(
        folding,
        n_tokens,
        head["word"],
        counts,
        capitals,
        classes.astype(np.int16),
        vectors,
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
