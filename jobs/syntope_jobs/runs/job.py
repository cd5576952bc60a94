"""What a job's driver is given to work with."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cached_property
from typing import Any

from syntope_core.io import files, streams
from syntope_core.store import cache
from syntope_core.store.attempts import Attempt
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore
from syntope_jobs.runs.checkpoints import Checkpoints
from syntope_jobs.runs.inputs import Inputs
from syntope_jobs.runs.local_scratch import local_scratch
from syntope_jobs.runs.nearby import Nearby
from syntope_jobs.runs.progress import Progress
from syntope_jobs.runs.report import Report
from syntope_jobs.runs.tables import Tables
from syntope_jobs.specs.base import Spec
from syntope_workers.runtime.devices import Device
from syntope_workers.runtime.executor import Executor
from syntope_workers.runtime.placement import Workload

Metrics = dict[str, Any]
StartWorkers = Callable[["Job", Spec, Workload], Executor]
_ROOM_PER_BYTE_OF_TEXT = 32  # for its counts and shuffles. Windows of three take up to 8


class Job:
    """One attempt at a run, as its driver sees it. Each duty belongs to one of its parts:

        inputs        what the spec's names stand for
        report        progress, warnings and timings
        tables        the result's tables
        checkpoints   work that a resumed run need not do again
        nearby        where to make files: in the store, or on the machine for a small job on S3
        executor      the workers, and their memory plan
        device        what to ask the executor for: --device, in view of the job's workload

    A driver first finds and checks its inputs, and then calls `start`. It is rehearsed up to that
    call before the run is recorded, so a mistake that it finds by then leaves nothing in the store.
    """

    def __init__(
        self,
        store: RunStore,
        manifest: Manifest,
        attempt: Attempt | None,
        progress: Progress,
        start_workers: StartWorkers,
    ) -> None:
        """There is no `attempt` in a rehearsal."""
        self.store = store
        self.manifest = manifest
        self.id = manifest.run
        self.is_rehearsal = attempt is None
        self.report = Report(progress)
        self.inputs = Inputs(store, manifest.resolved, manifest.allow, self.report)
        self.resources = ExitStack()  # closed when the driver has finished
        self.nearby = Nearby(store.uri, store.uri)
        self.started_executor: Executor | None = None
        self.device: Device = "cpu"
        self.children: list[Manifest] = []  # the runs that it has carried out itself
        self._cache_folders: set[str] = set()
        self._set_aside: set[str] = set()
        self._attempt = attempt
        self._start_workers = start_workers

    def start(self, spec: Spec, workload: Workload | None = None, passes: int = 1) -> Executor:
        """Bring up the workers.

        By default, the workload is to count all the job's input files, and to make so many `passes`
        over the counts.
        """
        if workload is None:
            sources = list(self.inputs.sources.values())
            workload = Workload(text_bytes=streams.estimated_size(sources), passes=passes)
        nearby = self.nearby
        if workload.is_small_count and not (self.is_rehearsal or files.is_local(self.store.uri)):
            # Before the workers, so that it is removed after they have stopped writing.
            room = _ROOM_PER_BYTE_OF_TEXT * workload.text_bytes
            if folder := self.resources.enter_context(local_scratch(room)):
                nearby = Nearby(folder, self.store.uri)
                self.resources.enter_context(nearby.uploading())
        with self.report.timed("starting"):
            self.started_executor = self._start_workers(self, spec, workload)
        if self.executor.is_on_one_machine:
            self.nearby = nearby
        self.device = workload.device(spec.device)
        spec.explain_device(bool(workload.model_text_bytes), self.report.say)
        return self.started_executor

    @property
    def executor(self) -> Executor:
        if self.started_executor is None:
            raise RuntimeError("a driver has no workers before it has called start")
        return self.started_executor

    @property
    def attempt(self) -> Attempt:
        if self._attempt is None:
            raise RuntimeError("a driver must not write before it has called start")
        return self._attempt

    @property
    def scratch(self) -> str:
        """A folder for files that only this attempt needs. It may be outside the store."""
        return self.nearby(self.attempt.scratch)

    @cached_property
    def tables(self) -> Tables:
        return Tables(self.attempt)

    @cached_property
    def checkpoints(self) -> Checkpoints:
        return Checkpoints(self.attempt)

    def set_aside(self, once: int, per_actor: int, what: str, remedy: str) -> None:
        """Take some bytes out of the memory plan for the rest of the job, or refuse the job."""
        if what in self._set_aside:  # as when the driver is called again
            return
        self._set_aside.add(what)
        executor = self.executor
        self.resources.callback(setattr, executor, "memory", executor.memory)  # for a parent run
        executor.memory = executor.memory.without(once, per_actor, what, remedy)

    def cache_folder(self, kind: cache.Kind, key: str) -> str:
        """A folder for what this job and later ones can share. `store.cache` makes the keys."""
        folder = cache.use(self.store.uri, kind, key, self.id)
        self._cache_folders.add(folder)
        return folder

    def cache_bytes(self) -> int:
        """The size of the caches that the job has used or made, and of its staged inputs."""
        staged = f"{self.store.uri}/cache/inputs/"
        size = sum(each["size"] for each in self.manifest.inputs if each["uri"].startswith(staged))
        for folder in self._cache_folders:
            with suppress(OSError):  # the figure is not worth failing a finished job for
                size += sum(files.tree(folder).values())
        return max([size, *(child.cache_bytes for child in self.children)])  # they share theirs
