"""`tag --tagger -o`: tag a corpus straight into CoNLL-U, with no run."""

from typing import BinaryIO

from syntope_core.corpus.shards import Corpus
from syntope_core.tagging import conllu
from syntope_jobs.runs.job import Metrics
from syntope_jobs.runs.rehearsal import placement_of
from syntope_jobs.runs.report import Report
from syntope_jobs.specs.tagging import Tag
from syntope_jobs.tagging.steps.tagging import summarise
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.tagging import tagger as tagger_tasks
from syntope_workers.tagging.tagger import ActorTagger


def write_conllu(
    corpus: Corpus, tagger: ActorTagger, spec: Tag, output: BinaryIO, report: Report
) -> Metrics:
    """Tag a corpus into a stream, on the workers that the spec asks for. No run is recorded."""
    workload = tagger.workload(corpus.size)
    placement = placement_of(spec, spec.ray, workload)
    spec.explain_device(bool(workload.model_text_bytes), report.say)
    calls = (
        ActorCall(tagger_tasks.tag_to_conllu, shard, tagger)
        for shard in corpus.shards(tagger.shard_size(corpus.size))
    )
    shards = []
    n_sentences = 0

    def report_wait(reason: str | None) -> None:
        if reason:
            report.say(reason)

    with (
        placement.start(report_wait, [corpus.sources[0].uri]) as executor,
        executor.pool(tagger.device(placement.device)) as pool,
        report.step("Tagging", corpus.size, "bytes") as advance,
    ):
        for shard, sentences in pool.map(calls):
            numbered = conllu.number_sentences(sentences, n_sentences)
            output.write(numbered["conllu"].str.join("").item().encode())
            shards.append(shard)
            n_sentences += shard.n_sentences
            advance(shard.size)
    return summarise(shards, corpus, report)
