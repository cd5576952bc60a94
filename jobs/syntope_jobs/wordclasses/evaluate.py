"""The `evaluate` job."""

from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.wordclasses import Evaluate
from syntope_jobs.wordclasses.steps import gold, partitions


def run(spec: Evaluate, job: Job) -> Metrics:
    [found], spec = partitions.find([spec.partition], spec.gold, spec, job)
    files = gold.find(spec.gold, spec, job, surface=spec.gold_tokens == "surface")
    job.start(spec)
    partition, tags = found.load(spec, job), gold.count_tags(files, spec.gold_column, spec, job)
    sizes = {"tokens": tags["count"].sum(), "classes": partition.table["class"].n_unique()}
    return sizes | gold.judge(partition, tags, job)
