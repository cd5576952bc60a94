"""What a partition's name stands for: a run, a file, or the gold tags."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from syntope_core.corpus.sources import Source
from syntope_core.corpus.words import Case
from syntope_core.errors import InputError
from syntope_core.partition import Partition
from syntope_core.store.manifest import Manifest
from syntope_jobs import gold
from syntope_jobs.job import Job
from syntope_jobs.specs.corpus import TextSpec
from syntope_workers.executor import Executor

S = TypeVar("S", bound=TextSpec)


@dataclass(frozen=True)
class GoldTags:
    column: str
    sources: list[Source]


@dataclass(frozen=True)
class Found:
    """A partition that exists, but has not been read."""

    name: str
    origin: Manifest | Source | GoldTags

    def load(self, case: Case, job: Job, executor: Executor) -> Partition:
        origin = self.origin
        if isinstance(origin, Manifest):
            return Partition.of_classes(self.name, job.store.table(origin, "classes"))
        if isinstance(origin, GoldTags):
            tags = gold.count_tags(origin.sources, origin.column, case, job, executor)
            return Partition.of_tags(self.name, tags)
        partition = Partition.read(self.name, origin, case)
        job.warn(*partition.notes)
        return partition


def find(name: str, corpus: Sequence[Source], job: Job) -> Found:
    if name.startswith("gold:"):
        return Found(name, _gold_tags(name, corpus, job))
    origin = job.inputs.file_or_run(name, "classes", "partition")
    return Found(name if isinstance(origin, Source) else origin.name or origin.run, origin)


def _gold_tags(name: str, corpus: Sequence[Source], job: Job) -> GoldTags:
    column, _, file = name.removeprefix("gold:").partition(":")
    if column not in ("upos", "xpos"):
        raise InputError(f"{name}: the gold columns are gold:upos and gold:xpos")
    if file:
        return GoldTags(column, gold.find([file], job))
    if not (sources := gold.tagged(corpus)):
        raise InputError(f"{name}: the corpus has no CoNLL-U file; name one, as in {name}:FILE")
    return GoldTags(column, sources)


def with_their_settings(spec: S, partitions: Sequence[Found]) -> S:
    """A run's classes only fit words that were read as that run read them."""
    for found in partitions:
        if isinstance(found.origin, Manifest):
            case = found.origin.spec["case"]
            if "case" in spec.model_fields_set and spec.case != case:
                raise InputError(
                    f"run {found.name} was made with --case {case}, "
                    f"so it cannot be used with --case {spec.case}"
                )
            spec = spec.model_copy(update={"case": case})
    return spec
