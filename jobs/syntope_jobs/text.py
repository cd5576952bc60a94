"""A corpus's vocabulary, and its text as word ids: read on first need, and kept for later jobs.

    cache/counts/<key>/corpus.json, text/, words/
    cache/counts/<key>/from-<N>/vocabulary.json, vocabulary.arrow    of words seen N times or more

The key covers the files and every option that shapes them. Each JSON file is written last, and
says that what it describes is whole. Two jobs that race write the same bytes.
"""

import math
import os
from collections import Counter
from dataclasses import dataclass
from importlib import metadata

import polars as pl
from pydantic import TypeAdapter

from syntope_core import buckets, classfiles, files
from syntope_core.corpus import shards, vocabulary, words
from syntope_core.corpus.shards import Corpus
from syntope_core.errors import InputError
from syntope_jobs import corpora
from syntope_jobs.job import Job, Metrics
from syntope_jobs.specs.text import CorpusSpec, TextSpec
from syntope_workers import counting
from syntope_workers.memory import most_words

LAYOUT = 3  # raise it when reading or the cache's files change, so that old counts are not reused


@dataclass(frozen=True)
class _Summary:
    sentences: list[int]  # in each shard
    changes: dict[str, int]
    read_as: dict[str, int]  # how many files were read in each way
    spectrum: Counter[int]  # how many words have each count


_SUMMARY, _CHANGES = TypeAdapter(_Summary), TypeAdapter(dict[str, int])


class Text:
    def __init__(self, corpus: Corpus, spec: TextSpec, job: Job) -> None:
        self._job, self._corpus, self.folding = job, corpus, corpora.folding(spec)
        self._dedupe, self._most, self._allowed = False, None, None
        if isinstance(spec, CorpusSpec):
            self._dedupe, self._most = spec.dedupe, spec.max_vocabulary
            self._allowed = job.inputs.file(spec.vocabulary) if spec.vocabulary else None
        # Polars folds case and orders a shard's words, and ICU finds them.
        libraries = [metadata.version(name) for name in ("polars", "icu4py")]
        selection = self._dedupe, self._most, self._allowed
        self._root = job.cache("counts", (LAYOUT, libraries, corpus, self.folding, selection))
        self._kept = f"{job.kept}/{os.path.basename(self._root)}"
        self._bucket_count = max(math.ceil(corpus.size / (8 * shards.LARGEST_SHARD)), 2)

        marker = f"{self._root}/corpus.json"
        self.reused = files.exists(marker)
        if self.reused:
            job.progress.say("Reusing the counts of an earlier run")
        else:
            files.write(marker, _SUMMARY.dump_json(self._read()))
        self._summary = _SUMMARY.validate_json(files.read(marker))
        self.sentences = self._summary.sentences

        self._least = vocabulary.least_count(self._summary.spectrum, most_words(spec.memory))
        self.folder = f"{self._root}/from-{self._least}"
        self.vocabulary_uri = f"{self.folder}/vocabulary.arrow"
        if not files.exists(marker := f"{self.folder}/vocabulary.json"):
            with job.step("Ranking words", self._summary.spectrum.total(), "words") as advance:
                files.write(marker, _CHANGES.dump_json(self._rank()))
                advance(self._summary.spectrum.total())
        changes = self._summary.changes | _CHANGES.validate_json(files.read(marker))
        self.vocabulary = vocabulary.Index(buckets.read(self.vocabulary_uri)).vocabulary
        self.tokens = int(self.vocabulary["count"].sum())

        for way, count in self._summary.read_as.items():
            if "raw prose" in way and spec.tokenize == "auto":
                job.warn(
                    f"{count:,} file(s) were read as {way}; if tokenised, add --tokenize spaces"
                )
            else:
                job.progress.say(f"{count:,} file(s) were read as {way}")
        job.warn(*(f"{times:,} {change}" for change, times in changes.items()))
        job.warn(*words.doubts(self.vocabulary, sum(self.sentences), self.folding))

    @property
    def is_restricted(self) -> bool:
        return bool(self._most or self._allowed or self._least > 1)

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
        try:
            repeats = self._find_repeats(bucket_count) if self._dedupe else []
            calls = (
                (
                    shard,
                    self.folding,
                    [(uri, index) for uri in repeats],
                    *self.shard(index),
                    bucket_count,
                )
                for index, shard in enumerate(corpus.shards())
            )
            with job.step("Reading", corpus.size, "bytes") as advance:
                for result in job.resumable(self._kept, counting.tokenise, calls):
                    read.append(result)
                    advance(result.size)
        finally:  # a file that changed explains any other error, too
            for source in corpus.sources:
                source.check_unchanged()
        changes = sum((result.changes for result in read), Counter[str]())
        if not any(result.sentences for result in read):
            others = " or the other files" if len(corpus.sources) > 1 else ""
            why = "".join(f"; {times:,} {change}" for change, times in changes.items())
            raise InputError(
                f"the corpus is empty: there are no words in {corpus.sources[0].uri}{others}{why}"
            )

        words_uris = [self.shard(index)[1] for index in range(len(read))]
        merges = [(words_uris, bucket, uri) for bucket, uri in enumerate(self._merged)]
        merged = job.resumable(f"{self._kept}/merged", counting.merge_words, merges)
        spectrum = sum(job.gather("Merging words", merged, len(merges)), Counter[int]())
        ways = sum((result.read_as for result in read), Counter[str]())
        return _Summary([result.sentences for result in read], changes, ways, spectrum)

    def _rank(self) -> dict[str, int]:
        """Write the vocabulary. Returns what it does not keep as it was read."""
        changes, spectrum = Counter[str](), self._summary.spectrum
        parts = (pl.DataFrame(buckets.read(uri)) for uri in self._merged)
        ranked = vocabulary.ranked(parts, self._least)
        if rare := [count for count in spectrum if count < self._least]:
            tokens = sum(count * spectrum[count] for count in rare)
            changes[
                f"token(s), {tokens / int(ranked['count'].sum()):.2%} of all, became "
                f"{vocabulary.UNKNOWN}: --memory has no room for the "
                f"{sum(spectrum[count] for count in rare):,} words seen under {self._least} times"
            ] = tokens
        if self._allowed or self._most:
            allowed = None
            if self._allowed:
                listed = classfiles.words(self._allowed, self._corpus.options.encoding)
                allowed = self.folding.words(listed)
            ranked = vocabulary.restricted(ranked, allowed, self._most, changes)
        buckets.write(self.vocabulary_uri, [vocabulary.Index.of(ranked).table])
        return changes

    def _find_repeats(self, bucket_count: int) -> list[str]:
        """Files whose buckets number each shard's sentences that another stands for."""
        job, kept = self._job, f"{self._kept}/repeats"
        calls = (
            (shard, self.folding, f"{kept}/{index}.arrow", bucket_count)
            for index, shard in enumerate(self._corpus.shards())
        )
        hashed: list[str] = []
        with job.step("Finding repeats", self._corpus.size, "bytes") as advance:
            for size in job.resumable(kept, counting.fingerprint, calls):
                hashed.append(f"{kept}/{len(hashed)}.arrow")
                advance(size)
        found = [f"{kept}/found-{bucket}.arrow" for bucket in range(bucket_count * bool(hashed))]
        list(
            job.executor.map(counting.find_repeats, [(hashed, *call) for call in enumerate(found)])
        )
        return found
