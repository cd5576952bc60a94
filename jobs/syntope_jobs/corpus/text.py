"""A corpus's vocabulary, and its text as word ids: read on first need, and kept for later jobs.

cache/counts/<key>/text/         each shard's words and sentences
cache/counts/<key>/vocabulary/   the ranked words in pages, and their index
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import polars as pl
import pyarrow as pa

from syntope_core.arrays import Int64s
from syntope_core.corpus import cached_shards, ranking, shards
from syntope_core.corpus.shards import Corpus
from syntope_core.corpus.vocabulary import Layout, Page
from syntope_core.corpus.words import Folding
from syntope_core.errors import EmptyCorpus, InputError
from syntope_core.io import buckets, files
from syntope_core.io.shuffle import Inbox
from syntope_core.io.sources import Source
from syntope_core.reading import labels
from syntope_core.reading.pieces import Shard
from syntope_core.reading.report import ReadingReport
from syntope_core.store import cache
from syntope_jobs.corpus import corpora, vocabulary
from syntope_jobs.corpus.opening import open_shards
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.runs.shuffling import deliver
from syntope_jobs.specs.corpus import CorpusSpec, TextSpec
from syntope_workers.corpus import text as text_tasks
from syntope_workers.corpus import vocabulary as vocabulary_tasks
from syntope_workers.runtime import memory
from syntope_workers.runtime.calls import Task

_SHARDS_PER_BUCKET = 8  # so one task merges about as many words as eight of the largest shards have


@dataclass(frozen=True, eq=False)
class Text:
    """A corpus that has been read: its vocabulary, and the cached files that hold its sentences."""

    key: str  # in the cache
    folding: Folding
    layout: Layout  # of the vocabulary
    is_restricted: bool  # whether a limit on the vocabulary may have turned words into <unk>
    sentences_per_shard: list[int]
    was_reused: bool  # whether an earlier run had already read the corpus
    folder: str  # in the cache or nearby, for the shards' files and whatever depends on them
    checkpoint_folder: str  # in the run's scratch or nearby, for unfinished work on this corpus
    job: Job

    @property
    def vocabulary_uri(self) -> str:
        """The folder in which tasks look words up."""
        return _vocabulary_uri(self.folder)

    @property
    def pages(self) -> list[Page]:
        return self.layout.pages(self.vocabulary_uri)

    @cached_property
    def head(self) -> pl.DataFrame:
        """A row for each of the most frequent words, in the order of their ids."""
        return self.pages[0].read()

    @cached_property
    def vocabulary(self) -> pl.DataFrame:
        """The same for every word, for a job that has read the text with room for `all_words`."""
        return pl.concat([self.head, *(page.read() for page in self.pages[1:])], rechunk=True)

    @property
    def n_words(self) -> int:
        return self.layout.n_words

    @cached_property
    def n_tokens(self) -> int:
        return self.layout.n_tokens

    def counts_of(self, words: pl.Series) -> Int64s:
        """How often each of some words occurs, which may be never."""
        task = Task(vocabulary_tasks.find_words, words.rechunk().to_arrow(), self.vocabulary_uri)
        [ids] = self.job.executor.run([task])
        return self.layout.counts_of(ids) * (ids >= 0)

    @property
    def metrics(self) -> Metrics:
        """The figures that every job on a corpus reports."""
        return {
            "sentences": sum(self.sentences_per_shard),
            "tokens": self.n_tokens,
            "types": self.n_words,
            "counts_reused": self.was_reused,
        }

    def first_sentences(self) -> tuple[pl.Series, Int64s]:
        """The start of the corpus as it is written: the forms, and each sentence's length."""
        return cached_shards.read_start(_start_uri(self.folder))

    @property
    def shard_uris(self) -> list[str]:
        """The file of each shard, which `cached_shards` reads."""
        return [_shard_uri(self.folder, n) for n in range(len(self.sentences_per_shard))]


@dataclass(frozen=True)
class _ReadingPlan:
    """What is to be read, how it becomes words, and where the results go."""

    corpus: Corpus
    folding: Folding
    dedupe: bool
    max_vocabulary: int | None
    vocabulary_file: Source | None
    key: str
    folder: str
    checkpoint_folder: str

    @property
    def is_restricted(self) -> bool:
        return bool(self.max_vocabulary or self.vocabulary_file)

    @property
    def n_buckets(self) -> int:
        """The number of buckets that words are spread over by their hash."""
        return max(math.ceil(self.corpus.size / (_SHARDS_PER_BUCKET * shards.LARGEST_SHARD)), 2)


@dataclass(frozen=True)
class _Summary:
    """The record of the cache's entry for a corpus that has been tokenised."""

    sentences_per_shard: list[int]
    layout: Layout
    report: ReadingReport


class Room(NamedTuple):
    """The bytes that one kind of job needs for a vocabulary, beyond those that every job does."""

    in_driver: int = 0
    in_worker: int = 0
    remedy: str | None = None  # other than fewer words


RoomFor = Callable[[Layout], Room]


def all_words(layout: Layout) -> Room:
    return Room(in_driver=memory.DRIVER_PER_WORD * layout.n_tail_words)


def read_text(corpus: Corpus, spec: TextSpec, job: Job, room_for: RoomFor | None = None) -> Text:
    """Read a corpus on the job's workers, unless the cache has it, and report how it was read.

    All the memory for its words is set aside at once, so that a refusal names the whole need.
    """
    plan = _plan_reading(corpus, spec, job)

    summary = cache.find(plan.folder, _Summary, job.report.say)
    was_reused = summary is not None
    if summary is None:
        plan = replace(plan, folder=job.nearby(plan.folder))
        summary = _tokenise(plan, job)
        cache.complete(plan.folder, summary, _Summary)
        job.nearby.upload_entry(plan.folder)
    else:
        job.report.say("Reusing the counts of an earlier run")

    summary.report.tell(job.report)
    room = room_for(summary.layout) if room_for else Room()
    _set_memory_aside(summary.layout, room, plan.folder, spec, job)
    return Text(
        key=plan.key,
        folding=plan.folding,
        layout=summary.layout,
        is_restricted=plan.is_restricted,
        sentences_per_shard=summary.sentences_per_shard,
        was_reused=was_reused,
        folder=plan.folder,
        checkpoint_folder=plan.checkpoint_folder,
        job=job,
    )


def _set_memory_aside(layout: Layout, room: Room, folder: str, spec: TextSpec, job: Job) -> None:
    """Workers need the tail's index, and a class for each word. They share a local index."""
    shared = layout.index_bytes if files.is_local(folder) else 0
    own = layout.index_bytes - shared + memory.WORKER_PER_WORD * layout.n_tail_words
    remedy = "give --max-vocabulary" if isinstance(spec, CorpusSpec) else "use less text"
    what = f"the corpus's {layout.n_words:,} words"
    job.set_aside(shared + room.in_driver, own + room.in_worker, what, room.remedy or remedy)


def text_key(corpus: Corpus, spec: TextSpec, job: Job) -> str:
    """The key under which the cache holds a corpus. A rehearsal may ask for it too."""
    dedupe, max_vocabulary, vocabulary_file = _limits(spec, job)
    return cache.counts_key(
        sources=corpus.sources,
        reading=corpus.options,
        folding=corpora.folding(spec),
        dedupe=dedupe,
        max_vocabulary=max_vocabulary,
        vocabulary_file=vocabulary_file,
    )


def _limits(spec: TextSpec, job: Job) -> tuple[bool, int | None, Source | None]:
    """--dedupe, --max-vocabulary and --vocabulary, which not every kind of job has."""
    if not isinstance(spec, CorpusSpec):
        return False, None, None
    vocabulary_file = job.inputs.file(spec.vocabulary) if spec.vocabulary else None
    return spec.dedupe, spec.max_vocabulary, vocabulary_file


def _plan_reading(corpus: Corpus, spec: TextSpec, job: Job) -> _ReadingPlan:
    """Gather the options that shape the words, and find the cache's folder for them."""
    dedupe, max_vocabulary, vocabulary_file = _limits(spec, job)
    key = text_key(corpus, spec, job)
    return _ReadingPlan(
        corpus=corpus,
        folding=corpora.folding(spec),
        dedupe=dedupe,
        max_vocabulary=max_vocabulary,
        vocabulary_file=vocabulary_file,
        key=key,
        folder=job.cache_folder("counts", key),
        checkpoint_folder=job.nearby(f"{job.checkpoints.folder}/{key}"),
    )


def _shard_uri(folder: str, shard: int) -> str:
    return f"{folder}/text/{shard}.arrow"


def _vocabulary_uri(folder: str) -> str:
    return f"{folder}/vocabulary"


def _start_uri(folder: str) -> str:
    return f"{folder}/text/start.arrow"


def _tokenise(plan: _ReadingPlan, job: Job) -> _Summary:
    """Write every shard's sentences and words, and then the vocabulary."""
    corpus = plan.corpus
    results = []
    all_shards = open_shards(corpus, job)
    repeats = _find_repeats(all_shards, plan, job) if plan.dedupe else []
    tasks = (
        Task(
            text_tasks.tokenise,
            shard,
            plan.folding,
            repeats[number] if repeats else None,
            _shard_uri(plan.folder, number),
            plan.n_buckets,
            None if number else _start_uri(plan.folder),
        )
        for number, shard in enumerate(all_shards)
    )
    with job.report.step("Reading", corpus.size, "bytes") as advance:
        for result in job.checkpoints.run_tasks(job.executor, plan.checkpoint_folder, tasks):
            results.append(result)
            advance(result.size)

    report = ReadingReport.total(result.report for result in results)
    if not any(result.sentences for result in results):
        others = " or the other files" if len(corpus.sources) > 1 else ""
        reasons = "".join(f"; {line}" for line in [*report.log_lines(), *report.lost()])
        raise EmptyCorpus(
            f"the corpus is empty: there are no words in {corpus.sources[0].uri}{others}{reasons}"
        )

    scratch = f"{plan.checkpoint_folder}/words"
    shard_uris = [_shard_uri(plan.folder, number) for number in range(len(results))]
    n_rows = sum(result.distinct_words for result in results)
    merged = vocabulary.merge_words(shard_uris, plan.n_buckets, n_rows, scratch, job)
    if plan.is_restricted:
        whole = f"{scratch}/unrestricted"
        pages = vocabulary.rank_words(merged, whole, f"{whole}/by-page", job).pages(whole)
        uri = f"{scratch}/restricted.arrow"
        merged = {uri: vocabulary_tasks.write_bucket(_restricted(pages, plan, report), uri)}
    layout = vocabulary.rank_words(merged, _vocabulary_uri(plan.folder), f"{scratch}/by-page", job)
    return _Summary([result.sentences for result in results], layout, report)


def _find_repeats(all_shards: Iterable[Shard], plan: _ReadingPlan, job: Job) -> list[Inbox]:
    """For each shard, the numbers of the sentences that `--dedupe` leaves out."""
    folder = f"{plan.checkpoint_folder}/repeats"
    hashings = (
        Task(text_tasks.fingerprint, shard, plan.folding, f"{folder}/{n}.arrow", plan.n_buckets)
        for n, shard in enumerate(all_shards)
    )
    hashes_uris = []
    with job.report.step("Finding repeats", plan.corpus.size, "bytes") as advance:
        for n, size in enumerate(job.checkpoints.run_tasks(job.executor, folder, hashings)):
            hashes_uris.append(f"{folder}/{n}.arrow")
            advance(size)
    if not hashes_uris:
        return []
    repeats_uris = [f"{folder}/found-{bucket}.arrow" for bucket in range(plan.n_buckets)]
    inboxes = deliver(hashes_uris, plan.n_buckets, f"{folder}/hashes", job)
    searches = [
        Task(text_tasks.find_repeats, inbox, uri)
        for inbox, uri in zip(inboxes, repeats_uris, strict=True)
    ]
    list(job.executor.run(searches))
    return deliver(repeats_uris, len(hashes_uris), f"{folder}/found", job)


def _restricted(pages: list[Page], plan: _ReadingPlan, report: ReadingReport) -> pa.RecordBatch:
    """The words that --vocabulary and --max-vocabulary leave, with <unk> for the others."""
    allowed = None
    if plan.vocabulary_file:
        options = replace(plan.corpus.options_beside("vocabulary"), text_column=None)
        listed = labels.read_list(plan.vocabulary_file, options)
        report.add(listed.report)
        allowed = plan.folding.words(listed.rows["word"].unique())
    words = ranking.restricted(map(Page.read, pages), allowed, plan.max_vocabulary, report.notes)
    if allowed is not None and not words["word"].is_in(allowed.implode()).any():
        raise InputError(
            f"the vocabulary {listed.name} has none of the corpus's words: it was read as "
            f"{listed}. Start each line with its word"
        )
    return buckets.from_frame(words)
