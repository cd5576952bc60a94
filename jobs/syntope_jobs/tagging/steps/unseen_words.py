"""Giving every word of a corpus a class, even those that the partition lacks."""

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.arrays import Floats, Int32s
from syntope_core.io import buckets
from syntope_core.store.manifest import Manifest
from syntope_core.units import Unit
from syntope_core.wordclasses.lexicon import Lexicon
from syntope_core.wordclasses.partition import Partition
from syntope_jobs.runs.job import Job
from syntope_jobs.wordclasses.steps.counts import Counts
from syntope_jobs.wordclasses.steps.partitions import PartitionSource
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.tagging import classes as class_tasks

_BIGRAM = Unit(2)


def classify_words(
    partition: Partition, source: PartitionSource, counts: Counts, job: Job
) -> pl.DataFrame:
    """(word, class, known) for each word of the corpus, `known` if the partition has it."""
    lexicon = Lexicon.for_vocabulary(partition, counts.text.vocabulary)
    if lexicon.known.all():
        class_of_word = lexicon.placed()
    else:
        class_of_word = _place_unseen_words(lexicon, source, counts, job)
    labels = pl.Series(lexicon.labels).gather(class_of_word)
    return counts.text.vocabulary.select("word", labels.alias("class"), known=lexicon.known)


def _place_unseen_words(
    lexicon: Lexicon, source: PartitionSource, counts: Counts, job: Job
) -> Int32s:
    """Each word's class, where an unseen word's comes from its spelling and its neighbours.

    A neighbour that is itself unseen counts as the class that its spelling alone suggests.
    """
    boundary = len(lexicon.labels)
    first_guesses = {
        "class": np.append(lexicon.placed(), boundary),
        "known": np.append(lexicon.known, True),
    }
    guesses_uri = f"{job.scratch}/guesses.arrow"
    buckets.write(guesses_uri, [pa.record_batch(first_guesses)])
    counts.count([_BIGRAM])
    calls = [
        ActorCall(class_tasks.count_neighbours, part_uri, guesses_uri, n_classes=boundary + 1)
        for part_uri in counts.parts(_BIGRAM)
    ]
    with job.executor.pool("cpu") as pool:
        parts = job.report.collect("Placing unseen words", pool.map(calls), len(calls))

    class_pairs, neighbours = parts[0]
    for more_pairs, more_neighbours in parts[1:]:
        class_pairs = class_pairs + more_pairs
        neighbours = neighbours + more_neighbours
    learnt_pairs = _class_pairs_of_run(source, lexicon.labels, job)
    return lexicon.placed(class_pairs.toarray() + learnt_pairs, neighbours)


def _class_pairs_of_run(source: PartitionSource, labels: list[str], job: Job) -> Floats:
    """How often each class followed each other in the corpus that a run's classes came from.

    With these counts, even a single sentence can be tagged well. The boundary is the last class.
    All are 0 if the partition is not from a run with a `transitions` table.
    """
    boundary = len(labels)
    pairs = np.zeros((boundary + 1, boundary + 1))
    if isinstance(source.origin, Manifest) and "transitions" in source.origin.tables:
        transitions = job.store.table(source.origin, "transitions")
        index_of_class = {int(label): index for index, label in enumerate(labels)}
        indices = pl.col("source", "target").replace_strict(index_of_class, default=boundary)
        rows, columns = transitions.select(indices).to_numpy().T
        pairs[rows, columns] = transitions["count"].to_numpy()
    return pairs
