"""The driver's side of a wide pass: having the corpus's patterns counted, and words scored."""

import uuid
from dataclasses import dataclass

import numpy as np

from syntope_core.arrays import Bools, Floats, Int32s
from syntope_core.units import Unit
from syntope_core.wordclasses.information import Statistics
from syntope_core.wordclasses.search.alphabet import Alphabet
from syntope_core.wordclasses.search.bigrams import pair_matrix
from syntope_core.wordclasses.search.messages import Choices
from syntope_core.wordclasses.search.schedule import Stage
from syntope_jobs.runs.job import Job
from syntope_jobs.wordclasses.steps.counts import Counts
from syntope_jobs.wordclasses.steps.pattern_tallies import tallied
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.runtime.executor import Pool, map_on_pool
from syntope_workers.wordclasses import passes as pass_calls
from syntope_workers.wordclasses.contexts import IndexedContexts
from syntope_workers.wordclasses.score import classes_uri_in


@dataclass(frozen=True)
class WideWorkers:
    """What all the wide passes of one search share."""

    pool: Pool
    problem_uri: str
    window: int
    alphabet: Alphabet
    counts: Counts
    contexts: IndexedContexts  # in one block
    job: Job
    label: str  # of the step in which words are scored

    def freeze(self, class_of_word: Int32s) -> "PooledTables":
        """Count the patterns of the whole corpus under these classes."""
        job, alphabet = self.job, self.alphabet
        classes = np.append(class_of_word, np.int32(alphabet.boundary))
        folder = f"{job.scratch}/tables-{uuid.uuid4().hex}"
        statistics = Statistics()
        pairs = np.zeros((alphabet.size, alphabet.size))
        unit = Unit(self.window)
        with tallied("Counting patterns", [classes], self.counts, unit, job, self.pool) as [
            inboxes
        ]:
            uris = [f"{folder}/{bucket}.arrow" for bucket in range(len(inboxes))]
            calls = (
                ActorCall(pass_calls.merge_patterns, inbox, self.window, alphabet, uri)
                for inbox, uri in zip(inboxes, uris, strict=True)
            )
            with job.report.step("Merging patterns", len(uris), "shards") as advance:
                for bucket_statistics, bucket_pairs in map_on_pool(self.pool, calls):
                    statistics += bucket_statistics
                    pairs += pair_matrix(bucket_pairs, alphabet)
                    advance(1)
        return PooledTables(self, classes_uri_in(job.scratch, classes), uris, pairs, statistics)


@dataclass(frozen=True)
class PooledTables:
    """`FrozenTables` on a pool of actors. The driver never holds the counts of patterns."""

    workers: WideWorkers
    classes_uri: str
    pattern_uris: list[str]
    pairs: Floats
    statistics: Statistics

    def choose(self, stage: Stage, is_visited: Bools) -> Choices:
        workers = self.workers
        shards, sharding = workers.contexts.files, workers.contexts.sharding
        tables = pass_calls.TableFiles(
            workers.problem_uri, self.classes_uri, self.pattern_uris, stage
        )
        calls = (
            ActorCall(
                pass_calls.choose,
                tables,
                shard.uri,
                np.packbits(is_visited[sharding.words_in(number, block=0)]),
            )
            for number, shard in enumerate(shards)
        )
        results = map_on_pool(workers.pool, calls)
        return Choices.concatenate(workers.job.report.collect(workers.label, results, len(shards)))
