"""The queue of submitted runs: those in the store that name the same cluster or machine.

A run is recorded with no driver. `submit` starts one straight away, and a server once there is room
for it (see `dispatch`). Either way, the driver then waits here for its turn.
"""

import os
import time
from collections.abc import Iterator
from itertools import islice

from syntope_core.store import upkeep
from syntope_core.store.attempts import awaits_driver
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore
from syntope_jobs.runs.journal import Journal


def jobs_at_once() -> int:
    return max(int(os.environ.get("SYNTOPE_JOBS_AT_ONCE", 2)), 1)


def runs_in(queue: str | None, store: RunStore) -> Iterator[Manifest]:
    """The runs of a queue that are waiting or running, oldest first."""
    return (run for run in upkeep.active_runs(store) if run.queue == queue)


def await_turn(store: RunStore, journal: Journal) -> None:
    """Wait until there is room for this run in its queue, and then mark it as running.

    A run waits while SYNTOPE_JOBS_AT_ONCE others of the same queue are running or are older than
    it. A run that was not submitted to a queue does not wait.
    """
    manifest = journal.manifest

    def is_ahead(other: Manifest) -> bool:
        if other.run == manifest.run or awaits_driver(other):
            return False
        return other.run < manifest.run or other.status == "running"  # ids sort by time

    def is_full() -> bool:
        ahead = filter(is_ahead, runs_in(manifest.queue, store))
        return len(list(islice(ahead, jobs_at_once()))) == jobs_at_once()

    def may_still_be_full() -> bool:
        try:
            return is_full()
        except OSError:  # a long wait outlasts a failure of the store, as a heartbeat does
            return True

    if manifest.status != "queued":
        return
    if is_full():
        journal.report_wait("Waiting for earlier jobs to finish")
        journal.flush()
        while may_still_be_full():
            time.sleep(0.5)
    journal.manifest = manifest.model_copy(update={"status": "running", "waiting": None})
    journal.flush()
