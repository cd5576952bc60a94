"""A corpus's profile: all that `ask` and `train` learn from it, made once and then kept.

The cache holds it beside the corpus's counts, with each induction as an entry of its own:

    profile-<key>/profile.arrow          the profile
    profile-<key>/entries.arrow          sentences that show how the corpus was cut
    profile-<key>/<K>-<objective>/       the classes of one induction
"""

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from syntope_core.arrays import Int32s
from syntope_core.corpus.shards import Corpus
from syntope_core.corpus.vocabulary import Layout
from syntope_core.io import buckets, files
from syntope_core.limits import SAMPLE_TOKENS
from syntope_core.store import cache
from syntope_core.tagging import storage
from syntope_core.tagging.joined_labels import CheckedLabels
from syntope_core.tagging.learning.profile import CorpusProfile, build_profile
from syntope_core.tagging.learning.vectors import blocks_of
from syntope_core.units import Unit
from syntope_jobs.corpus.text import Room, Text, read_text
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.runs.shuffling import deliver
from syntope_jobs.specs.tagging import LabelSpec
from syntope_jobs.tagging.steps import inductions
from syntope_jobs.tagging.steps.dictionaries import with_dictionaries
from syntope_jobs.tagging.steps.sampling import draw_with_entries
from syntope_jobs.wordclasses.steps.counts import Counts
from syntope_workers.runtime.calls import Task
from syntope_workers.runtime.placement import Workload
from syntope_workers.tagging import profile as profile_tasks

_BIGRAM = Unit(2)

# Bytes at the driver's peaks, as measured on 300,000 words and rounded up.
_BYTES_PER_WORD = 2000
_BYTES_PER_TAG = 32  # for each word, and for each token of the sample


def workload(corpus: Corpus, spec: LabelSpec, job: Job) -> Workload:
    """No work to speak of if the profile is in the cache, so that a later round starts no Ray."""
    is_cached = (
        cache.find(inductions.profile_folder(corpus, spec, job), int, lambda line: None) is not None
    )
    return Workload(text_bytes=0 if is_cached else corpus.size)


def read_for_tagger(
    corpus: Corpus, checked: CheckedLabels, spec: LabelSpec, job: Job
) -> tuple[Text, CheckedLabels, Metrics]:
    """The corpus, the labels with their dictionary, and the metrics of both.

    Memory is set aside for the driver, which describes the head's words and learns their tags.
    """
    n_tags = len(checked.labels.tag_names())

    def room_for(layout: Layout) -> Room:
        n_bytes = _BYTES_PER_WORD * layout.page_starts[1] + n_tags * _bytes_for_a_tag(layout)
        return Room(in_driver=n_bytes, remedy="use less text or fewer tags" if n_tags else None)

    text = read_text(corpus, spec, job, room_for)
    checked, of_dictionary = with_dictionaries(checked, spec, corpus, text, job)
    n_bytes = (len(checked.labels.tag_names()) - n_tags) * _bytes_for_a_tag(text.layout)
    job.set_aside(n_bytes, 0, "the dictionary's tags", "use fewer tags")
    return text, checked, text.metrics | of_dictionary


def _bytes_for_a_tag(layout: Layout) -> int:
    return _BYTES_PER_TAG * (layout.page_starts[1] + min(layout.n_tokens, SAMPLE_TOKENS))


def load_or_build(corpus: Corpus, text: Text, spec: LabelSpec, job: Job) -> CorpusProfile:
    """The profile of a corpus that has been read as `text`."""
    folder = inductions.profile_folder(corpus, spec, job)
    uri = f"{folder}/profile.arrow"
    if cache.find(folder, int, job.report.say) is not None:
        job.report.say("Reusing the word classes of an earlier run")
        return storage.read(uri, CorpusProfile)

    counts = Counts(text, job)
    counts.count([_BIGRAM, Unit(inductions.WINDOW)])
    classes = inductions.classes_of_words(counts, folder, spec, job)
    uris = _count_neighbours(classes, counts, job)
    sentences, entries = draw_with_entries(corpus, SAMPLE_TOKENS, job)
    buckets.write(entries_uri(corpus, spec, job), [buckets.from_frame(entries.to_frame())])
    forms, lengths = sentences.explode(), sentences.list.len().to_numpy().astype(np.int64)

    def neighbours(block: slice) -> pl.DataFrame:
        return pl.concat(map(pl.DataFrame, files.side_by_side(buckets.read, uris[block], uris[0])))

    # On one thread, sums are taken in one order, so the result is the same on any number of cores.
    with job.report.step("Describing words", 1, "steps") as advance, threadpool_limits(1):
        profile = build_profile(
            text.head, text.n_tokens, classes, neighbours, forms, lengths, text.folding
        )
        advance(1)
    storage.write(uri, profile)
    cache.complete(folder, len(profile.words), int)
    return profile


def entries_uri(corpus: Corpus, spec: LabelSpec, job: Job) -> str:
    return f"{inductions.profile_folder(corpus, spec, job)}/entries.arrow"


def _count_neighbours(classes: Int32s, counts: Counts, job: Job) -> list[str]:
    """Files of the words' neighbours. Of n files, each has every n-th word.

    There are equally many for each block of words, so a block's slice also selects its files.
    """
    folder, parts = f"{job.scratch}/neighbours", counts.parts(_BIGRAM)
    n_blocks = len(blocks_of(len(classes)))
    n_buckets = n_blocks * max(len(parts) // n_blocks, 1)
    classes_uri = f"{folder}/classes.arrow"
    buckets.write(classes_uri, [buckets.from_frame(pl.DataFrame(classes, orient="row"))])
    sent = [f"{folder}/{number}.arrow" for number in range(len(parts))]
    tasks = (
        Task(profile_tasks.count_neighbours, part, classes_uri, counts.text.n_words, uri, n_buckets)
        for part, uri in zip(parts, sent, strict=True)
    )
    job.report.collect("Counting neighbours", job.executor.run(tasks), len(parts))

    inboxes = deliver(sent, n_buckets, f"{folder}/bundles", job)
    merged = [f"{folder}/merged-{number}.arrow" for number in range(n_buckets)]
    merges = (
        Task(profile_tasks.merge_neighbours, inbox, uri)
        for inbox, uri in zip(inboxes, merged, strict=True)
    )
    job.report.collect("Merging neighbours", job.executor.run(merges), n_buckets)
    return merged
