"""The `tag` job: tag a corpus shard by shard, into tables or straight into a file."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from syntope_core.corpus.shards import Corpus
from syntope_core.errors import EmptyCorpus
from syntope_core.reading.report import ReadingReport
from syntope_core.store.runs import RunStore
from syntope_core.tagging.tagger import PortableTagger
from syntope_jobs.corpus import corpora
from syntope_jobs.corpus.opening import open_shards
from syntope_jobs.runs.inputs import Inputs
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.runs.rehearsal import placement_of
from syntope_jobs.runs.report import Report
from syntope_jobs.specs.tagging import Tag
from syntope_jobs.tagging import after, tag_with_classes
from syntope_jobs.tagging.steps import taggers, token_tables
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.tagging import tagger as tagger_tasks
from syntope_workers.tagging.tagger import ActorTagger
from syntope_workers.tagging.token_tables import Draft, TaggedShard

_FEWEST_TOKENS_TO_DOUBT = 100  # a short text may well be full of unseen words
_MOST_UNSEEN_SHARE = 0.75  # an exported tagger of Finnish or Zulu lacks 46% of its own corpus


def run(spec: Tag, job: Job) -> Metrics:
    """Write the tables `tokens` and `documents`.

    A shard's sentences can be numbered only once those before it are counted. So each shard is
    first tagged into a file of its own, and then numbered.
    """
    if spec.partition:
        return tag_with_classes.run(spec, job)
    corpus, portable, spec = find_corpus_and_tagger(spec, job.store, job.inputs)
    tagger, spec = taggers.for_actors(portable, spec, job.inputs)
    earlier, spec = after.find(spec, corpus, job.store, job.inputs)
    job.start(spec, tagger.workload(earlier.most_bytes))
    sequel = after.left_to_tag(earlier, job.executor, job.report)
    corpus = corpora.traced(sequel.corpus, spec)
    if not corpus.sources:
        return sequel.record(job, {})

    shards = []
    with (
        job.executor.pool(tagger.device(job.device)) as pool,
        job.report.step("Tagging", corpus.size, "bytes") as advance,
    ):
        size = tagger.shard_size(corpus.size, pool.is_on_gpus)
        folder = f"{job.checkpoints.folder}/drafts-{size}"  # a resumed run may have another device
        shared = pool.share(tagger)
        calls = (
            ActorCall(
                tagger_tasks.tag_to_scratch, shard, shared, token_tables.draft_uri(folder, number)
            )
            for number, shard in enumerate(open_shards(corpus, job, size))
        )
        for shard in job.checkpoints.feed_pool(pool, folder, calls):
            shards.append(shard)
            advance(shard.size)
    metrics = _summarise(shards, corpus, spec, job.report)

    token_tables.write(shards, folder, earlier.n_sentences, portable.analyser.lacking, job)
    return sequel.record(job, metrics | {"tags": len(tagger.portable.model.tags)})


def stream(
    earlier: after.Earlier,
    tagger: ActorTagger,
    spec: Tag,
    write: Callable[[Iterator[token_tables.Rows]], None],
    report: Report,
) -> Metrics:
    """Tag what is new in a corpus, on the workers that the spec asks for, and record no run.

    `write` draws the rows of each shard, as `token_tables.settled` gives them.
    """
    workload = tagger.workload(earlier.most_bytes)
    placement = placement_of(spec, spec.ray, workload)
    spec.explain_device(bool(workload.model_text_bytes), report.say)
    corpus, shards = earlier.corpus, []

    def report_wait(reason: str | None) -> None:
        if reason:
            report.say(reason)

    with placement.start(report_wait, [corpus.sources[0].uri]) as executor:
        sequel = after.left_to_tag(earlier, executor, report) if spec.after else None
        corpus = sequel.corpus if sequel else corpus
        with (
            executor.pool(tagger.device(placement.device)) as pool,
            report.step("Tagging", corpus.size, "bytes") as advance,
        ):
            shared = pool.share(tagger)
            calls = (
                ActorCall(tagger_tasks.tag, shard, shared)
                for shard in corpus.shards(tagger.shard_size(corpus.size, pool.is_on_gpus))
            )

            def drafts() -> Iterator[tuple[TaggedShard, Draft]]:
                for shard, draft in pool.feed(calls):
                    shards.append(shard)
                    yield shard, draft
                    advance(shard.size)

            rows = token_tables.settled(drafts(), corpus.size, earlier.n_sentences)
            write(sequel.checked(rows) if sequel else rows)
    return _summarise(shards, corpus, spec, report)


def find_corpus_and_tagger(
    spec: Tag, store: RunStore, inputs: Inputs
) -> tuple[Corpus, PortableTagger, Tag]:
    """Also returns the spec with the tagger's settings."""
    sources = tuple(inputs.files(spec.corpus))
    tagger, spec = taggers.find(spec, store, inputs)
    options = replace(corpora.reading_options(spec), leans_to_raw=True)
    return Corpus(sources, options), tagger, spec


def _summarise(shards: Sequence[TaggedShard], corpus: Corpus, spec: Tag, report: Report) -> Metrics:
    """Say how the files were read, and add up the shards' counts."""
    ReadingReport.total(shard.report for shard in shards).tell(report)

    n_tokens = sum(shard.n_tokens for shard in shards)
    n_unseen = sum(shard.n_unseen_tokens for shard in shards)
    if not n_tokens and not spec.after:
        raise EmptyCorpus(f"the corpus is empty: there are no words in {corpus.sources[0].uri}")
    if n_tokens >= _FEWEST_TOKENS_TO_DOUBT and n_unseen > _MOST_UNSEEN_SHARE * n_tokens:
        report.warn(
            f"{n_unseen / n_tokens:.0%} of the tokens are unseen; check the language and --tokenize"
        )
    return {
        "sentences": sum(shard.n_sentences for shard in shards),
        "tokens": n_tokens,
        "unseen_tokens": n_unseen,
    }
