"""The `evaluate` job: compare a partition's classes with gold tags, token by token."""

from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.wordclasses import Evaluate
from syntope_jobs.wordclasses.steps import gold, partitions


def run(spec: Evaluate, job: Job) -> Metrics:
    """Write the confusion table, and return the measures of agreement."""
    [source], spec = partitions.find([spec.partition], spec.gold, spec, job)
    gold_files = gold.find(spec.gold, spec, job, surface=spec.gold_tokens == "surface")
    job.start(spec)

    partition = source.load(spec, job)
    tags = gold.count_tags(gold_files, spec.gold_column, spec, job)
    sizes = {"tokens": tags["count"].sum(), "classes": partition.table["class"].n_unique()}
    return sizes | gold.judge(partition, tags, job)
