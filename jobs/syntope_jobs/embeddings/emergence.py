"""The `emergence` job: Example 12."""

from functools import partial

import pyarrow as pa

from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.embeddings import Emergence
from syntope_workers.embeddings import emergence as emergence_tasks


def run(spec: Emergence, job: Job) -> Metrics:
    conditions = list(dict.fromkeys(spec.conditions))
    executor = job.start(spec, large=len(conditions) > 1)
    calls = [(c, spec.preset, spec.steps, spec.every, spec.seed, spec.device) for c in conditions]
    trained = job.resumable(
        job.kept, emergence_tasks.train, calls, partial(executor.map, device=spec.device)
    )
    traces = job.gather("Training", trained, len(calls))
    metrics: Metrics = {"pairwise_share_start": {}, "pairwise_share_end": {}, "divergence": {}}
    for condition, trace in zip(conditions, traces, strict=True):
        job.part("training_trace").write(pa.Table.from_pylist(trace))
        pairwise = [row for row in trace if row["component"] == "z1:z2"]
        metrics["pairwise_share_start"][condition] = pairwise[0]["share"]
        metrics["pairwise_share_end"][condition] = pairwise[-1]["share"]
        metrics["divergence"][condition] = pairwise[-1]["divergence"]
    return metrics
