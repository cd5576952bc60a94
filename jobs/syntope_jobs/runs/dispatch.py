"""A server's part in the queue: it starts a run's driver only once there is room for the run.

Nothing of the queue is in the server's memory, so the next server takes up what the last one left.
If two servers start a driver for one run, only the first driver carries it out.
"""

import logging
import threading
from dataclasses import dataclass, field

from syntope_core.errors import InputError, explain
from syntope_core.io import files
from syntope_core.store.attempts import Attempt, awaits_driver
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore
from syntope_jobs.runs import lifecycle, rehearsal, submission
from syntope_jobs.runs.queue import jobs_at_once, runs_in
from syntope_workers.runtime.jobs_api import JobsApi
from syntope_workers.runtime.placement import Destination

_log = logging.getLogger("syntope")
_IDLE_PAUSE = 15  # seconds between looks for runs that another server has accepted and left


@dataclass
class Dispatcher:
    """Starts the drivers of queued runs, oldest first."""

    store: RunStore
    to: Destination
    _launches: dict[str, threading.Thread] = field(default_factory=dict)  # by run
    _woken: threading.Event = field(default_factory=threading.Event)
    _is_stopped: bool = False
    _started_once: threading.Lock = field(default_factory=threading.Lock)

    def wake(self) -> None:
        """Look at the queue now. Call this at the start, and whenever a run has been added."""
        self._woken.set()
        if self._started_once.acquire(blocking=False):
            threading.Thread(target=self._dispatch, daemon=True).start()

    def stop(self) -> None:
        """Start no more drivers. The runs that wait stay in the store."""
        self._is_stopped = True
        self._woken.set()

    def _dispatch(self) -> None:
        pause = 0.25 if files.is_local(self.store.uri) else 2  # seconds
        last_problem = None
        while not self._is_stopped:
            self._woken.clear()
            try:
                may_be_more = self._launch_what_fits()
                last_problem = None
            except (InputError, OSError) as error:  # the store or the cluster may come back
                may_be_more = True
                if explain(error) != last_problem:
                    last_problem = explain(error)
                    _log.warning("The queue is held up: %s", last_problem)
            self._woken.wait(pause if may_be_more else _IDLE_PAUSE)

    def _launch_what_fits(self) -> bool:
        """Fill the free places. Returns whether runs may still be waiting."""
        self._launches = {run: each for run, each in self._launches.items() if each.is_alive()}
        n_places = jobs_at_once()
        waiting = []
        for run in runs_in(self.to.queue, self.store):
            if awaits_driver(run) and run.run not in self._launches:
                waiting.append(run)
                continue
            n_places -= 1
            if not n_places:
                return True
        if waiting and self.to.jobs_api:
            JobsApi(self.to.jobs_api).check()  # one message, and not one for each run
        for run in waiting[:n_places]:
            if not self._is_stopped:
                launch = threading.Thread(target=self._launch, args=[run], daemon=True)
                self._launches[run.run] = launch
                launch.start()
        return bool(waiting or self._launches)

    def _launch(self, run: Manifest) -> None:
        attempt = Attempt(self.store.uri, run.run, run.attempt)
        try:
            if run.versions["syntope"] == rehearsal.installed_versions()["syntope"]:
                submission.launch(attempt, self.store, self.to)
            elif lifecycle.end(attempt, run, "interrupted"):
                # It was queued before an upgrade. Its next attempt is checked, and recorded, anew.
                submission.reopen(self.store.find(run.run), self.store, self.to)
        except (InputError, OSError) as error:
            _log.warning("Run %s: %s", run.run, explain(error))
            if not isinstance(error, ConnectionError):  # else it waits for the cluster to come back
                submission.give_up(attempt, self.store, error)
