"""The jobs' part of /metrics. It comes from the store, so it covers jobs that others started.

A scrape lists only the newest runs, and reads the manifest of one that has ended only once.
"""

import threading
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import get_args

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from syntope_core.io import files
from syntope_core.store import upkeep
from syntope_core.store.attempts import Attempt
from syntope_core.store.manifest import Manifest, Status
from syntope_core.store.runs import RunStore, is_id, new_id

_RECENT = timedelta(hours=24)  # for which a run counts after it has ended


class RunMetrics(Collector):
    """The runs that are going on or have ended lately: their statuses, progress and retries."""

    def __init__(self, store: RunStore) -> None:
        self._store = store
        self._known: dict[str, Manifest] = {}  # by id, as of the last scrape
        self._lock = threading.Lock()

    def collect(self) -> Iterator[GaugeMetricFamily]:
        with self._lock:
            runs = self._recent_runs()

        counts = Counter(run.status for run in runs)
        statuses = _gauge("runs", "Runs that are going on, or ended in the last 24 hours", "status")
        for status in get_args(Status):
            statuses.add_metric([status], counts[status])

        retries = _gauge(
            "run_retries", "How often those runs lost a worker or were resumed", "cause"
        )
        retries.add_metric(["worker_died"], sum(run.worker_deaths for run in runs))
        retries.add_metric(["resumed"], sum(run.attempt - 1 for run in runs))

        progress = _gauge(
            "run_progress", "A running job's step, from 0 to 1", "run", "kind", "step"
        )
        for run in runs:
            if run.progress:
                progress.add_metric([run.run, run.kind, run.progress.step], run.progress.done)
        yield from (statuses, retries, progress)

    def _recent_runs(self) -> list[Manifest]:
        store, since = self._store, datetime.now(UTC) - _RECENT
        new = filter(is_id, files.names_in(f"{store.uri}/runs", after=new_id(since)))
        ids = {*new, *upkeep.marked_active(store)}
        # An older run stays in sight for as long as its end is recent, unless it is deleted.
        older = self._known.keys() - ids
        ids.update(run for run in older if files.exists(f"{store.folder(run)}/manifest.json"))
        found = files.side_by_side(self._current, list(ids), store.uri)
        self._known = {
            run.run: run for run in found if run and (run.is_active or run.last_active > since)
        }
        return list(self._known.values())

    def _current(self, run: str) -> Manifest | None:
        """A run's manifest, which is read again only if it may have changed."""
        known = self._known.get(run)
        if known and known.finished:
            next_attempt = Attempt(self._store.uri, run, known.attempt + 1)
            if known.status == "succeeded" or not files.exists(next_attempt.file("json")):
                return known
        return next(self._store.readable_manifests([run]), None)


def _gauge(name: str, about: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"syntope_{name}", about, labels=labels)
