"""How many submitted runs go on at once. Each driver looks at the store, and waits for its turn.

A server's runs are held in the store until then, and have no driver meanwhile. See `dispatch`.
"""

import os
import time
from itertools import islice

from syntope_core.store import upkeep
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore
from syntope_jobs.runs.journal import Journal


def jobs_at_once() -> int:
    return max(int(os.environ.get("SYNTOPE_JOBS_AT_ONCE", 2)), 1)


def is_held(run: Manifest) -> bool:
    """Whether a run waits for a server to start its driver."""
    return run.status == "queued" and run.heartbeat is None


def await_turn(store: RunStore, journal: Journal) -> None:
    """Wait until there is room for this run in its queue, and then mark it as running.

    A run waits while SYNTOPE_JOBS_AT_ONCE others of the same queue are running or are older than
    it. A run that was not submitted to a queue does not wait.
    """
    manifest = journal.manifest

    def is_ahead(other: Manifest) -> bool:
        if other.queue != manifest.queue or other.run == manifest.run or is_held(other):
            return False
        return other.run < manifest.run or other.status == "running"  # ids sort by time

    def is_full() -> bool:
        ahead = filter(is_ahead, upkeep.active_runs(store))
        return len(list(islice(ahead, jobs_at_once()))) == jobs_at_once()

    def may_still_be_full() -> bool:
        try:
            return is_full()
        except OSError:  # a long wait outlasts a failure of the store, as a heartbeat does
            return True

    if manifest.status == "queued" and is_full():
        journal.report_wait("Waiting for earlier jobs to finish")
        journal.flush()
        while may_still_be_full():
            time.sleep(0.5)
    journal.manifest = manifest.model_copy(update={"status": "running", "waiting": None})
    journal.flush()
