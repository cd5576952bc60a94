"""The queue of submitted runs. It has no server: each waiting driver looks at the store."""

import os
import time
from itertools import islice

from syntope_core.store import upkeep
from syntope_core.store.runs import RunStore
from syntope_jobs.runs.journal import Journal


def await_turn(store: RunStore, journal: Journal) -> None:
    """A submitted job waits for the older ones that were sent to the same place."""
    mine, at_once = journal.manifest, max(int(os.environ.get("SYNTOPE_JOBS_AT_ONCE", 2)), 1)

    def is_crowded() -> bool:
        others = (m for m in upkeep.going_on(store) if m.queue == mine.queue and m.run != mine.run)
        ahead = (m for m in others if m.run < mine.run or m.status == "running")
        return len(list(islice(ahead, at_once))) == at_once

    if mine.status == "queued" and is_crowded():
        journal.say("Waiting for earlier jobs to finish")
        while is_crowded():
            time.sleep(0.5)
    journal.manifest = mine.model_copy(update={"status": "running"})
    journal.flush()
