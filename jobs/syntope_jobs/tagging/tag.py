"""`tag --tagger`: tag a corpus shard by shard, into the table `tokens`."""

from itertools import accumulate

from syntope_jobs.corpus.opening import open_shards
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.tagging import Tag
from syntope_jobs.tagging.steps.taggers import ForActors
from syntope_jobs.tagging.steps.tagging import find_corpus_and_tagger, summarise
from syntope_workers.runtime.calls import ActorCall, Task
from syntope_workers.tagging import tagger as tagger_tasks


def run(spec: Tag, job: Job, for_actors: ForActors) -> Metrics:
    """Write the table `tokens`.

    A shard's sentences can be numbered only once those before it are counted. So each shard is
    first tagged into a file of its own, and then numbered.
    """
    corpus, tagger, spec = find_corpus_and_tagger(spec, job.store, job.inputs, for_actors)
    job.start(spec, tagger.workload(corpus.size))

    folder = f"{job.checkpoints.folder}/tagged"
    calls = (
        ActorCall(tagger_tasks.tag_to_scratch, shard, tagger, f"{folder}/{number}.arrow")
        for number, shard in enumerate(open_shards(corpus, job, tagger.shard_size(corpus.size)))
    )
    shards = []
    with (
        job.executor.pool(tagger.device(job.device)) as pool,
        job.report.step("Tagging", corpus.size, "bytes") as advance,
    ):
        for shard in job.checkpoints.map_on_pool(pool, folder, calls):
            shards.append(shard)
            advance(shard.size)
    metrics = summarise(shards, corpus, job.report)

    first_sentences = accumulate((shard.n_sentences for shard in shards[:-1]), initial=0)
    writes = [
        Task(tagger_tasks.write_tokens, f"{folder}/{n}.arrow", first, job.tables.new_part("tokens"))
        for n, first in enumerate(first_sentences)
    ]
    job.report.collect("Writing tokens", job.executor.run(writes), len(writes))
    return metrics | {"tags": len(tagger.portable.model.tags)}
