"""A server's queue. A run waits there as a record in the store, and gets its driver in its turn.

Nothing of the queue is in the server's memory, so the next server takes up what the last one left.
If two servers start a driver for one run, only the first driver carries it out.
"""

import logging
import threading
from dataclasses import dataclass, field

from syntope_core.errors import InputError, explain
from syntope_core.io import files
from syntope_core.store import upkeep
from syntope_core.store.attempts import Attempt
from syntope_core.store.runs import RunStore
from syntope_jobs.runs import submission
from syntope_jobs.runs.queue import is_held, jobs_at_once
from syntope_workers.runtime.jobs_api import JobsApi
from syntope_workers.runtime.placement import Destination

_log = logging.getLogger("syntope")
_IDLE_PAUSE = 15  # seconds between looks for runs that another server has accepted and left


@dataclass
class Dispatcher:
    """Starts the drivers of held runs, oldest first."""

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
        held = []
        for run in upkeep.active_runs(self.store):
            if run.queue != self.to.queue:
                continue
            if is_held(run) and run.run not in self._launches:
                held.append(Attempt(self.store.uri, run.run, run.attempt))
                continue
            n_places -= 1
            if not n_places:
                return True
        if held and self.to.jobs_api:
            JobsApi(self.to.jobs_api).check()  # else the whole queue would fail while it is down
        for attempt in held[:n_places]:
            if not self._is_stopped:
                launch = threading.Thread(target=self._launch, args=[attempt], daemon=True)
                self._launches[attempt.run] = launch
                launch.start()
        return bool(held or self._launches)

    def _launch(self, attempt: Attempt) -> None:
        try:
            submission.launch(attempt, self.store, self.to)
        except (InputError, OSError) as error:  # `launch` has put the error in the run's record
            _log.warning("Run %s: %s", attempt.run, explain(error))
