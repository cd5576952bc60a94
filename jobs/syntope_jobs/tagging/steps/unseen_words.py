"""Giving every word of a corpus a class, even those that the partition lacks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from syntope_core.arrays import Floats
from syntope_core.io import buckets
from syntope_core.store.manifest import Manifest
from syntope_core.units import Unit
from syntope_core.wordclasses import lexicon, stored_classes
from syntope_core.wordclasses.partition import Partition
from syntope_core.wordclasses.stored_classes import PagedClasses
from syntope_jobs.corpus.text import Text
from syntope_jobs.runs.job import Job
from syntope_jobs.runs.shuffling import deliver
from syntope_jobs.wordclasses.steps.assigning import Located
from syntope_jobs.wordclasses.steps.counts import Counts
from syntope_jobs.wordclasses.steps.partitions import PartitionSource
from syntope_workers.runtime.calls import Task
from syntope_workers.tagging import classes as class_tasks
from syntope_workers.tagging.classes import Guessing, Neighbours, WordClasses

_BIGRAM = Unit(2)


def classify_words(
    partition: Partition, source: PartitionSource, counts: Counts, job: Job
) -> WordClasses:
    """Every word's class, where an unseen word's comes from its spelling and its neighbours.

    A neighbour that is itself unseen counts as the class that its spelling alone suggests.
    """
    lexicon.check_size(partition)
    text, n_classes = counts.text, len(partition.labels)
    located = Located.find(partition, text, job)
    uris = located.write_pages(np.append(np.arange(n_classes), n_classes + 1).astype(np.int32))
    if located.n_unlisted:
        examples_uri = f"{job.scratch}/unseen/examples.arrow"
        buckets.write(examples_uri, [buckets.from_frame(lexicon.examples(partition, text.head))])
        steps = _Placing(Guessing(examples_uri, n_classes), counts, job)
        uris = steps.by_neighbours(steps.by_spelling(uris), source, partition.labels)
    classes_uri = _as_one_file(uris, n_classes, text, job)
    return WordClasses(text.vocabulary_uri, classes_uri, partition.labels, located.n_unlisted)


@dataclass(frozen=True)
class _Placing:
    """Steps from a file of classes for each page of the vocabulary to a better one."""

    guessing: Guessing
    counts: Counts
    job: Job

    def by_spelling(self, uris: tuple[str, ...]) -> tuple[str, ...]:
        return self._place("Reading spellings", uris, [None] * len(uris))

    def by_neighbours(
        self, uris: tuple[str, ...], source: PartitionSource, labels: list[str]
    ) -> tuple[str, ...]:
        job, text, n_classes = self.job, self.counts.text, len(labels)
        self.counts.count([_BIGRAM])
        classes_uri = _as_one_file(uris, n_classes, text, job)
        folder = f"{job.checkpoints.folder}/neighbours"
        parts = self.counts.parts(_BIGRAM)
        outputs = [f"{folder}/{number}.arrow" for number in range(len(parts))]
        starts = text.layout.page_starts
        tasks = (
            Task(class_tasks.count_neighbours, part_uri, classes_uri, n_classes, starts, uri)
            for part_uri, uri in zip(parts, outputs, strict=True)
        )
        pairs = _class_pairs_of_run(source, labels, job)
        with job.report.step("Counting neighbours", len(parts), "shards") as advance:
            for pairs_in_part in job.executor.run(tasks):
                pairs += pairs_in_part.toarray()
                advance(1)
        inboxes = deliver(outputs, len(uris), f"{folder}/bundles", job)
        return self._place("Placing unseen words", uris, [(pairs, inbox) for inbox in inboxes])

    def _place(
        self, label: str, uris: tuple[str, ...], neighbours: Sequence[Neighbours | None]
    ) -> tuple[str, ...]:
        outputs = tuple(f"{uri}.placed" for uri in uris)
        tasks = (
            Task(class_tasks.place_unseen_words, self.guessing, *of_page)
            for of_page in zip(self.counts.text.pages, uris, neighbours, outputs, strict=True)
        )
        self.job.report.collect(label, self.job.executor.run(tasks), len(uris))
        return outputs


def _as_one_file(uris: tuple[str, ...], n_classes: int, text: Text, job: Job) -> str:
    boundary = np.array([n_classes], np.int32)
    return stored_classes.write(job.scratch, boundary, PagedClasses(text.n_words, uris))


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
