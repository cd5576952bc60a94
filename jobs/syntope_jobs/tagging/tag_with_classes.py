"""`tag --partition`: give every token of a corpus the class of its word."""

from syntope_core.corpus.shards import Corpus
from syntope_core.corpus.words import Folding
from syntope_core.errors import EmptyCorpus
from syntope_core.wordclasses.lexicon import check_size
from syntope_jobs.corpus import corpora
from syntope_jobs.corpus.opening import open_shards
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.tagging import Tag
from syntope_jobs.tagging import after
from syntope_jobs.tagging.steps import token_tables
from syntope_jobs.tagging.steps.unseen_words import classify_words
from syntope_jobs.wordclasses.steps import partitions
from syntope_jobs.wordclasses.steps.counts import read_counts
from syntope_workers.runtime.calls import Task
from syntope_workers.runtime.placement import Workload
from syntope_workers.tagging import classes as class_tasks
from syntope_workers.tagging.classes import WordClasses
from syntope_workers.tagging.token_tables import shard_size


def run(spec: Tag, job: Job) -> Metrics:
    """Choose one class for each word of the corpus, and then write the `tokens` table."""
    [source], spec = partitions.find([str(spec.partition)], spec.corpus, spec, job)
    corpus = corpora.find(spec.corpus, spec, job)
    preview = source.preview(spec, job)
    if preview:
        check_size(preview)
    earlier, spec = after.find(spec, corpus, job.store, job.inputs)
    job.start(spec, Workload(text_bytes=earlier.most_bytes, passes=1))
    sequel = after.left_to_tag(earlier, job.executor, job.report)
    corpus = sequel.corpus
    if not corpus.sources:
        return sequel.record(job, {})

    partition = source.load_first_part(spec, job)
    traced = corpora.traced(corpus, spec)
    try:
        counts = read_counts(corpus, spec, job)
    except EmptyCorpus:
        if not spec.after:
            raise
        # The documents get their rows, although they are empty.
        _write_tokens(traced, None, corpora.folding(spec), earlier.n_sentences, job)
        return sequel.record(job, {})
    words = classify_words(partition, source, counts, job)
    n_unseen_tokens = _write_tokens(traced, words, counts.text.folding, earlier.n_sentences, job)
    if 3 * n_unseen_tokens > counts.text.n_tokens:
        job.report.warn(
            "over a third of the tokens are unseen; check --language and the tokenisation"
        )
    metrics = counts.text.metrics | {
        "classes": len(partition.labels),
        "unseen_words": words.n_unseen_words,
        "unseen_tokens": n_unseen_tokens,
    }
    return sequel.record(job, metrics)


def _write_tokens(
    corpus: Corpus, words: WordClasses | None, folding: Folding, first: int, job: Job
) -> int:
    """Label every token, and return how many were unseen."""
    folder = f"{job.checkpoints.folder}/drafts"
    tasks = (
        Task(
            class_tasks.label_tokens,
            shard,
            folding,
            words,
            token_tables.draft_uri(folder, number),
        )
        for number, shard in enumerate(open_shards(corpus, job, shard_size(corpus.size)))
    )
    shards = []
    with job.report.step("Tagging", corpus.size, "bytes") as advance:
        for shard in job.checkpoints.run_tasks(job.executor, folder, tasks):
            shards.append(shard)
            advance(shard.size)
    token_tables.write(shards, folder, first, ("tag", "probability", "lemma", "features"), job)
    return sum(shard.n_unseen_tokens for shard in shards)
