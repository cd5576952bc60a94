"""The `score` job."""

from syntope_core.corpus.vocabulary import UNKNOWN
from syntope_core.units import Unit
from syntope_jobs.corpus import corpora
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.wordclasses import Score
from syntope_jobs.wordclasses.steps import partitions
from syntope_jobs.wordclasses.steps.counts import Counts
from syntope_jobs.wordclasses.steps.scoring import distance_of, score


def run(spec: Score, job: Job) -> Metrics:
    found, spec = partitions.find(spec.partition, spec.corpus, spec, job)
    corpus, unit = corpora.find(spec.corpus, spec, job), Unit.parse(spec.unit)
    executor = job.start(spec)
    loaded, counts = [partition.load(spec, job) for partition in found], Counts(corpus, spec, job)
    assignments = {p.name: p.over(counts.vocabulary["word"]) for p in loaded}
    for partition in loaded:
        if assignments[partition.name].unclassed and UNKNOWN in partition.table["word"]:
            job.report.warn(
                f"{partition.name} has a class for {UNKNOWN}; to put the words that it lacks "
                "there, repeat its --memory, --max-vocabulary or --vocabulary"
            )
    counts.count([unit])
    with executor.pool(spec.device) as pool:
        return counts.metrics | score(assignments, counts, unit, job, pool, distance_of(spec))[0]
