"""The `count` job."""

from syntope_core.units import Unit
from syntope_jobs.corpus import corpora
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.wordclasses import Count
from syntope_jobs.wordclasses.steps.counts import Counts
from syntope_workers.wordclasses import count as count_tasks


def run(spec: Count, job: Job) -> Metrics:
    corpus, unit = corpora.find(spec.corpus, spec, job), Unit.parse(spec.unit)
    executor = job.start(spec)
    counts = Counts(corpus, spec, job)
    counts.count([unit])

    job.part("vocabulary").write(counts.vocabulary.to_arrow())
    calls = [
        (part, counts.vocabulary_uri, job.part("sequences"), job.part("word_bags"))
        for part in counts.parts(unit)
    ]
    job.gather("Writing tables", executor.map(count_tasks.spell, calls), len(calls))
    identity = counts.identity(unit)
    return counts.metrics | {
        "sequences": identity.sequences,
        "distinct_sequences": identity.patterns.total(),
        "distinct_bags": identity.bags.total(),
    }
