"""The `evaluate` job."""

from syntope_jobs import gold, partitions
from syntope_jobs.job import Job, Metrics
from syntope_jobs.specs.corpus import Evaluate


def run(spec: Evaluate, job: Job) -> Metrics:
    sources = gold.find(spec.gold, job)
    found = partitions.find(spec.partition, sources, job)
    spec = partitions.with_their_settings(spec, [found])
    executor = job.start(spec)
    partition = found.load(spec.case, job, executor)
    tags = gold.count_tags(sources, spec.gold_column, spec.case, job, executor)
    sizes = {"tokens": tags["count"].sum(), "classes": partition.classes["class"].n_unique()}
    return sizes | gold.judge(partition, tags, job)
