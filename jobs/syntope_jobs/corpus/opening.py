"""From a corpus's files to shards that tasks can read, with no work in the driver for each file."""

from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass

from syntope_core.corpus.shards import Corpus
from syntope_core.io import files
from syntope_core.io.streams import estimated_size
from syntope_core.reading.pieces import Shard
from syntope_core.store import cache
from syntope_jobs.runs.job import Job
from syntope_workers.corpus.opening import open_batch
from syntope_workers.runtime.calls import Task
from syntope_workers.runtime.checkpoints import Marker, run_task_once

# A corpus is mostly one file if it has at most so many, and the largest has this share of its size.
_FEW_FILES = 4
_MOST_OF_A_CORPUS = 0.75


def open_shards(corpus: Corpus, job: Job, size: int | None = None) -> Iterable[Shard]:
    """The same shards as `corpus.shards`, which can be gone through more than once.

    Workers open the files, once in a run. But one file can only be unpacked by one process, so if
    the corpus is mostly one file, the driver cuts it while the workers already read its first
    shards.
    """
    largest = max(estimated_size([source]) for source in corpus.sources)
    if len(corpus.sources) <= _FEW_FILES and largest >= _MOST_OF_A_CORPUS * corpus.size:
        return _CutByDriver(corpus, size)
    key = cache.shards_key(sources=corpus.sources, reading=corpus.options, size=size)
    folder = f"{job.checkpoints.folder}/opened-{key}"
    was_begun = bool(files.names_in(f"{folder}/done"))  # by an earlier step or attempt
    tasks = [
        Task(
            run_task_once,
            Task(open_batch, batch, f"{folder}/{number}"),
            Marker(f"{folder}/done/{number}.record", may_exist=was_begun),
        )
        for number, batch in enumerate(corpus.batches(size))
    ]
    opened = job.report.collect("Opening files", job.executor.run(tasks), len(tasks))
    return _CutByWorkers([shard for shards, _ in opened for shard in shards])


@dataclass(frozen=True)
class _CutByDriver:
    """Shards that are cut as they are drawn."""

    corpus: Corpus
    size: int | None

    def __iter__(self) -> Iterator[Shard]:
        return self.corpus.shards(self.size)


@dataclass(frozen=True)
class _CutByWorkers:
    """Shards that have been cut. Copies are handed out, as a stored shard keeps what it reads."""

    shards: list[Shard]

    def __iter__(self) -> Iterator[Shard]:
        return map(copy, self.shards)
