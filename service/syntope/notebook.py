"""`syntope.information`: a partition's scores, computed in memory with no store and no Ray."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import chain

import numpy as np
import polars as pl

from syntope.store import Run
from syntope_core.corpus.words import Folding
from syntope_core.errors import InputError
from syntope_core.units import Unit
from syntope_core.wordclasses.information import Distance, Information, Statistics
from syntope_core.wordclasses.partition import Partition
from syntope_core.wordclasses.sequences import Sequences

__all__ = ["Information", "information"]


def information(
    sentences: Iterable[str | Sequence[str]],
    partition: Mapping[str, Hashable] | Iterable[Iterable[str]] | Run,
    *,
    unit: str = "window:3",
    case: str = "fold",
    distance: str = "l2",
    normalised: bool = True,
) -> Information:
    """A partition's place in the information space, as `score` gives it.

    A sentence is a list of words, or a string with spaces between them. The partition maps words
    to classes, or lists each class's words, or is an `induce` run. Words that it lacks share one
    extra class.
    """
    if isinstance(sentences, str):
        raise InputError("give a list of sentences, not one string")
    if case not in ("fold", "keep"):
        raise InputError(f"case is fold or keep, not {case!r}")
    tokenised = [_split(sentence) for sentence in sentences]
    tokenised = [sentence for sentence in tokenised if len(sentence)]
    if not tokenised:
        raise InputError("the corpus is empty")
    if distance not in ("l1", "l2", "max"):
        raise InputError(f"distance is l1, l2 or max, not {distance!r}")
    if isinstance(partition, str):
        raise InputError("give the partition's words and classes; `score` reads a file of them")
    folding = Folding(case)
    if isinstance(partition, Run):
        folding = Folding.from_options(partition.spec)
        classes = Partition.from_classes_table(partition.id, partition.table("classes"))
    else:
        classes = Partition.from_rows("that was given", _words_and_classes(partition), folding)

    words = folding.words(pl.Series(list(chain.from_iterable(tokenised)), dtype=pl.String))
    vocabulary = words.unique().sort()
    tokens = words.rank("dense").to_numpy().astype(np.int32) - 1  # indices into the vocabulary
    lengths = np.array([len(sentence) for sentence in tokenised])
    sequences = Sequences.cut(tokens, lengths, Unit.parse(unit), len(vocabulary)).tally()
    class_of_symbol, _ = classes.over(vocabulary).with_boundary()
    patterns = sequences.relabel(class_of_symbol).tally()
    return Information.from_statistics(
        Statistics.from_tallies(patterns, patterns.bags()),
        Statistics.from_tallies(sequences, sequences.bags()),
        Distance(distance, normalised),
    )


def _split(sentence: str | Sequence[str]) -> Sequence[str]:
    return sentence.split() if isinstance(sentence, str) else sentence


def _words_and_classes(partition: Mapping[str, Hashable] | Iterable[Iterable[str]]) -> pl.DataFrame:
    """A table of words and their classes, which are numbered in the order that they appear."""
    if isinstance(partition, Mapping):
        numbers: dict[Hashable, int] = {}
        rows = [
            (word, numbers.setdefault(label, len(numbers))) for word, label in partition.items()
        ]
    else:
        groups = [group.split() if isinstance(group, str) else group for group in partition]
        rows = [(word, number) for number, group in enumerate(groups) for word in group]
    table = pl.DataFrame(rows, {"word": pl.String, "class": pl.Int64}, orient="row")
    return table.cast({"class": pl.String})
