"""From a search's classes for the head of the vocabulary to every word's class, and its tables."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from syntope_core.arrays import Floats, Int32s
from syntope_core.io import buckets
from syntope_core.wordclasses import stored_classes
from syntope_core.wordclasses.class_tables import Succession
from syntope_core.wordclasses.partition import Assignment
from syntope_core.wordclasses.search.checkpoint import TraceRow
from syntope_core.wordclasses.search.spelling import FeatureValues
from syntope_core.wordclasses.stored_classes import PagedClasses
from syntope_jobs.corpus.text import Text
from syntope_jobs.runs.job import Job
from syntope_jobs.wordclasses.steps.search import Found, Searcher
from syntope_workers.runtime.calls import Task
from syntope_workers.wordclasses import induce as tasks


@dataclass(frozen=True)
class AllWords:
    """A search's result for the whole vocabulary."""

    uris: list[str]  # for each page, its words' (class, runner_up, margin, pinned)
    tokens: Floats  # of each class
    types: Floats  # of each class
    pairs: Floats  # [a, b] counts class a before class b
    trace: list[TraceRow]


def complete(
    found: Found,
    searcher: Searcher,
    n_classes: int,
    spelling: FeatureValues | None,
    pins: Assignment,
) -> AllWords:
    """Place the tail of the vocabulary, if it has one."""
    text, head = searcher.counts.text, found.result
    uri = f"{searcher.job.scratch}/head-classes.arrow"
    is_pinned = pa.array(pins.class_of_word < len(pins.labels))
    buckets.write(uri, [head.to_arrow().append_column("pinned", is_pinned)])
    uris, pairs = [uri], found.pairs
    tokens = np.bincount(head.class_of_word, text.head["count"].to_numpy(), n_classes).astype(float)
    types = np.bincount(head.class_of_word, minlength=n_classes).astype(float)
    if found.passes and searcher.tail:
        tail, (more_tokens, more_types) = found.passes.place_tail(searcher.tail, spelling, pins)
        uris += tail.uris
        tokens += more_tokens
        types += more_types
        pairs = found.passes.tables.pairs
    return AllWords(uris, tokens, types, pairs, head.trace)


def write_tables(
    words: AllWords,
    number_of_class: Int32s,
    start: tuple[Assignment, Succession] | None,
    text: Text,
    job: Job,
) -> tuple[Assignment, int]:
    """Write `classes`, and after a start `moves`. Returns the classes, and how many words moved."""
    moves: list[tasks.MovesOfPage | None] = [None] * len(text.pages)
    if start:
        given, succession = start
        head_uri = f"{job.scratch}/head-start.arrow"
        stored_classes.write_page(head_uri, given.class_of_word)
        moves = [
            tasks.MovesOfPage(succession, uri, job.tables.new_part("moves"))
            for uri in [head_uri, *given.tail.uris]
        ]
    uris = [f"{job.scratch}/numbered/{number}.arrow" for number in range(len(text.pages))]
    parts = [job.tables.new_part("classes") for _ in uris]
    writings = (
        Task(tasks.write_page, number_of_class, *of_page)
        for of_page in zip(text.pages, words.uris, parts, moves, uris, strict=True)
    )
    n_moved = sum(job.report.collect("Writing classes", job.executor.run(writings), len(uris)))
    labels = [str(number) for number in sorted(number_of_class)]  # a start can leave gaps
    tail = PagedClasses(text.layout.n_tail_words, tuple(uris[1:]))
    return Assignment(stored_classes.read_page(uris[0]), labels, tail), n_moved
