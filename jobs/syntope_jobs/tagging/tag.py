"""The `tag` job."""

from itertools import accumulate

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.arrays import Floats, Int32s
from syntope_core.io import buckets
from syntope_core.store.manifest import Manifest
from syntope_core.units import Unit
from syntope_core.wordclasses.lexicon import Lexicon, check_size
from syntope_jobs.corpus import corpora
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.tagging import Tag
from syntope_jobs.wordclasses.steps import partitions
from syntope_jobs.wordclasses.steps.counts import Counts
from syntope_jobs.wordclasses.steps.partitions import Found
from syntope_workers.runtime.calls import ActorCall, Task
from syntope_workers.runtime.executor import map_on_pool
from syntope_workers.tagging import tag as tag_tasks


def run(spec: Tag, job: Job) -> Metrics:
    [found], spec = partitions.find([spec.partition], spec.corpus, spec, job)
    corpus = corpora.find(spec.corpus, spec, job)
    if preview := found.preview(spec, job):
        check_size(preview)
    executor = job.start(spec)
    partition, counts = found.load(spec, job), Counts(corpus, spec, job)
    lexicon = Lexicon.for_vocabulary(partition, counts.vocabulary)
    classes = lexicon.placed() if lexicon.known.all() else _in_context(lexicon, found, counts, job)
    labels = pl.Series(lexicon.labels).gather(classes)
    words = counts.vocabulary.select("word", labels.alias("class"), known=lexicon.known)
    if counts.is_restricted:  # a word that is rare here keeps the class that the partition gives it
        others = partition.table.join(words, on="word", how="anti")
        words = pl.concat([words, others.with_columns(known=True)])
    buckets.write(uri := f"{job.scratch}/lexicon.arrow", words.to_arrow().to_batches())

    firsts = accumulate(counts.sentences, initial=0)
    tasks = (
        Task(tag_tasks.label, shard, counts.folding, uri, first, job.tables.new_part("tokens"))
        for shard, first in zip(corpus.shards(), firsts, strict=False)
    )
    unseen = 0
    with job.report.step("Tagging", corpus.size, "bytes") as advance:
        for size, more in executor.run(tasks):
            unseen += more
            advance(size)
    for source in corpus.sources:
        source.check_unchanged()
    if 3 * unseen > counts.tokens:
        job.report.warn(
            "over a third of the tokens are unseen; check --language and the tokenisation"
        )
    placed = {"unseen_words": int((~lexicon.known).sum()), "unseen_tokens": unseen}
    return counts.metrics | {"classes": len(lexicon.labels)} | placed


def _in_context(lexicon: Lexicon, found: Found, counts: Counts, job: Job) -> Int32s:
    """An unseen word's unseen neighbours count as what their spelling suggests."""
    size, uri = len(lexicon.labels) + 1, f"{job.scratch}/guesses.arrow"
    guesses = {
        "class": np.append(lexicon.placed(), size - 1),
        "known": np.append(lexicon.known, True),
    }
    buckets.write(uri, [pa.record_batch(guesses)])
    counts.count([Unit(2)])
    calls = [ActorCall(tag_tasks.neighbours, part, uri, size) for part in counts.parts(Unit(2))]
    with job.executor.pool("cpu") as pool:
        seen = job.report.collect(
            "Placing unseen words",
            map_on_pool(pool, calls),
            len(calls),
        )
    pairs, beside = (sum(matrices[1:], matrices[0]) for matrices in zip(*seen, strict=True))
    return lexicon.placed(pairs.toarray() + _learnt_pairs(found, lexicon.labels, job), beside)


def _learnt_pairs(found: Found, labels: list[str], job: Job) -> Floats:
    """The pairs in the corpus that a run's classes came from, so that one sentence is enough."""
    pairs = np.zeros((len(labels) + 1, len(labels) + 1))
    if isinstance(found.origin, Manifest) and "transitions" in found.origin.tables:
        table = job.store.table(found.origin, "transitions")
        number = {int(label): k for k, label in enumerate(labels)}
        ends = table.select(pl.col("source", "target").replace_strict(number, default=len(labels)))
        pairs[tuple(ends.to_numpy().T)] = table["count"].to_numpy()
    return pairs
