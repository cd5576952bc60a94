"""The three sets of word classes that a tagger rests on. Each is cached as soon as it is found."""

import numpy as np
import pyarrow as pa

from syntope_core.arrays import Int32s
from syntope_core.corpus.shards import Corpus
from syntope_core.io import buckets
from syntope_core.store import cache
from syntope_core.tagging.learning.profile import INDUCTIONS, Induction
from syntope_core.units import Unit
from syntope_jobs.corpus.text import text_key
from syntope_jobs.runs.job import Job
from syntope_jobs.specs.corpus import CorpusFilesSpec
from syntope_jobs.specs.wordclasses import Induce
from syntope_jobs.wordclasses.steps import pinning, search_plan
from syntope_jobs.wordclasses.steps.counts import Counts
from syntope_jobs.wordclasses.steps.problem import pose_problem
from syntope_jobs.wordclasses.steps.search import open_searcher

WINDOW = 3


def profile_folder(corpus: Corpus, spec: CorpusFilesSpec, job: Job) -> str:
    """Where the cache has a corpus's profile, and within that the inductions."""
    corpus_folder = cache.folder_of(job.store.uri, "counts", text_key(corpus, spec, job))
    key = cache.profile_key(
        inductions=INDUCTIONS,
        seed=spec.seed,
        device=search_plan.search_device(spec.device),
    )
    return f"{corpus_folder}/profile-{key}"


def classes_of_words(counts: Counts, folder: str, spec: CorpusFilesSpec, job: Job) -> Int32s:
    """(words, inductions) the classes of the head. In a tiny corpus, each word has its own."""
    n_words = len(counts.text.head)
    entries = {each: f"{folder}/{_name(each)}" for each in INDUCTIONS if each.n_classes < n_words}
    missing = {
        each: entry for each, entry in entries.items() if not cache.find(entry, int, job.report.say)
    }
    if missing:
        counts.count([Unit(WINDOW)])
        _search(missing, counts, spec, job)
    found = {
        each: buckets.read(f"{entry}/classes.arrow")["class"] for each, entry in entries.items()
    }
    return np.column_stack(
        [found.get(each, np.arange(n_words, dtype=np.int32)) for each in INDUCTIONS]
    )


def _search(entries: dict[Induction, str], counts: Counts, spec: CorpusFilesSpec, job: Job) -> None:
    """Search as `induce` does, on one pool of actors, and complete each induction's entry."""
    plans = {}
    for induction in entries:
        options = {"classes": induction.n_classes, "objective": induction.objective}
        induce = Induce.model_validate({"corpus": spec.corpus, "seed": spec.seed} | options)
        no_pins = pinning.over_vocabulary(None, counts.text, induction.n_classes, job)
        plans[induction] = search_plan.plan_search(
            induce, induction.n_classes, counts.text, None, no_pins
        )
    problem, _ = pose_problem(induce, plans[induction], counts, WINDOW)  # the same for them all
    memory_plans = [search_plan.memory_plan(plan, problem, 0, job) for plan in plans.values()]
    tightest = min(memory_plans, key=lambda plan: (plan.workers or 0, plan.room_for_shards))

    with open_searcher([*plans.values()], problem, counts, tightest, spec.device, job) as searcher:
        for induction, plan in plans.items():
            stem = f"{job.checkpoints.folder}/{_name(induction)}/search"
            result = searcher.find_classes(plan, problem, stem).result
            classes = pa.record_batch({"class": result.class_of_word.astype(np.int32)})
            buckets.write(f"{entries[induction]}/classes.arrow", [classes])
            cache.complete(entries[induction], len(classes), int)


def _name(induction: Induction) -> str:
    return f"{induction.n_classes}-{induction.objective}"
