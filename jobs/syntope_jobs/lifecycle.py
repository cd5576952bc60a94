"""The life of a run: recorded when its work starts, and finished in one write of its manifest."""

import hashlib
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from importlib import metadata
from pkgutil import resolve_name
from typing import Any, TypeVar

from syntope_core import files
from syntope_core.corpus import shards, sources
from syntope_core.corpus.sources import Source
from syntope_core.errors import InputError
from syntope_core.store.manifest import Manifest, Status
from syntope_core.store.runs import Part, RunStore, current_user, new_id
from syntope_jobs.progress import Advance, Progress, ticking
from syntope_jobs.specs.base import Spec
from syntope_jobs.tables import SCHEMAS
from syntope_workers.executor import Executor
from syntope_workers.placement import Placement

T = TypeVar("T")
Metrics = dict[str, Any]
# Below this, a second core does not win back the seconds that Ray takes to start.
MUCH_TEXT = 24 << 20


def run(spec: Spec, store: RunStore, progress: Progress) -> Manifest:
    """Run a job to its end. Whatever stops it is recorded, and then raised."""
    driver: Callable[[Spec, Job], Metrics] = resolve_name(spec.driver)
    job = Job(store, progress)
    try:
        with job.resources:
            metrics = driver(spec, job)
    except BaseException as error:
        job.abandon(error)
        raise
    return job.commit(metrics)


class Job:
    """What a driver works with.

    A driver first finds its inputs, then calls `start`. A mistake found before that leaves
    nothing in the store.
    """

    def __init__(self, store: RunStore, progress: Progress) -> None:
        self.store, self.progress = store, progress
        self.resources = ExitStack()
        self._created = datetime.now(UTC)
        self.id = new_id(self._created)
        self.scratch = store.scratch(self.id)
        self._manifest: Manifest | None = None
        self._inputs: dict[str, Source] = {}
        self._warnings: list[str] = []
        self._tables: dict[str, list[str]] = {}
        self._timings: dict[str, float] = {}

    def find(self, names: Sequence[str]) -> list[Source]:
        """The files that some names stand for, recorded as inputs of the run."""
        found, notes = sources.find(names)
        self.warn(*notes)
        self._inputs |= {source.uri: source for source in found}
        return found

    def warn(self, *messages: str) -> None:
        for message in messages:
            if message not in self._warnings:
                self._warnings.append(message)
                self.progress.warn(message)

    def start(self, spec: Spec, large: bool | None = None) -> Executor:
        """Record the run and bring up its workers. By default, a job is as large as its text."""
        if large is None:
            large = shards.estimated_size(list(self._inputs.values())) >= MUCH_TEXT
        placement = Placement.choose(
            spec.ray,
            spec.workers,
            spec.memory,
            spec.device,
            spec.resource_timeout,
            large,
        )
        self.budget, self._bounded = placement.budget, spec.memory is not None
        manifest = Manifest(
            run=self.id,
            name=spec.name,
            kind=spec.kind,
            status="running",
            user=current_user(),
            created=self._created,
            spec={"kind": spec.kind} | spec.model_dump(mode="json"),
            inputs=[asdict(source) for source in self._inputs.values()],
            versions={
                name: metadata.version(name) for name in ("syntope", "ray", "numpy", "numba")
            },
        )
        self.store.add(manifest)
        self._manifest = manifest
        self.progress.say(f"Run {self.id}, {placement}")
        with self._timed("starting"):
            return self.resources.enter_context(placement.start(self.progress.say))

    @contextmanager
    def step(self, label: str, total: float, unit: str) -> Iterator[Advance]:
        with self._timed(label), self.progress.step(label, total, unit) as advance:
            yield advance

    def gather(self, label: str, results: Iterable[T], total: int) -> list[T]:
        """Wait for the results of so many shards, as one step."""
        with self.step(label, total, "shards") as advance:
            return list(ticking(results, advance))

    def require_memory(self, size: int, what: str) -> None:
        """Refuse what an actor cannot cut any smaller, and has no room for under --memory."""
        if self._bounded and size > self.budget:
            raise InputError(
                f"{what} needs {(size - self.budget) / 1e6:,.0f} MB more for each worker; "
                "raise --memory, or lower --workers"
            )

    def cache(self, kind: str, identity: object) -> str:
        """The folder for what this job and later ones can share."""
        return (
            f"{self.store.cache}/{kind}/{hashlib.sha256(repr(identity).encode()).hexdigest()[:32]}"
        )

    def part(self, table: str) -> Part:
        """The next part of a table, for the driver or a worker to write."""
        parts = self._tables.setdefault(table, [])
        parts.append(f"part-{len(parts):05}.parquet")
        return Part(f"{self.store.folder(self.id)}/{table}/{parts[-1]}", SCHEMAS[table])

    def commit(self, metrics: Metrics) -> Manifest:
        return self._finish("succeeded", metrics=metrics, tables=self._tables)

    def abandon(self, error: BaseException) -> None:
        if self._manifest is None:
            files.remove(self.scratch)
            return
        for table in self._tables:
            files.remove(f"{self.store.folder(self.id)}/{table}")
        self.store.release_name(self._manifest)  # so that the mended job can have it
        if not isinstance(error, Exception):
            self._finish("cancelled")
        else:
            known = isinstance(error, InputError)
            self._finish(
                "failed", error=str(error) if known else f"{type(error).__name__}: {error}"
            )

    def _finish(self, status: Status, **outcome: Any) -> Manifest:
        if self._manifest is None:
            raise RuntimeError("the driver returned without starting its run")
        files.remove(self.scratch)
        ending = {
            "finished": datetime.now(UTC),
            "warnings": self._warnings,
            "timings": self._timings,
        }
        manifest = self._manifest.model_copy(update={"status": status} | ending | outcome)
        self.store.save(manifest)
        return manifest

    @contextmanager
    def _timed(self, label: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self._timings[label] = round(self._timings.get(label, 0) + time.perf_counter() - began, 3)
