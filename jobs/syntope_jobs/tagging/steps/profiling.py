"""A corpus's profile: all that `ask` and `train` learn from it, made once and then kept.

The cache holds it beside the corpus's counts, with each induction as an entry of its own:

    profile-<key>/profile.arrow          the profile
    profile-<key>/<K>-<objective>/       the classes of one induction
"""

import math
from itertools import islice

import numpy as np
import polars as pl
import pyarrow as pa
from threadpoolctl import threadpool_limits

from syntope_core.arrays import Int32s
from syntope_core.corpus.shards import Corpus, shard_size
from syntope_core.io import buckets
from syntope_core.io.sources import unchanged_meanwhile
from syntope_core.store import cache
from syntope_core.tagging import sample, storage
from syntope_core.tagging.profile import (
    INDUCTIONS,
    CorpusProfile,
    Induction,
    add_neighbours,
    build_profile,
)
from syntope_core.units import Unit
from syntope_jobs.corpus.text import Text, text_key
from syntope_jobs.runs.job import Job
from syntope_jobs.specs.tagging import LabelSpec
from syntope_jobs.specs.wordclasses import Induce
from syntope_jobs.wordclasses.steps import pinning, search
from syntope_jobs.wordclasses.steps.counts import Counts
from syntope_workers.runtime.calls import Task
from syntope_workers.runtime.memory import most_words
from syntope_workers.runtime.placement import Workload, search_device
from syntope_workers.tagging import profile as profile_tasks

_BIGRAM = Unit(2)
_WINDOW = 3  # of the inductions
_SAMPLED_SHARDS = 12  # a larger corpus is sampled from so many, evenly spread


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
    counts.count([_BIGRAM, Unit(_WINDOW)])
    classes = np.column_stack([_classes(each, counts, folder, spec, job) for each in INDUCTIONS])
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
        most_words=most_words(spec.memory),
        device=search_device(spec.device),
    )
    return f"{corpus_folder}/profile-{key}"


def _classes(
    induction: Induction, counts: Counts, folder: str, spec: LabelSpec, job: Job
) -> Int32s:
    """Each word's class in one induction, from the cache or else from a search."""
    name = f"{induction.n_classes}-{induction.objective}"
    uri = f"{folder}/{name}/classes.arrow"
    if cache.find(f"{folder}/{name}", int, job.report.say) is None:
        class_of_word = _search(induction, counts, f"{job.checkpoints.folder}/{name}", spec, job)
        buckets.write(uri, [pa.record_batch({"class": class_of_word})])
        cache.complete(f"{folder}/{name}", len(class_of_word), int)
    return buckets.read(uri)["class"].to_numpy()


def _search(
    induction: Induction, counts: Counts, checkpoint_folder: str, spec: LabelSpec, job: Job
) -> Int32s:
    """Search as `induce` does. In a tiny corpus, each word is a class of its own."""
    vocabulary = counts.text.vocabulary
    if len(vocabulary) <= induction.n_classes:
        return np.arange(len(vocabulary), dtype=np.int32)
    options = {"classes": induction.n_classes, "objective": induction.objective}
    induce = Induce.model_validate({"corpus": spec.corpus, "seed": spec.seed} | options)
    no_pins = pinning.over_vocabulary(None, counts.text, induction.n_classes, job)
    plan = search.plan_search(induce, induction.n_classes, vocabulary, None, no_pins)
    problem = search.pose_problem(induce, counts, _WINDOW)
    memory_plan = search.memory_plan(plan, problem, None, job)
    counts.contexts(_WINDOW)  # this needs tasks, so it comes before the pool takes the CPUs
    with job.executor.pool(search_device(spec.device), memory_plan) as pool:
        result, _ = search.find_classes(
            induce, plan, problem, counts, None, pool, job, checkpoint_folder
        )
    return result.class_of_word.astype(np.int32)


def _count_neighbours(classes: Int32s, counts: Counts, job: Job) -> pl.DataFrame:
    classes_uri = f"{job.scratch}/classes.arrow"
    buckets.write(classes_uri, [buckets.from_frame(pl.DataFrame(classes, orient="row"))])
    tasks = [
        Task(profile_tasks.count_neighbours, uri, classes_uri) for uri in counts.parts(_BIGRAM)
    ]
    totals: list[pl.DataFrame] = []
    with job.report.step("Counting neighbours", len(tasks), "shards") as advance:
        for part in job.executor.run(tasks):
            totals = [add_neighbours([*totals, part])]
            advance(1)
    return totals[0]


def _draw_sample(corpus: Corpus, job: Job) -> pl.Series:
    n_shards = math.ceil(corpus.size / shard_size(corpus.size))
    shards = islice(corpus.shards(), 0, None, max(math.ceil(n_shards / _SAMPLED_SHARDS), 1))
    with unchanged_meanwhile(corpus.sources):
        samples = job.executor.run(Task(profile_tasks.sample_sentences, shard) for shard in shards)
        total = min(n_shards, _SAMPLED_SHARDS)
        return sample.merge_samples(job.report.collect("Sampling sentences", samples, total))
