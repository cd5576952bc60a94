"""The `emergence` job: Example 12."""

import pyarrow as pa

from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.decompose import Emergence
from syntope_workers.embeddings import emergence as emergence_tasks
from syntope_workers.runtime.calls import Task
from syntope_workers.runtime.placement import Workload


def run(spec: Emergence, job: Job) -> Metrics:
    """Train a transformer under each condition, and record how its components' shares change."""
    conditions = list(dict.fromkeys(spec.conditions))
    executor = job.start(spec, Workload(trainings=len(conditions)))
    tasks = [
        Task(emergence_tasks.train, c, spec.preset, spec.steps, spec.every, spec.seed, job.device)
        for c in conditions
    ]
    trained = job.checkpoints.run_tasks(executor, job.checkpoints.folder, tasks, job.device)
    traces = job.report.collect("Training", trained, len(tasks))
    metrics: Metrics = {"pairwise_share_start": {}, "pairwise_share_end": {}, "divergence": {}}
    for condition, trace in zip(conditions, traces, strict=True):
        job.tables.new_part("training_trace").write(pa.Table.from_pylist(trace))
        pairwise = [row for row in trace if row["component"] == "z1:z2"]
        metrics["pairwise_share_start"][condition] = pairwise[0]["share"]
        metrics["pairwise_share_end"][condition] = pairwise[-1]["share"]
        metrics["divergence"][condition] = pairwise[-1]["divergence"]
    return metrics
