"""A corpus's counts, made on first need and kept in the store's cache/counts for later jobs.

    <key>/corpus.json, vocabulary.arrow, text/   the words, and the text as word ids
    <key>/<unit>/counts.json, N.arrow            the distinct sequences, in parts
    <key>/<unit>/contexts.json, contexts/        the same, grouped by word for the search

The key covers the files and every option that shapes them. Each JSON file is written last, and
says that what it describes is whole. Two jobs that race write the same bytes.
"""

import json
import math
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from importlib import metadata

import polars as pl
import pyarrow as pa
from pydantic import TypeAdapter

from syntope_core import buckets, files
from syntope_core.corpus import shards, words
from syntope_core.corpus.sources import Source
from syntope_core.errors import InputError
from syntope_core.information import Statistics
from syntope_core.search.contexts import BLOCKS, Sharding
from syntope_core.units import Unit
from syntope_jobs.job import Job, Metrics
from syntope_workers import counting
from syntope_workers.executor import Executor

LAYOUT = 1  # raise it when reading or the cache's files change, so that old counts are not reused
TOKENS_PER_PART = 2_000_000  # keeps a merge task to a few hundred MB


@dataclass(frozen=True)
class _Text:
    shards: int
    sentences: int
    changes: dict[str, int]


_TEXT, _STATISTICS = TypeAdapter(_Text), TypeAdapter(Statistics)


class Counts:
    def __init__(
        self, corpus: Sequence[Source], case: words.Case, job: Job, executor: Executor
    ) -> None:
        self._job, self._executor = job, executor
        # Polars does the case folding, and its hash decides the order of a shard's words.
        shape = [LAYOUT, metadata.version("polars"), case, [astuple(source) for source in corpus]]
        self.folder = job.cache("counts", shape)
        self._kept = f"{job.kept}/{os.path.basename(self.folder)}"
        self.vocabulary_uri = f"{self.folder}/vocabulary.arrow"

        marker = f"{self.folder}/corpus.json"
        self.reused = files.exists(marker)
        if self.reused:
            job.progress.say("Reusing the counts of an earlier run")
        else:
            files.write(marker, _TEXT.dump_json(self._read(corpus, case)))
        self._text = _TEXT.validate_json(files.read(marker))
        self.vocabulary = pl.DataFrame(buckets.read_all(self.vocabulary_uri))
        self.tokens = int(self.vocabulary["count"].sum())

        job.warn(*(f"{times:,} {change}" for change, times in self._text.changes.items()))
        if words.looks_untokenised(self.vocabulary):
            job.warn(
                "many words have punctuation stuck to them, as in raw prose; syntope reads one "
                "sentence a line, with spaces around every word and punctuation mark"
            )

    @property
    def metrics(self) -> Metrics:
        return {
            "sentences": self._text.sentences,
            "tokens": self.tokens,
            "types": len(self.vocabulary),
            "counts_reused": self.reused,
        }

    @cached_property
    def sharding(self) -> Sharding:
        return Sharding.of(len(self.vocabulary), self.tokens)

    def parts(self, unit: Unit) -> list[str]:
        count = max(math.ceil(self.tokens / TOKENS_PER_PART), 2)
        return [f"{self._of(unit)}/{part}.arrow" for part in range(count)]

    def identity(self, unit: Unit) -> Statistics:
        """The statistics of the sequences of words themselves."""
        return _STATISTICS.validate_json(files.read(f"{self._of(unit)}/counts.json"))

    def count(self, units: Sequence[Unit]) -> None:
        """See to it that the units' parts exist."""
        missing = {unit for unit in units if not files.exists(f"{self._of(unit)}/counts.json")}
        if not missing:
            return
        units = sorted(missing, key=str)
        job, kept = self._job, f"{self._kept}/tallies-{'-'.join(map(_slug, units))}"
        tallies = [
            {unit: f"{kept}/{_slug(unit)}-{shard}.arrow" for unit in units}
            for shard in range(self._text.shards)
        ]
        cuts = [
            (*self._shard(shard), self.vocabulary_uri, outputs, len(self.parts(units[0])))
            for shard, outputs in enumerate(tallies)
        ]
        job.gather("Counting", job.resumable(kept, counting.cut, cuts), len(cuts))

        merges = [
            ([outputs[unit] for outputs in tallies], part, uri)
            for unit in units
            for part, uri in enumerate(self.parts(unit))
        ]
        merged = job.resumable(f"{kept}/merged", counting.merge_sequences, merges)
        statistics = iter(self._job.gather("Merging", merged, len(merges)))
        for unit in units:
            total = sum((next(statistics) for _ in self.parts(unit)), Statistics())
            files.write(f"{self._of(unit)}/counts.json", _STATISTICS.dump_json(total))
        job.discard(kept)

    def contexts(self, window: int) -> list[str]:
        """The file of each shard of the search. The window must have been counted."""
        folder, sharding = f"{self._of(Unit(window))}/contexts", self.sharding
        uris = [f"{folder}/{shard}.arrow" for shard in range(sharding.shards)]
        if files.exists(f"{folder}.json"):
            return uris
        parts = self.parts(Unit(window))
        job, kept = self._job, f"{self._kept}/spread-{window}"
        spread = [f"{kept}/{part}.arrow" for part in range(len(parts))]
        spreads = [(part, window, sharding, uri) for part, uri in zip(parts, spread, strict=True)]
        gathers = [
            (
                spread,
                sharding,
                {shard: uris[shard] for shard in range(first, len(uris), 2 * BLOCKS)},
            )
            for first in range(2 * BLOCKS)
        ]

        def results() -> Iterator[None]:
            yield from job.resumable(kept, counting.spread, spreads)
            yield from job.resumable(f"{kept}/gathered", counting.gather, gathers)

        self._job.gather(f"Indexing windows of {window}", results(), len(spreads) + len(gathers))
        files.write(f"{folder}.json", json.dumps({"shards": len(uris)}).encode())
        job.discard(kept)
        return uris

    def _read(self, corpus: Sequence[Source], case: words.Case) -> _Text:
        total = shards.estimated_size(corpus)
        bucket_count = max(math.ceil(total / (8 * shards.LARGEST_SHARD)), 2)
        calls = (
            (shard, case, *self._shard(index), bucket_count)
            for index, shard in enumerate(shards.split(corpus, shards.shard_size(total)))
        )
        read = []
        try:
            with self._job.step("Reading", total, "bytes") as advance:
                for result in self._job.resumable(self._kept, counting.tokenise, calls):
                    read.append(result)
                    advance(result.size)
        finally:  # a file that changed explains any other error, too
            for source in corpus:
                source.check_unchanged()
        if not any(result.sentences for result in read):
            others = " or the other files" if len(corpus) > 1 else ""
            raise InputError(f"the corpus is empty: there are no words in {corpus[0].uri}{others}")

        words_uris = [self._shard(index)[1] for index in range(len(read))]
        merges = [(words_uris, bucket) for bucket in range(bucket_count)]
        merged = pa.concat_tables(self._executor.map(counting.merge_words, merges))
        vocabulary = words.ranked(pl.DataFrame(merged)).to_arrow()
        buckets.write(self.vocabulary_uri, vocabulary.combine_chunks().to_batches())
        changes = sum((result.changes for result in read), Counter[str]())
        return _Text(len(read), sum(result.sentences for result in read), changes)

    def _shard(self, index: int) -> tuple[str, str]:
        """The files of a shard's tokens and of its words."""
        return (
            f"{self.folder}/text/{index}-tokens.arrow",
            f"{self.folder}/text/{index}-words.arrow",
        )

    def _of(self, unit: Unit) -> str:
        return f"{self.folder}/{_slug(unit)}"


def _slug(unit: Unit) -> str:
    return str(unit).replace(":", "-")
