"""Finding and loading the partition that a name stands for: a run, a file, or gold tags.

A driver finds its partitions before it starts the workers, so that a wrong name is refused at once.
It loads them afterwards, since counting gold tags needs the workers.
"""

import glob
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import polars as pl

from syntope_core.corpus import ranking
from syntope_core.corpus.shards import Corpus
from syntope_core.corpus.words import Folding
from syntope_core.errors import InputError
from syntope_core.io import parquet, streams
from syntope_core.io.sources import Source
from syntope_core.languages import standard_tag
from syntope_core.reading import labels
from syntope_core.store.manifest import Manifest
from syntope_core.wordclasses.partition import Partition
from syntope_jobs.corpus import corpora
from syntope_jobs.runs.job import Job
from syntope_jobs.specs.corpus import TextSpec
from syntope_jobs.wordclasses.steps import gold
from syntope_workers.runtime import memory

S = TypeVar("S", bound=TextSpec)
_BYTES_PER_LINE = 12  # of a word and its class, to tell a list's length before it is read


@dataclass(frozen=True)
class GoldTags:
    """A column of tags in some files. As a partition, it gives each word its commonest tag."""

    column: str  # "upos" or "xpos"
    files: Corpus


@dataclass(frozen=True)
class PartitionSource:
    """Where to read a partition from: a run, a file of words and classes, or gold tags."""

    name: str
    origin: Manifest | Source | GoldTags

    def load(self, spec: TextSpec, job: Job) -> Partition:
        """Read the partition. Words from a file are folded as the spec folds the corpus's."""
        origin = self.origin
        if isinstance(origin, Manifest):
            n_further_words = origin.metrics.get("types", 0) - ranking.HEAD_WORDS
            self._set_memory_aside(memory.DRIVER_PER_WORD * n_further_words, job)
            return Partition.from_classes_table(self.name, job.store.table(origin, "classes"))
        if isinstance(origin, GoldTags):
            tags = gold.count_tags(origin.files, origin.column, spec, job)
            return Partition.from_tags(self.name, tags)
        n_further_words = streams.estimated_size([origin]) // _BYTES_PER_LINE - ranking.HEAD_WORDS
        self._set_memory_aside(memory.DRIVER_PER_WORD * n_further_words, job)
        listed = labels.read_list(origin, corpora.options_for_partitions(origin, spec))
        listed.report.tell(job.report)
        rows = listed.rows.select("word", pl.col("upos").alias("class"))
        partition = Partition.from_rows(self.name, rows, corpora.folding(spec))
        for note in partition.notes:
            job.report.say(note)
        return partition

    def load_first_part(self, spec: TextSpec, job: Job) -> Partition:
        """As `load`, but a run's rarer words stay in their files, for workers to read."""
        if not isinstance(self.origin, Manifest):
            return self.load(spec, job)
        first, *further = job.store.parts(self.origin, "classes")
        partition = Partition.from_classes_table(self.name, pl.DataFrame(parquet.read(first)))
        return replace(partition, further_parts=tuple(further))

    def _set_memory_aside(self, n_bytes: int, job: Job) -> None:
        if n_bytes > 0 and not job.is_rehearsal:
            job.set_aside(n_bytes, 0, f"the words of {self.name}", "use a smaller partition")

    def preview(self, spec: TextSpec, job: Job) -> Partition | None:
        """Load the partition early, so that a driver can check it before the run is recorded.

        Returns None outside the rehearsal, and for gold tags, which need the workers.
        """
        if not job.is_rehearsal or isinstance(self.origin, GoldTags):
            return None
        return self.load_first_part(spec, job)


def find(
    names: Sequence[str], corpus: Sequence[str], spec: S, job: Job
) -> tuple[list[PartitionSource], S]:
    """Find the named partitions, and return them with the spec that the job must use from here on.

    A run's classes only fit words that are folded as that run folded them. So the returned spec has
    the --case, --language, --digits and --apostrophes of any run among the partitions.
    """
    job.inputs.files(corpus)  # a missing corpus is reported before a missing partition
    sources = [_find_one(name, corpus, spec, job) for name in dict.fromkeys(names)]
    return sources, _with_folding_of_runs(sources, spec)


def find_pins(name: str, corpus: Sequence[str], spec: S, job: Job) -> tuple[PartitionSource, S]:
    """Like `find`, for --pin. A file of pins may also be named by its folder or by a glob."""
    if not name.startswith("gold:") and (glob.has_magic(name) or os.path.isdir(name)):
        return _from_file(name, job.inputs.file(name), spec), spec
    [source], spec = find([name], corpus, spec, job)
    return source, spec


def _with_folding_of_runs(sources: Sequence[PartitionSource], spec: S) -> S:
    """Copy the runs' options of folding into the spec. An option that conflicts is refused."""
    runs = [source.origin for source in sources if isinstance(source.origin, Manifest)]
    for run in runs:
        for option, value in vars(Folding.from_options(run.spec)).items():
            # Version 0.1.0 recorded a language as it was typed.
            meant = standard_tag(value) if option == "language" and value else value
            if option in spec.model_fields_set and getattr(spec, option) != meant:
                made = f"with --{option} {value}" if value else f"without --{option}"
                raise InputError(
                    f"run {run.name or run.run} was made {made}, so it cannot be used with "
                    f"--{option} {getattr(spec, option)}"
                )
            spec = spec.model_copy(update={option: value})
    return spec


def _from_file(name: str, source: Source, spec: TextSpec) -> PartitionSource:
    """A file lists words and classes, or else has tagged sentences and means gold:upos:FILE."""
    options = corpora.options_for_partitions(source, spec)
    is_list = options.expects == "classes"
    return PartitionSource(
        name, source if is_list else GoldTags("upos", Corpus((source,), options))
    )


def _find_one(name: str, corpus: Sequence[str], spec: TextSpec, job: Job) -> PartitionSource:
    """Find a file, a run, gold:COLUMN in the corpus itself, or gold:COLUMN:FILE."""
    if not name.startswith("gold:"):
        origin = job.inputs.file_or_run(name, "classes", "partition")
        if isinstance(origin, Source):
            return _from_file(name, origin, spec)
        return PartitionSource(origin.name or origin.run, origin)
    column, _, file = name.removeprefix("gold:").partition(":")
    if column not in ("upos", "xpos"):
        raise InputError(f"{name}: the gold columns are gold:upos and gold:xpos")
    if file:
        files = gold.find([file], spec, job)
    else:
        files, _ = gold.tagged_files(corpus, spec, job)
    if not files.sources:
        raise InputError(f"{name}: the corpus has no file with tags; name one, as in {name}:FILE")
    return PartitionSource(name, GoldTags(column, files))
