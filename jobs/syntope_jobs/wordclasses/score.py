"""The `score` job: place given partitions in the information space of a corpus."""

from syntope_core.units import Unit
from syntope_jobs.corpus import corpora
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.wordclasses import Score
from syntope_jobs.wordclasses.steps import partitions
from syntope_jobs.wordclasses.steps.assigning import assign
from syntope_jobs.wordclasses.steps.counts import read_counts
from syntope_jobs.wordclasses.steps.scoring import chosen_distance, score


def run(spec: Score, job: Job) -> Metrics:
    """Write the scores, patterns and bags of every partition, and return the first one's scores."""
    sources, spec = partitions.find(spec.partition, spec.corpus, spec, job)
    corpus = corpora.find(spec.corpus, spec, job)
    unit = Unit.parse(spec.unit)
    executor = job.start(spec, passes=len(sources))

    loaded = [source.load_first_part(spec, job) for source in sources]
    counts = read_counts(corpus, spec, job)
    assignments = {partition.name: assign(partition, counts.text, job) for partition in loaded}
    counts.count([unit])
    with executor.pool(job.device) as pool:
        scores = score(assignments, counts, unit, job, pool, chosen_distance(spec))
    return counts.text.metrics | scores[0]
