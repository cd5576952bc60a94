"""The driver's side of a wide pass: having the corpus's patterns counted, and words scored."""

import uuid
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

import numpy as np

from syntope_core.arrays import Bools, Floats, Int32s
from syntope_core.io.shuffle import Inbox
from syntope_core.units import Unit
from syntope_core.wordclasses import stored_classes
from syntope_core.wordclasses.information import Statistics
from syntope_core.wordclasses.partition import Assignment
from syntope_core.wordclasses.search.alphabet import Alphabet
from syntope_core.wordclasses.search.bigrams import pair_matrix
from syntope_core.wordclasses.search.messages import Choices
from syntope_core.wordclasses.search.problem import Problem
from syntope_core.wordclasses.search.schedule import Stage
from syntope_core.wordclasses.search.tail import Tail
from syntope_core.wordclasses.stored_classes import PagedClasses
from syntope_jobs.runs.job import Job
from syntope_jobs.wordclasses.steps.counts import Counts
from syntope_jobs.wordclasses.steps.pattern_tallies import tallied
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.runtime.executor import Pool
from syntope_workers.wordclasses import passes as pass_calls
from syntope_workers.wordclasses.contexts import IndexedContexts
from syntope_workers.wordclasses.search import write_problem


@dataclass(frozen=True)
class FrozenTables:
    """The whole corpus's patterns under some classes. The driver never holds their counts."""

    classes_uri: str
    pattern_uris: list[str]
    pairs: Floats  # [a, b] counts class a before class b
    statistics: Statistics


@dataclass(frozen=True)
class WideWorkers:
    """What all the wide passes of one search share."""

    pool: Pool
    problem: Problem
    alphabet: Alphabet
    counts: Counts
    contexts: IndexedContexts  # in one block
    job: Job
    label: str  # of the step in which words are scored

    @cached_property
    def _problem_uri(self) -> str:
        return write_problem(self.problem, self.job.scratch)

    def freeze(self, class_of_word: Int32s, tail: PagedClasses | None = None) -> FrozenTables:
        """Count the patterns of the whole corpus under these classes. Any other words wait."""
        job, alphabet, window = self.job, self.alphabet, self.problem.window
        tail = tail or PagedClasses(
            self.counts.text.n_words - len(class_of_word), (), alphabet.waiting
        )
        classes = np.append(class_of_word, np.int32(alphabet.boundary))
        classes_uri = stored_classes.write(job.scratch, classes, tail)
        folder = f"{job.scratch}/tables-{uuid.uuid4().hex}"
        statistics = Statistics()
        pairs = np.zeros((alphabet.size, alphabet.size))
        partitions = [(classes_uri, alphabet.boundary)]
        tally = tallied("Counting patterns", partitions, self.counts, Unit(window), job, self.pool)
        with tally as [inboxes]:
            uris = [f"{folder}/{bucket}.arrow" for bucket in range(len(inboxes))]
            calls = (
                ActorCall(pass_calls.merge_patterns, inbox, window, alphabet, uri)
                for inbox, uri in zip(inboxes, uris, strict=True)
            )
            with job.report.step("Merging patterns", len(uris), "shards") as advance:
                for bucket_statistics, bucket_pairs in self.pool.map(calls):
                    statistics += bucket_statistics
                    pairs += pair_matrix(bucket_pairs, alphabet)
                    advance(1)
        return FrozenTables(classes_uri, uris, pairs, statistics)

    def choose(self, tables: FrozenTables, stage: Stage, is_visited: Bools) -> Choices:
        """The best class of each visited word (V,), while all the others stay put."""
        files = self._files(tables, stage)
        is_visited = np.append(is_visited, False)  # for *the rest*, if the problem has it
        shards, sharding = self.contexts.files, self.contexts.sharding
        visited = (is_visited[sharding.words_in(n, block=0)] for n in range(len(shards)))
        calls = (
            ActorCall(pass_calls.choose, files, shard.uri, np.packbits(words))
            for shard, words in zip(shards, visited, strict=True)
        )
        results = self.pool.map(calls)
        return Choices.concatenate(self.job.report.collect(self.label, results, len(shards)))

    def place_tail(
        self, tables: FrozenTables, stage: Stage, tail: Tail, inboxes: list[Inbox], pins: Assignment
    ) -> tuple[PagedClasses, Floats]:
        """The tail's classes, and (2, K) the tokens and types that each class gains."""
        folder = f"{self.job.checkpoints.folder}/tail"
        pages = self.counts.text.pages[1:]
        uris = tuple(f"{folder}/{number}.arrow" for number in range(len(pages)))
        pinned = [(uri, len(pins.labels)) for uri in pins.tail.uris]
        calls = (
            ActorCall(pass_calls.place_page, self._files(tables, stage), tail, *of_page)
            for of_page in zip_longest(pages, inboxes, pinned, uris)
        )
        results = self.job.checkpoints.map_on_pool(self.pool, folder, calls)
        sizes = self.job.report.collect("Placing the rarest words", results, len(pages))
        return PagedClasses(len(stage.words), uris), np.sum(sizes, axis=0)

    def _files(self, tables: FrozenTables, stage: Stage) -> pass_calls.TableFiles:
        return pass_calls.TableFiles(
            self._problem_uri, tables.classes_uri, tables.pattern_uris, stage
        )
