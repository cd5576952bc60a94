"""A corpus's vocabulary, and its text as word ids: read on first need, and kept for later jobs.

Reading makes two entries in the cache. The second depends on `--memory`, which limits the size of
the vocabulary, so it can be made again without reading the corpus again.

    cache/counts/<key>/text/       each shard's words and sentences
    cache/counts/<key>/from-<N>/   the ranked words that occur N times or more, and their tallies
"""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import polars as pl
import pyarrow as pa

from syntope_core.arrays import Int64s
from syntope_core.corpus import cached_shards, shards, vocabulary
from syntope_core.corpus.shards import Corpus
from syntope_core.corpus.words import TALLIES, Folding
from syntope_core.errors import EmptyCorpus, InputError
from syntope_core.io import buckets, files
from syntope_core.io.shuffle import Inbox
from syntope_core.io.sources import Source
from syntope_core.reading import labels
from syntope_core.reading.pieces import Shard
from syntope_core.reading.report import ReadingReport
from syntope_core.store import cache
from syntope_jobs.corpus import corpora
from syntope_jobs.corpus.opening import open_shards
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.runs.shuffling import deliver
from syntope_jobs.specs.corpus import CorpusSpec, TextSpec
from syntope_workers.corpus import text as text_tasks
from syntope_workers.runtime.calls import Task
from syntope_workers.runtime.memory import most_words

_SHARDS_PER_BUCKET = 8  # so one task merges about as many words as eight of the largest shards have


@dataclass(frozen=True, eq=False)
class Text:
    """A corpus that has been read: its vocabulary, and the cached files that hold its sentences."""

    key: str  # in the cache
    folding: Folding
    vocabulary: pl.DataFrame  # a row for each word, the most frequent first; the row is its id
    vocabulary_uri: str  # the same, as a file in which tasks look words up
    least_count: int  # rarer words became <unk>, because the memory has no room for them
    is_restricted: bool  # whether any limit on the vocabulary may have turned words into <unk>
    n_tokens: int
    sentences_per_shard: list[int]
    was_reused: bool  # whether an earlier run had already read the corpus
    corpus_folder: str  # in the cache, for the shards' files
    folder: str  # in the cache, for whatever depends on this vocabulary
    checkpoint_folder: str  # in the run's scratch, for unfinished work on this corpus

    @property
    def metrics(self) -> Metrics:
        """The figures that every job on a corpus reports."""
        return {
            "sentences": sum(self.sentences_per_shard),
            "tokens": self.n_tokens,
            "types": len(self.vocabulary),
            "counts_reused": self.was_reused,
        }

    def first_sentences(self) -> tuple[pl.Series, Int64s]:
        """The start of the corpus as it is written: the forms, and each sentence's length."""
        return cached_shards.read_start(_start_uri(self.corpus_folder))

    @property
    def shard_uris(self) -> list[str]:
        """The file of each shard, which `cached_shards` reads."""
        return [_shard_uri(self.corpus_folder, n) for n in range(len(self.sentences_per_shard))]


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
    def n_buckets(self) -> int:
        """The number of buckets that words are spread over by their hash."""
        return max(math.ceil(self.corpus.size / (_SHARDS_PER_BUCKET * shards.LARGEST_SHARD)), 2)

    @property
    def merged_words_uris(self) -> list[str]:
        """For each bucket, the file of its words with their counts in the whole corpus."""
        return [f"{self.checkpoint_folder}/words/{n}.arrow" for n in range(self.n_buckets)]


@dataclass(frozen=True)
class _Summary:
    """The record of the cache's entry for a corpus that has been tokenised."""

    sentences_per_shard: list[int]
    spectrum: Counter[int]  # for each n, the number of words that occur n times
    report: ReadingReport


def read_text(corpus: Corpus, spec: TextSpec, job: Job) -> Text:
    """Read a corpus on the job's workers, unless the cache has it, and report how it was read."""
    plan = _plan_reading(corpus, spec, job)

    summary = cache.find(plan.folder, _Summary, job.report.say)
    was_reused = summary is not None
    if summary is None:
        summary = _tokenise(plan, job)
        cache.complete(plan.folder, summary, _Summary)
    else:
        job.report.say("Reusing the counts of an earlier run")

    least_count = vocabulary.least_count(
        summary.spectrum, most_words(spec.memory, spec.memory_per_node)
    )
    folder = f"{plan.folder}/from-{least_count}"
    vocabulary_uri = f"{folder}/vocabulary.arrow"
    tallies_uri = f"{folder}/tallies.arrow"
    pooling = cache.find(folder, ReadingReport, job.report.say) if was_reused else None
    if pooling is None:
        if was_reused:
            _merge_words(plan, len(summary.sentences_per_shard), job)
        n_words = summary.spectrum.total()
        with job.report.step("Ranking words", n_words, "words") as advance:
            ranked, pooling = _rank_words(plan, summary.spectrum, least_count)
            vocabulary.Index.for_words(ranked["word"]).write(vocabulary_uri)
            buckets.write(tallies_uri, [ranked.select(TALLIES)], compress=True)
            advance(n_words)
        cache.complete(folder, pooling, ReadingReport)
    else:
        spelt = vocabulary.Index.read(vocabulary_uri).words
        ranked = buckets.read(tallies_uri).add_column(0, "word", spelt)
    words = pl.DataFrame(ranked)

    summary.report.tell(job.report)
    pooling.tell(job.report)

    return Text(
        key=plan.key,
        folding=plan.folding,
        vocabulary=words,
        vocabulary_uri=vocabulary_uri,
        least_count=least_count,
        is_restricted=bool(plan.max_vocabulary or plan.vocabulary_file or least_count > 1),
        n_tokens=int(words["count"].sum()),
        sentences_per_shard=summary.sentences_per_shard,
        was_reused=was_reused,
        corpus_folder=plan.folder,
        folder=folder,
        checkpoint_folder=plan.checkpoint_folder,
    )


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
        checkpoint_folder=f"{job.checkpoints.folder}/{key}",
    )


def _shard_uri(folder: str, shard: int) -> str:
    return f"{folder}/text/{shard}.arrow"


def _start_uri(folder: str) -> str:
    return f"{folder}/text/start.arrow"


def _tokenise(plan: _ReadingPlan, job: Job) -> _Summary:
    """Write every shard's sentences and words, and then add up the words of all shards."""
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

    spectra = _merge_words(plan, len(results), job)
    return _Summary(
        sentences_per_shard=[result.sentences for result in results],
        spectrum=sum(spectra, Counter[int]()),
        report=report,
    )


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


def _merge_words(plan: _ReadingPlan, n_shards: int, job: Job) -> list[Counter[int]]:
    """Add up the shards' words, bucket by bucket."""
    folder = f"{plan.checkpoint_folder}/words"
    shard_uris = [_shard_uri(plan.folder, shard) for shard in range(n_shards)]
    inboxes = deliver(shard_uris, plan.n_buckets, f"{folder}/bundles", job)
    merges = [
        Task(text_tasks.merge_words, inbox, uri)
        for inbox, uri in zip(inboxes, plan.merged_words_uris, strict=True)
    ]
    results = job.checkpoints.run_tasks(job.executor, folder, merges)
    return job.report.collect("Merging words", results, len(merges))


def _rank_words(
    plan: _ReadingPlan, spectrum: Counter[int], least_count: int
) -> tuple[pa.RecordBatch, ReadingReport]:
    """The vocabulary and, for each reason, how many tokens became <unk>."""

    def frequent_words(uri: str) -> vocabulary.Part:
        bucket = buckets.read(uri)
        return vocabulary.split_off(bucket, bucket["count"].to_numpy() >= least_count)

    report = ReadingReport()
    ranked = vocabulary.ranked(
        files.side_by_side(frequent_words, plan.merged_words_uris, plan.folder)
    )

    rare_counts = [count for count in spectrum if count < least_count]
    if rare_counts:
        n_rare_words = sum(spectrum[count] for count in rare_counts)
        n_rare_tokens = sum(count * spectrum[count] for count in rare_counts)
        share = n_rare_tokens / ranked["count"].to_numpy().sum()
        change = (
            f"token(s), {share:.2%} of all, became {vocabulary.UNKNOWN}: --memory has no room for "
            f"the {n_rare_words:,} words seen under {least_count} times"
        )
        report.losses[change] = n_rare_tokens

    allowed = None
    if plan.vocabulary_file:
        options = replace(plan.corpus.options_beside("vocabulary"), text_column=None)
        listed = labels.read_list(plan.vocabulary_file, options)
        report.add(listed.report)
        allowed = plan.folding.words(listed.rows["word"].unique())
        if not allowed.is_in(pl.Series(ranked["word"]).implode()).any():
            raise InputError(
                f"the vocabulary {listed.name} has none of the corpus's words: it was read as "
                f"{listed}. Start each line with its word"
            )
    if plan.vocabulary_file or plan.max_vocabulary:
        ranked = vocabulary.restricted(ranked, allowed, plan.max_vocabulary, report.notes)
    return ranked, report
