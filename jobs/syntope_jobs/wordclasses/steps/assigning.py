"""Having the workers lay a partition over a corpus's whole vocabulary."""

import uuid
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from syntope_core.arrays import Int32s, Int64s
from syntope_core.errors import InputError
from syntope_core.io.shuffle import Inbox
from syntope_core.wordclasses import stored_classes
from syntope_core.wordclasses.partition import Assignment, Partition
from syntope_core.wordclasses.stored_classes import PagedClasses
from syntope_jobs.corpus.text import Text
from syntope_jobs.runs.job import Job
from syntope_jobs.runs.shuffling import deliver
from syntope_workers.runtime.calls import Task
from syntope_workers.wordclasses import partitions as tasks

_ROWS_PER_TASK = 1 << 19


@dataclass(frozen=True)
class Located:
    """A partition's words that a corpus has, on their way to the pages of its vocabulary."""

    words_per_label: Int64s  # for each of the partition's labels
    inboxes: list[Inbox]
    text: Text
    job: Job

    @classmethod
    def find(cls, partition: Partition, text: Text, job: Job) -> Self:
        folder = f"{job.scratch}/located-{uuid.uuid4().hex}"
        held = [rows.to_arrow() for rows in partition.table.iter_slices(_ROWS_PER_TASK)]
        pieces = [*held, *partition.further_parts]
        uris = [f"{folder}/{number}.arrow" for number in range(len(pieces))]
        labels = pa.array(partition.labels, pa.large_string())
        starts = np.array(text.layout.page_starts)
        searches = (
            Task(tasks.locate, rows, labels, text.vocabulary_uri, starts, uri)
            for rows, uri in zip(pieces, uris, strict=True)
        )
        found = sum(job.executor.run(searches), np.zeros(len(labels), np.int64))
        return cls(found, deliver(uris, len(text.pages), f"{folder}/bundles", job), text, job)

    @property
    def n_unlisted(self) -> int:
        """How many of the corpus's words the partition lacks."""
        return self.text.n_words - int(self.words_per_label.sum())

    def write_pages(self, class_of_label: Int32s) -> tuple[str, ...]:
        """A file of classes for each page. The last class given is for the unlisted words."""
        folder = f"{self.job.scratch}/pages-{uuid.uuid4().hex}"
        uris = tuple(f"{folder}/{number}.arrow" for number in range(len(self.inboxes)))
        gathers = (
            Task(tasks.gather, inbox, page.ids, class_of_label, uri)
            for inbox, page, uri in zip(self.inboxes, self.text.pages, uris, strict=True)
        )
        list(self.job.executor.run(gathers))
        return uris


def assign(partition: Partition, text: Text, job: Job, only_listed: bool = False) -> Assignment:
    """As `Partition.over`, but the driver gets only the head.

    With `only_listed`, the class of UNKNOWN is not that of the unlisted words.
    """
    located = Located.find(partition, text, job)
    all_labels = partition.labels
    is_used = located.words_per_label > 0
    n_unclassed = located.n_unlisted
    of_unlisted = None
    if n_unclassed and not only_listed and partition.class_of_unlisted is not None:
        of_unlisted, n_unclassed = all_labels.index(partition.class_of_unlisted), 0
        is_used[of_unlisted] = True
    labels = [label for label, used in zip(all_labels, is_used, strict=True) if used]
    if not labels:
        raise InputError(f"the partition {partition.name} has none of the corpus's words")

    class_of_label = np.cumsum(is_used) - 1
    last = len(labels) if of_unlisted is None else class_of_label[of_unlisted]
    head_uri, *tail_uris = located.write_pages(np.append(class_of_label, last).astype(np.int32))
    head = stored_classes.read_page(head_uri)
    tail = PagedClasses(text.layout.n_tail_words, tuple(tail_uris))
    return Assignment(head, labels, tail, n_unclassed - int(np.count_nonzero(head == len(labels))))
