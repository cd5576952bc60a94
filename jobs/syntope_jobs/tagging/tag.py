"""The `tag` job: give every token of a corpus a class, even if the partition lacks its word."""

from itertools import accumulate

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.arrays import Floats, Int32s
from syntope_core.corpus.shards import Corpus
from syntope_core.io import buckets
from syntope_core.store.manifest import Manifest
from syntope_core.units import Unit
from syntope_core.wordclasses.lexicon import Lexicon, check_size
from syntope_jobs.corpus import corpora
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.tagging import Tag
from syntope_jobs.wordclasses.steps import partitions
from syntope_jobs.wordclasses.steps.counts import Counts
from syntope_jobs.wordclasses.steps.partitions import PartitionSource
from syntope_workers.runtime.calls import ActorCall, Task
from syntope_workers.runtime.executor import map_on_pool
from syntope_workers.tagging import tag as tag_tasks

_BIGRAM = Unit(2)


def run(spec: Tag, job: Job) -> Metrics:
    """Choose one class for each word of the corpus, and then write the `tokens` table."""
    [source], spec = partitions.find([spec.partition], spec.corpus, spec, job)
    corpus = corpora.find(spec.corpus, spec, job)
    preview = source.preview(spec, job)
    if preview:
        check_size(preview)
    job.start(spec)

    partition = source.load(spec, job)
    counts = Counts(corpus, spec, job)
    lexicon = Lexicon.for_vocabulary(partition, counts.vocabulary)
    if lexicon.known.all():
        class_of_word = lexicon.placed()
    else:
        class_of_word = _place_unseen_words(lexicon, source, counts, job)
    labels = pl.Series(lexicon.labels).gather(class_of_word)
    words = counts.vocabulary.select("word", labels.alias("class"), known=lexicon.known)
    if counts.is_restricted:  # a word that was pooled as rare still gets the partition's class
        others = partition.table.join(words, on="word", how="anti")
        words = pl.concat([words, others.with_columns(known=True)])

    n_unseen_tokens = _write_tokens(corpus, words, counts, job)
    if 3 * n_unseen_tokens > counts.tokens:
        job.report.warn(
            "over a third of the tokens are unseen; check --language and the tokenisation"
        )
    return counts.metrics | {
        "classes": len(lexicon.labels),
        "unseen_words": int((~lexicon.known).sum()),
        "unseen_tokens": n_unseen_tokens,
    }


def _write_tokens(corpus: Corpus, words: pl.DataFrame, counts: Counts, job: Job) -> int:
    """Label every token from `words` (word, class, known), and return how many were unseen."""
    lexicon_uri = f"{job.scratch}/lexicon.arrow"
    buckets.write(lexicon_uri, words.to_arrow().to_batches())
    first_sentences = accumulate(counts.sentences, initial=0)
    tasks = (
        Task(
            tag_tasks.label_tokens,
            shard,
            counts.folding,
            lexicon_uri,
            first_sentence,
            job.tables.new_part("tokens"),
        )
        for shard, first_sentence in zip(corpus.shards(), first_sentences, strict=False)
    )
    n_unseen = 0
    with job.report.step("Tagging", corpus.size, "bytes") as advance:
        for n_bytes, n_unseen_in_shard in job.executor.run(tasks):
            n_unseen += n_unseen_in_shard
            advance(n_bytes)
    for source in corpus.sources:
        source.check_unchanged()
    return n_unseen


def _place_unseen_words(
    lexicon: Lexicon, source: PartitionSource, counts: Counts, job: Job
) -> Int32s:
    """Each word's class, where an unseen word's comes from its spelling and its neighbours.

    A neighbour that is itself unseen counts as the class that its spelling alone suggests.
    """
    boundary = len(lexicon.labels)
    first_guesses = {
        "class": np.append(lexicon.placed(), boundary),
        "known": np.append(lexicon.known, True),
    }
    guesses_uri = f"{job.scratch}/guesses.arrow"
    buckets.write(guesses_uri, [pa.record_batch(first_guesses)])
    counts.count([_BIGRAM])
    calls = [
        ActorCall(tag_tasks.count_neighbours, part_uri, guesses_uri, n_classes=boundary + 1)
        for part_uri in counts.parts(_BIGRAM)
    ]
    with job.executor.pool("cpu") as pool:
        parts = job.report.collect("Placing unseen words", map_on_pool(pool, calls), len(calls))

    class_pairs, neighbours = parts[0]
    for more_pairs, more_neighbours in parts[1:]:
        class_pairs = class_pairs + more_pairs
        neighbours = neighbours + more_neighbours
    learnt_pairs = _class_pairs_of_run(source, lexicon.labels, job)
    return lexicon.placed(class_pairs.toarray() + learnt_pairs, neighbours)


def _class_pairs_of_run(source: PartitionSource, labels: list[str], job: Job) -> Floats:
    """How often each class followed each other in the corpus that a run's classes came from.

    With these counts, even a single sentence can be tagged well. The boundary is the last class.
    All are 0 if the partition is not from a run with a `transitions` table.
    """
    boundary = len(labels)
    pairs = np.zeros((boundary + 1, boundary + 1))
    if isinstance(source.origin, Manifest) and "transitions" in source.origin.tables:
        transitions = job.store.table(source.origin, "transitions")
        index_of_class = {int(label): index for index, label in enumerate(labels)}
        indices = pl.col("source", "target").replace_strict(index_of_class, default=boundary)
        rows, columns = transitions.select(indices).to_numpy().T
        pairs[rows, columns] = transitions["count"].to_numpy()
    return pairs
