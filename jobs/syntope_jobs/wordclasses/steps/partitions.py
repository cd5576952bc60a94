"""What a partition's name stands for: a run, a file, or the gold tags."""

import glob
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from syntope_core.corpus import classfiles
from syntope_core.corpus.shards import Corpus
from syntope_core.corpus.words import Folding
from syntope_core.errors import InputError
from syntope_core.io.sources import Source
from syntope_core.store.manifest import Manifest
from syntope_core.wordclasses.partition import Partition
from syntope_jobs.corpus import corpora
from syntope_jobs.runs.job import Job
from syntope_jobs.specs.corpus import TextSpec
from syntope_jobs.wordclasses.steps import gold

S = TypeVar("S", bound=TextSpec)


@dataclass(frozen=True)
class GoldTags:
    """A column of tags in some files, which gives each word its commonest tag."""

    column: str
    files: Corpus


@dataclass(frozen=True)
class Found:
    """A partition that exists, but has not been read."""

    name: str
    origin: Manifest | Source | GoldTags

    def load(self, spec: TextSpec, job: Job) -> Partition:
        origin = self.origin
        if isinstance(origin, Manifest):
            return Partition.from_classes_table(self.name, job.store.table(origin, "classes"))
        if isinstance(origin, GoldTags):
            return Partition.from_tags(
                self.name, gold.count_tags(origin.files, origin.column, spec, job)
            )
        rows = classfiles.classes(origin, spec.encoding)
        partition = Partition.from_rows(self.name, rows, corpora.folding(spec))
        job.report.warn(*partition.notes)
        return partition

    def preview(self, spec: TextSpec, job: Job) -> Partition | None:
        """The partition, for checks in the rehearsal. Tags are left out: they need the workers."""
        if not job.is_rehearsal or isinstance(self.origin, GoldTags):
            return None
        return self.load(spec, job)


def find(names: Sequence[str], corpus: Sequence[str], spec: S, job: Job) -> tuple[list[Found], S]:
    """The partitions, and the spec with the settings that runs among them bring.

    A run's classes only fit words that were read as that run read them.
    """
    job.inputs.files(corpus)
    found = [_find(name, corpus, spec, job) for name in dict.fromkeys(names)]
    return found, _with_settings_of_runs(found, spec)


def find_pins(name: str, corpus: Sequence[str], spec: S, job: Job) -> tuple[Found, S]:
    """Pins are a partition, and their file may also be named by its folder or by a glob."""
    if not name.startswith("gold:") and (glob.has_magic(name) or os.path.isdir(name)):
        return _of_file(name, job.inputs.file(name), spec), spec
    [found], spec = find([name], corpus, spec, job)
    return found, spec


def _with_settings_of_runs(found: Sequence[Found], spec: S) -> S:
    for run in (partition.origin for partition in found if isinstance(partition.origin, Manifest)):
        for option, value in vars(Folding.from_options(run.spec)).items():
            if option in spec.model_fields_set and getattr(spec, option) != value:
                made = f"with --{option} {value}" if value else f"without --{option}"
                raise InputError(
                    f"run {run.name or run.run} was made {made}, so it cannot be used with "
                    f"--{option} {getattr(spec, option)}"
                )
            spec = spec.model_copy(update={option: value})
    return spec


def _of_file(name: str, source: Source, spec: TextSpec) -> Found:
    """A file of tagged sentences stands for its tags, as with gold:upos:FILE."""
    sentences = classfiles.tagged_sentences(source, spec.encoding)
    if sentences is None:
        return Found(name, source)
    options = replace(sentences.options, tag_column=spec.tag_column, skip_errors=spec.skip_errors)
    return Found(name, GoldTags("upos", replace(sentences, options=options)))


def _find(name: str, corpus: Sequence[str], spec: TextSpec, job: Job) -> Found:
    if not name.startswith("gold:"):
        origin = job.inputs.file_or_run(name, "classes", "partition")
        if isinstance(origin, Source):
            return _of_file(name, origin, spec)
        return Found(origin.name or origin.run, origin)
    column, _, file = name.removeprefix("gold:").partition(":")
    if column not in ("upos", "xpos"):
        raise InputError(f"{name}: the gold columns are gold:upos and gold:xpos")
    files = gold.find([file], spec, job) if file else gold.tagged(corpus, spec, job)[0]
    if not files.sources:
        raise InputError(f"{name}: the corpus has no file with tags; name one, as in {name}:FILE")
    return Found(name, GoldTags(column, files))
