"""What the routes work with: a store, and the rules for the jobs that are sent to it."""

from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request

from syntope.labellings import storage as labellings
from syntope.server import whole_files
from syntope.server.query_launcher import Launcher
from syntope.server.settings import Settings
from syntope_core.errors import Forbidden
from syntope_core.io import files
from syntope_core.store import upkeep
from syntope_core.store.attempts import Attempt
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore
from syntope_jobs import specs
from syntope_jobs.runs import idempotency, lifecycle, rehearsal, staging, submission
from syntope_jobs.runs.dispatch import Dispatcher
from syntope_jobs.runs.inputs import Inputs
from syntope_jobs.runs.progress import Progress
from syntope_jobs.runs.report import Report
from syntope_jobs.specs.base import Spec
from syntope_workers.runtime.placement import Destination

_QUERIES_AT_ONCE = 4  # each may take --query-memory
_EXPORTS_AT_ONCE = 4  # and pages of tables, each of which holds one batch of rows
_MOST_WAITING = 64  # jobs, each of which the queue has to read


@dataclass(frozen=True)
class Service:
    """The store that a server serves, and the actions that its routes take on it."""

    store: RunStore
    settings: Settings
    destination: Destination | None  # where jobs run; None on a read-only server
    # Queries and exports have threads of their own. So one that waits holds up no other route, and
    # only these few threads keep the memory that Arrow and Polars set aside for each.
    query_threads: Executor = field(default_factory=lambda: ThreadPoolExecutor(_QUERIES_AT_ONCE))
    export_threads: Executor = field(default_factory=lambda: ThreadPoolExecutor(_EXPORTS_AT_ONCE))
    query_launcher: Launcher = field(default_factory=Launcher)
    projects: dict[str, Any] = field(default_factory=dict)  # the open labellings, by id

    @cached_property
    def dispatcher(self) -> Dispatcher:
        return Dispatcher(self.store, self.require_writable())

    def submit(
        self, job: dict[str, Any], idempotency_key: str | None, also_allowed: Sequence[str] = ()
    ) -> Manifest:
        """Check a job against the server's rules, and put it in the queue.

        `also_allowed` are folders of the store that the server itself has given the job.
        """
        destination = self.require_writable()
        if "store" in job or "runtime_env" in job or job.get("ray", "auto") != "auto":
            raise Forbidden("the server decides a job's store, ray and runtime_env; leave them out")
        spec = specs.build(job.pop("kind", None), job)
        request = {"kind": spec.kind} | spec.model_dump(mode="json")
        _refuse_remote_code(request)

        def draft() -> Manifest:
            if len(list(upkeep.active_runs(self.store))) >= _MOST_WAITING:
                raise HTTPException(429, f"{_MOST_WAITING} jobs are going on; try again later")
            return self._rehearsed(spec, also_allowed)

        attempt: Attempt | None
        if idempotency_key:
            run, attempt = idempotency.record_once(
                idempotency_key, draft, request, self.store, destination
            )
        else:
            attempt = submission.record(draft(), self.store, destination)
            run = attempt.run
        return self._enqueue(run, attempt)

    def cancel(self, reference: str) -> Manifest:
        self.require_writable()
        return lifecycle.cancel(self.store.find(reference), self.store)

    def resume(self, reference: str) -> Manifest:
        """Continue a run under this server's rules, whoever started it."""
        destination = self.require_writable()
        manifest = self.store.find(reference)
        _refuse_remote_code(manifest.spec)
        allow = [*self.allowed_prefixes, *staging.staging_folders(manifest, self.store)]
        if labelling := labellings.id_of_round(manifest.resolved.values()):
            allow.append(f"{self.store.uri}/labels/{labelling}/rounds")
        self.refuse_large(rehearsal.spec_of(manifest), allow)  # a glob may find more by now
        attempt = submission.reopen(
            manifest.model_copy(update={"allow": allow}), self.store, destination
        )
        return self._enqueue(manifest.run, attempt)

    def rehearse(self, job: dict[str, Any], also_allowed: Sequence[str]) -> Manifest:
        """Check a job as `submit` would, and record nothing."""
        options = {name: value for name, value in job.items() if name != "kind"}
        return self._rehearsed(specs.build(job["kind"], options), also_allowed)

    def _rehearsed(self, spec: Spec, also_allowed: Sequence[str]) -> Manifest:
        self.refuse_large(spec, also_allowed)
        return rehearsal.draft(spec, self.store, [*self.allowed_prefixes, *also_allowed])

    def inputs(self, also_allowed: Sequence[str] = ()) -> Inputs:
        """Finds files under the rules for a job that this server is sent."""
        return Inputs(self.store, {}, [*self.allowed_prefixes, *also_allowed], Report(Progress()))

    def refuse_large(self, spec: Spec, also_allowed: Sequence[str] = ()) -> None:
        """To be called before this process reads a job's labels, lists or grids."""
        whole_files.refuse_large(spec, self.inputs(also_allowed), self.store)

    @property
    def allowed_prefixes(self) -> list[str]:
        return list(map(files.absolute, self.settings.allow))

    @property
    def is_writable(self) -> bool:
        return self.destination is not None

    def require_writable(self) -> Destination:
        """Raise Forbidden on a read-only server, and else return where its jobs run."""
        if self.destination is None:
            raise Forbidden("this server is read-only")
        # The next server may have another port or, in a container, another host name.
        return replace(self.destination, machine="serve")

    def _enqueue(self, run: str, attempt: Attempt | None) -> Manifest:
        """Have the attempt started in its turn, if there is one, and return the run's record."""
        try:
            manifest = self.store.find(run)
            if attempt:
                submission.log_wait(attempt, manifest)
        finally:
            self.dispatcher.wake()
        return manifest


def _refuse_remote_code(spec: dict[str, Any]) -> None:
    if spec.get("trust_remote_code"):
        raise Forbidden("a submitted job cannot turn on trust_remote_code")


async def _current_service(request: Request) -> Service:
    return request.app.state.service


# A route that declares a parameter of this type is handed the application's service.
CurrentService = Annotated[Service, Depends(_current_service)]
