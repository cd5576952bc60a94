"""What a job's driver works with."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

from syntope_core.errors import InputError
from syntope_core.io import files, streams
from syntope_core.store import cache
from syntope_core.store.attempts import Attempt
from syntope_core.store.manifest import Manifest
from syntope_core.store.parts import Part
from syntope_core.store.runs import RunStore
from syntope_core.store.schemas import SCHEMAS
from syntope_jobs.runs.inputs import Inputs
from syntope_jobs.runs.progress import Advance, Progress, ticking
from syntope_jobs.specs.base import Spec
from syntope_workers.runtime.checkpoints import once
from syntope_workers.runtime.executor import Calls, Executor

T = TypeVar("T")
Metrics = dict[str, Any]
# Below this, a second core does not win back the seconds that Ray takes to start.
MUCH_TEXT = 24 << 20

Starter = Callable[[Spec, bool], Executor]


class Job:
    """A driver first finds and checks its inputs, and then calls `start`.

    It is rehearsed up to that call before a run is recorded or resumed, so a mistake that it finds
    by then leaves nothing in the store.
    """

    def __init__(
        self,
        store: RunStore,
        manifest: Manifest,
        attempt: Attempt | None,
        progress: Progress,
        starter: Starter,
    ) -> None:
        self.store, self.manifest, self.progress = store, manifest, progress
        self.id, self.is_rehearsal = manifest.run, attempt is None
        self._attempt, self._starter = attempt, starter
        self.inputs = Inputs(store, manifest.resolved, manifest.allow, self.warn)
        self.resources = ExitStack()
        self.warnings: list[str] = []
        self.tables: dict[str, list[str]] = {}
        self.timings: dict[str, float] = {}
        self.run_child: Callable[[Spec], Manifest]  # as a run of its own, on the same workers
        self.executor_started = False
        self.shards_kept = 0  # from earlier attempts

    @property
    def attempt(self) -> Attempt:
        if self._attempt is None:
            raise RuntimeError("a driver must not write before it has called start")
        return self._attempt

    @property
    def scratch(self) -> str:
        return self.attempt.scratch

    @property
    def kept(self) -> str:
        """Scratch that a resumed run finds again."""
        return self.attempt.kept

    def warn(self, *messages: str) -> None:
        for message in messages:
            if message not in self.warnings:
                self.warnings.append(message)
                self.progress.warn(message)

    def start(self, spec: Spec, large: bool | None = None) -> Executor:
        """Bring up the workers. By default, a job is as large as its text."""
        if large is None:
            large = streams.estimated_size(list(self.inputs.sources.values())) >= MUCH_TEXT
        with self._timed("starting"):
            self.executor = self._starter(spec, large)
        self.executor_started = True
        return self.executor

    @contextmanager
    def step(self, label: str, total: float, unit: str) -> Iterator[Advance]:
        with self._timed(label), self.progress.step(label, total, unit) as advance:
            yield advance

    def gather(self, label: str, results: Iterable[T], total: int) -> list[T]:
        """Wait for the results of so many shards, as one step."""
        with self.step(label, total, "shards") as advance:
            return list(ticking(results, advance))

    def resumable(
        self,
        folder: str,
        function: Callable[..., T],
        calls: Calls,
        map: Callable[..., Iterator[Any]] | None = None,
    ) -> Iterator[T]:
        """Map a function, but skip the calls that an earlier attempt has finished.

        They leave their results in `folder`, which must go when their output does.
        """
        marked = ((f"{folder}/done/{i}.record", function, call) for i, call in enumerate(calls))
        for result, was_kept in (map or self.executor.map)(once, marked):
            self.shards_kept += was_kept
            yield result

    def discard(self, folder: str) -> None:
        """Remove what is kept and no longer needed, unless a later attempt has taken over."""
        if not self.attempt.is_over():
            files.discard(f"{folder}/done")
            files.discard(folder)

    def require_memory(self, size: int, what: str) -> None:
        """Refuse what an actor cannot cut any smaller, and has no room for under --memory."""
        if (shares := self.executor.shares).is_bounded and size > shares.budget:
            raise InputError(
                f"{what} needs {(size - shares.budget) / 1e6:,.0f} MB more for each worker; "
                "raise --memory, or lower --workers"
            )

    def cache(self, kind: cache.Kind, key: str) -> str:
        """The folder for what this job and later ones can share."""
        return cache.use(self.store.uri, kind, key, self.id)

    def written(self, table: str) -> list[str]:
        """The files of a table so far."""
        return [f"{self.scratch}/tables/{table}/{part}" for part in self.tables[table]]

    def part(self, table: str) -> Part:
        """The next part of a table, for the driver or a worker to write."""
        parts = self.tables.setdefault(table, [])
        parts.append(f"part-{len(parts):05}.parquet")
        return Part(f"{self.scratch}/tables/{table}/{parts[-1]}", SCHEMAS[table])

    @contextmanager
    def _timed(self, label: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self.timings[label] = round(self.timings.get(label, 0) + time.perf_counter() - began, 3)
