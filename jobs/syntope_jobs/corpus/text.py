"""A corpus's vocabulary, and its text as word ids: read on first need, and kept for later jobs.

cache/counts/<key>/text/, words/                an entry: the shards' sentences and words
cache/counts/<key>/from-<N>/vocabulary.arrow    an entry: the words seen N times or more
"""

import math
from collections import Counter
from dataclasses import dataclass

import polars as pl

from syntope_core.corpus import classfiles, doubts, shards, vocabulary
from syntope_core.corpus.shards import Corpus
from syntope_core.errors import InputError
from syntope_core.io import buckets
from syntope_core.io.sources import unchanged_meanwhile
from syntope_core.store import cache
from syntope_jobs.corpus import corpora
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.corpus import CorpusSpec, TextSpec
from syntope_workers.corpus import text as text_tasks
from syntope_workers.runtime.calls import Task
from syntope_workers.runtime.memory import most_words


@dataclass(frozen=True)
class _Summary:
    sentences: list[int]  # in each shard
    changes: dict[str, int]
    read_as: dict[str, int]  # how many files were read in each way
    raw_layouts: list[str]  # the descriptions in `read_as` that are of raw prose
    spectrum: Counter[int]  # how many words have each count


class Text:
    def __init__(self, corpus: Corpus, spec: TextSpec, job: Job) -> None:
        self._job, self._corpus, self.folding = job, corpus, corpora.folding(spec)
        self._dedupe, self._most, self._allowed = False, None, None
        if isinstance(spec, CorpusSpec):
            self._dedupe, self._most = spec.dedupe, spec.max_vocabulary
            self._allowed = job.inputs.file(spec.vocabulary) if spec.vocabulary else None
        self.key = cache.counts_key(
            sources=corpus.sources,
            reading=corpus.options,
            folding=self.folding,
            dedupe=self._dedupe,
            max_vocabulary=self._most,
            vocabulary_file=self._allowed,
        )
        self._root = job.cache_folder("counts", self.key)
        self._kept = f"{job.checkpoints.folder}/{self.key}"
        self._bucket_count = max(math.ceil(corpus.size / (8 * shards.LARGEST_SHARD)), 2)

        summary = cache.find(self._root, _Summary, job.report.say)
        self.reused = summary is not None
        if summary:
            job.report.say("Reusing the counts of an earlier run")
        else:
            summary = self._read()
            cache.complete(self._root, summary, _Summary)
        self._summary, self.sentences = summary, summary.sentences

        self.least_count = vocabulary.least_count(summary.spectrum, most_words(spec.memory))
        self.folder = f"{self._root}/from-{self.least_count}"
        self.vocabulary_uri = f"{self.folder}/vocabulary.arrow"
        pooled = cache.find(self.folder, dict[str, int], job.report.say)
        if pooled is None:
            with job.report.step("Ranking words", summary.spectrum.total(), "words") as advance:
                pooled = self._rank()
                advance(summary.spectrum.total())
            cache.complete(self.folder, pooled, dict[str, int])
        changes = dict(summary.changes) | pooled
        self.vocabulary = vocabulary.Index(buckets.read(self.vocabulary_uri)).vocabulary
        self.tokens = int(self.vocabulary["count"].sum())

        for way, count in self._summary.read_as.items():
            if way in summary.raw_layouts and spec.tokenize == "auto":
                job.report.warn(
                    f"{count:,} file(s) were read as {way}; if tokenised, add --tokenize spaces"
                )
            else:
                job.report.say(f"{count:,} file(s) were read as {way}")
        job.report.warn(*(f"{times:,} {change}" for change, times in changes.items()))
        job.report.warn(
            *doubts.signs_of_misreading(self.vocabulary, sum(self.sentences), self.folding)
        )

    @property
    def is_restricted(self) -> bool:
        return bool(self._most or self._allowed or self.least_count > 1)

    @property
    def metrics(self) -> Metrics:
        return {
            "sentences": sum(self.sentences),
            "tokens": self.tokens,
            "types": len(self.vocabulary),
            "counts_reused": self.reused,
        }

    def shard(self, index: int) -> tuple[str, str]:
        """The files of a shard's tokens and of its words."""
        return f"{self._root}/text/{index}-tokens.arrow", f"{self._root}/text/{index}-words.arrow"

    @property
    def _merged(self) -> list[str]:
        return [f"{self._root}/words/{bucket}.arrow" for bucket in range(self._bucket_count)]

    def _read(self) -> _Summary:
        job, corpus, bucket_count = self._job, self._corpus, self._bucket_count
        read = []
        with unchanged_meanwhile(corpus.sources):
            repeats = self._find_repeats(bucket_count) if self._dedupe else []
            tasks = (
                Task(
                    text_tasks.tokenise,
                    shard,
                    self.folding,
                    [(uri, index) for uri in repeats],
                    *self.shard(index),
                    bucket_count,
                )
                for index, shard in enumerate(corpus.shards())
            )
            with job.report.step("Reading", corpus.size, "bytes") as advance:
                for result in job.checkpoints.run_tasks(job.executor, self._kept, tasks):
                    read.append(result)
                    advance(result.size)
        changes = sum((result.changes for result in read), Counter[str]())
        if not any(result.sentences for result in read):
            others = " or the other files" if len(corpus.sources) > 1 else ""
            why = "".join(f"; {times:,} {change}" for change, times in changes.items())
            raise InputError(
                f"the corpus is empty: there are no words in {corpus.sources[0].uri}{others}{why}"
            )

        words_uris = [self.shard(index)[1] for index in range(len(read))]
        merges = [
            Task(text_tasks.merge_words, words_uris, bucket, uri)
            for bucket, uri in enumerate(self._merged)
        ]
        merged = job.checkpoints.run_tasks(job.executor, f"{self._kept}/merged", merges)
        spectrum = sum(job.report.collect("Merging words", merged, len(merges)), Counter[int]())
        ways = sum((result.read_as for result in read), Counter[str]())
        raw = sorted({layout for result in read for layout in result.raw_layouts})
        return _Summary([result.sentences for result in read], changes, ways, raw, spectrum)

    def _rank(self) -> dict[str, int]:
        """Write the vocabulary. Returns what it does not keep as it was read."""
        changes, spectrum = Counter[str](), self._summary.spectrum
        parts = (pl.DataFrame(buckets.read(uri)) for uri in self._merged)
        ranked = vocabulary.ranked(parts, self.least_count)
        if rare := [count for count in spectrum if count < self.least_count]:
            types = sum(spectrum[count] for count in rare)
            tokens = sum(count * spectrum[count] for count in rare)
            changes[
                f"token(s), {tokens / int(ranked['count'].sum()):.2%} of all, became "
                f"{vocabulary.UNKNOWN}: --memory has no room for the "
                f"{types:,} words seen under {self.least_count} times"
            ] = tokens
        if self._allowed or self._most:
            allowed = None
            if self._allowed:
                with unchanged_meanwhile([self._allowed]):
                    listed = classfiles.words(self._allowed, self._corpus.options.encoding)
                allowed = self.folding.words(listed)
            ranked = vocabulary.restricted(ranked, allowed, self._most, changes)
        buckets.write(self.vocabulary_uri, [vocabulary.Index.from_vocabulary(ranked).table])
        return changes

    def _find_repeats(self, bucket_count: int) -> list[str]:
        """Files whose buckets number each shard's sentences that another stands for."""
        job, kept = self._job, f"{self._kept}/repeats"
        tasks = (
            Task(text_tasks.fingerprint, shard, self.folding, f"{kept}/{index}.arrow", bucket_count)
            for index, shard in enumerate(self._corpus.shards())
        )
        hashed: list[str] = []
        with job.report.step("Finding repeats", self._corpus.size, "bytes") as advance:
            for size in job.checkpoints.run_tasks(job.executor, kept, tasks):
                hashed.append(f"{kept}/{len(hashed)}.arrow")
                advance(size)
        found = [f"{kept}/found-{bucket}.arrow" for bucket in range(bucket_count * bool(hashed))]
        searches = [Task(text_tasks.find_repeats, hashed, n, uri) for n, uri in enumerate(found)]
        list(job.executor.run(searches))
        return found
