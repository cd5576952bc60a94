"""A corpus's profile: all that `ask` and `train` learn from it, made once and then kept.

The cache holds it beside the corpus's counts, with each induction as an entry of its own:

    profile-<key>/profile.arrow          the profile
    profile-<key>/<K>-<objective>/       the classes of one induction
"""

from collections.abc import Iterator

import numpy as np
import polars as pl
import pyarrow as pa
from threadpoolctl import threadpool_limits

from syntope_core.arrays import Int32s
from syntope_core.corpus.shards import Corpus
from syntope_core.io import buckets
from syntope_core.store import cache
from syntope_core.tagging import sample, storage
from syntope_core.tagging.profile import (
    INDUCTIONS,
    CorpusProfile,
    add_neighbours,
    build_profile,
)
from syntope_core.units import Unit
from syntope_jobs.corpus.opening import open_shards
from syntope_jobs.corpus.text import Text, text_key
from syntope_jobs.runs.job import Job
from syntope_jobs.specs.tagging import LabelSpec
from syntope_jobs.tagging.steps import inductions
from syntope_jobs.wordclasses.steps.counts import Counts
from syntope_workers.runtime.calls import Task
from syntope_workers.runtime.memory import most_words
from syntope_workers.runtime.placement import Workload, search_device
from syntope_workers.tagging import profile as profile_tasks

_BIGRAM = Unit(2)


def workload(corpus: Corpus, spec: LabelSpec, job: Job) -> Workload:
    """No work to speak of if the profile is in the cache, so that a later round starts no Ray."""
    is_cached = cache.find(_folder(corpus, spec, job), int, lambda line: None) is not None
    return Workload(text_bytes=0 if is_cached else corpus.size)


def load_or_build(corpus: Corpus, text: Text, spec: LabelSpec, job: Job) -> CorpusProfile:
    """The profile of a corpus that has been read as `text`."""
    folder = _folder(corpus, spec, job)
    uri = f"{folder}/profile.arrow"
    if cache.find(folder, int, job.report.say) is not None:
        job.report.say("Reusing the word classes of an earlier run")
        return CorpusProfile.from_arrays(storage.from_npz(buckets.read(uri)["npz"][0].as_py()))

    counts = Counts(text, job)
    counts.count([_BIGRAM, Unit(inductions.WINDOW)])
    classes = inductions.classes_of_words(counts, folder, spec, job)
    neighbours = _count_neighbours(classes, counts, job)
    sentences = _draw_sample(corpus, job)
    forms, lengths = sentences.explode(), sentences.list.len().to_numpy().astype(np.int64)
    # On one thread, sums are taken in one order, so the result is the same on any number of cores.
    with job.report.step("Describing words", 1, "steps") as advance, threadpool_limits(1):
        profile = build_profile(text.vocabulary, classes, neighbours, forms, lengths, text.folding)
        advance(1)
    content = pa.array([storage.to_npz(profile.to_arrays(), compressed=False)], pa.large_binary())
    buckets.write(uri, [pa.record_batch({"npz": content})])
    cache.complete(folder, len(profile.words), int)
    return profile


def _folder(corpus: Corpus, spec: LabelSpec, job: Job) -> str:
    corpus_folder = cache.folder_of(job.store.uri, "counts", text_key(corpus, spec, job))
    key = cache.profile_key(
        inductions=INDUCTIONS,
        seed=spec.seed,
        most_words=most_words(spec.memory, spec.memory_per_node),
        device=search_device(spec.device),
    )
    return f"{corpus_folder}/profile-{key}"


def _count_neighbours(classes: Int32s, counts: Counts, job: Job) -> pl.DataFrame:
    classes_uri = f"{job.scratch}/classes.arrow"
    buckets.write(classes_uri, [buckets.from_frame(pl.DataFrame(classes, orient="row"))])
    tasks = [
        Task(profile_tasks.count_neighbours, uri, classes_uri) for uri in counts.parts(_BIGRAM)
    ]
    parts: list[pl.DataFrame] = []
    with job.report.step("Counting neighbours", len(tasks), "shards") as advance:
        for part in job.executor.run(tasks):
            parts.append(part)
            # The first is the sum so far. Adding to it only when it has doubled keeps this linear.
            if sum(map(len, parts)) >= 2 * len(parts[0]):
                parts = [add_neighbours(parts)]
            advance(1)
    return add_neighbours(parts)


def _draw_sample(corpus: Corpus, job: Job) -> pl.Series:
    tasks = (Task(profile_tasks.sample_sentences, shard) for shard in open_shards(corpus, job))
    with job.report.step("Sampling sentences", corpus.size, "bytes") as advance:

        def candidates() -> Iterator[pl.Series]:
            for n_bytes, of_shard in job.executor.run(tasks):
                advance(n_bytes)
                yield of_shard

        return sample.draw(candidates())
