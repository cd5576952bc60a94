"""`tag --tagger`: tag a corpus shard by shard, into a run or straight into a CoNLL-U file."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import BinaryIO

from syntope_core.corpus.shards import Corpus
from syntope_core.errors import InputError
from syntope_core.io.sources import unchanged_meanwhile
from syntope_core.store.runs import RunStore
from syntope_core.tagging import conllu
from syntope_core.tagging.tagger import PortableTagger
from syntope_jobs.corpus import corpora
from syntope_jobs.runs.inputs import Inputs
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.runs.rehearsal import placement_of
from syntope_jobs.runs.report import Report
from syntope_jobs.specs.tagging import Tag
from syntope_jobs.tagging.steps import taggers
from syntope_workers.runtime.calls import Task
from syntope_workers.runtime.placement import Workload
from syntope_workers.tagging import tagger as tagger_tasks
from syntope_workers.tagging.tagger import TaggedShard

_FEWEST_TOKENS_TO_DOUBT = 100  # a short text may well be full of unseen words


def run(spec: Tag, job: Job) -> Metrics:
    """Write the table `tokens`.

    A shard's sentences can be numbered only once those before it are counted. So each shard is
    first tagged into a file of its own, and then numbered.
    """
    corpus, tagger, spec = find_corpus_and_tagger(spec, job.store, job.inputs)
    job.start(spec)

    folder = f"{job.checkpoints.folder}/tagged"
    tasks = (
        Task(tagger_tasks.tag_to_file, shard, tagger, f"{folder}/{number}.arrow")
        for number, shard in enumerate(corpus.shards())
    )
    shards = []
    with (
        unchanged_meanwhile(corpus.sources),
        job.report.step("Tagging", corpus.size, "bytes") as advance,
    ):
        for shard in job.checkpoints.run_tasks(job.executor, folder, tasks):
            shards.append(shard)
            advance(shard.size)
    metrics = _summarise(shards, corpus, job.report)

    first_sentences = accumulate((shard.n_sentences for shard in shards[:-1]), initial=0)
    writes = [
        Task(tagger_tasks.write_tokens, f"{folder}/{n}.arrow", first, job.tables.new_part("tokens"))
        for n, first in enumerate(first_sentences)
    ]
    job.report.collect("Writing tokens", job.executor.run(writes), len(writes))
    return metrics | {"tags": len(tagger.model.tags)}


def write_conllu(
    corpus: Corpus, tagger: PortableTagger, spec: Tag, output: BinaryIO, report: Report
) -> Metrics:
    """Tag a corpus into a stream, on the workers that the spec asks for. No run is recorded."""
    placement = placement_of(spec, spec.ray, Workload(text_bytes=corpus.size))
    tasks = (Task(tagger_tasks.tag_to_conllu, shard, tagger) for shard in corpus.shards())
    shards = []
    n_sentences = 0
    with (
        unchanged_meanwhile(corpus.sources),
        placement.start(report.say, [corpus.sources[0].uri]) as executor,
        report.step("Tagging", corpus.size, "bytes") as advance,
    ):
        for shard, sentences in executor.run(tasks):
            numbered = conllu.number_sentences(sentences, n_sentences)
            output.write(numbered["conllu"].str.join("").item().encode())
            shards.append(shard)
            n_sentences += shard.n_sentences
            advance(shard.size)
    return _summarise(shards, corpus, report)


def find_corpus_and_tagger(
    spec: Tag, store: RunStore, inputs: Inputs
) -> tuple[Corpus, PortableTagger, Tag]:
    """Also returns the spec with the tagger's settings."""
    sources = tuple(inputs.files(spec.corpus))
    tagger, spec = taggers.find(str(spec.tagger), spec, store, inputs)
    options = replace(corpora.reading_options(spec), leans_to_raw=True)
    return Corpus(sources, options), tagger, spec


def _summarise(shards: Sequence[TaggedShard], corpus: Corpus, report: Report) -> Metrics:
    """Say how the files were read, and add up the shards' counts."""
    for layout, n_files in sum((shard.read_as for shard in shards), Counter[str]()).items():
        report.say(f"{n_files:,} file(s) were read as {layout}")
    changes = sum((shard.changes for shard in shards), Counter[str]())
    report.warn(*(f"{times:,} {change}" for change, times in changes.items()))

    n_tokens = sum(shard.n_tokens for shard in shards)
    n_unseen = sum(shard.n_unseen_tokens for shard in shards)
    if not n_tokens:
        raise InputError(f"the corpus is empty: there are no words in {corpus.sources[0].uri}")
    if n_tokens >= _FEWEST_TOKENS_TO_DOUBT and 2 * n_unseen > n_tokens:
        report.warn("over half of the tokens are unseen; check the language and --tokenize")
    return {
        "sentences": sum(shard.n_sentences for shard in shards),
        "tokens": n_tokens,
        "unseen_tokens": n_unseen,
    }
