"""The middle of a shuffle: from the files that senders wrote to an inbox for each receiver."""

from collections.abc import Sequence

from syntope_core.io import shuffle
from syntope_jobs.runs.job import Job
from syntope_workers.runtime.calls import Task


def deliver(uris: Sequence[str], n_buckets: int, folder: str, job: Job) -> list[shuffle.Inbox]:
    """An inbox for each bucket of the files. A wide shuffle first runs tasks that bundle them.

    The bundles go in `folder`, within the job's checkpoints or scratch. Discard it afterwards.
    """
    rounds, inboxes = shuffle.plan(uris, n_buckets, folder)
    for number, bundles in enumerate(rounds):
        tasks = (Task(shuffle.write_bundle, bundle) for bundle in bundles)
        results = job.checkpoints.run_tasks(job.executor, f"{folder}/round-{number}", tasks)
        job.report.collect("Bundling", results, len(bundles))
    return inboxes
