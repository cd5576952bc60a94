"""Checking a job before it is recorded, by running its driver up to the call of `Job.start`.

By then the driver has found its inputs and checked its options. So bad input is refused with
nothing in the store, and every name in the spec is resolved once, where the user gave it.
"""

import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from importlib import metadata
from typing import Any, NoReturn

from syntope_core.errors import Conflict, InputError
from syntope_core.io import files
from syntope_core.io.sources import Source, first_changed
from syntope_core.store import cache
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore, current_user, new_id
from syntope_core.versions import version_of
from syntope_jobs import specs
from syntope_jobs.runs.job import Job
from syntope_jobs.runs.progress import Progress
from syntope_jobs.specs.base import Spec
from syntope_workers.runtime.placement import Placement, Workload, uses_a_cluster


@dataclass
class _ReachedStart(Exception):
    """Ends a rehearsal. The driver may have added settings to the spec, from runs that it reads."""

    spec: Spec
    workload: Workload


def draft(
    spec: Spec, store: RunStore, allow: Sequence[str] | None = None, **inherited: Any
) -> Manifest:
    """The manifest of a new run that has passed its rehearsal. It is not yet in the store.

    `allow` lists the only folders that the job may read. `inherited` has the fields that a child
    run takes from its parent.
    """
    now = datetime.now(UTC)
    manifest = Manifest(
        run=new_id(now),
        name=spec.name,
        kind=spec.kind,
        status="queued",
        user=current_user(),
        created=now,
        spec={},
        allow=None if allow is None else list(allow),
        versions=installed_versions(),
    )
    if allow is None and not inherited and "-" in spec.names():
        manifest.resolved["-"] = _save_standard_input(store, manifest.run)
    return rehearse(manifest.model_copy(update=inherited), store, spec)


def rehearse(manifest: Manifest, store: RunStore, spec: Spec | None = None) -> Manifest:
    """The manifest with the spec, files and runs that the driver has found when it calls start."""
    job = Job(store, manifest, None, Progress(), _stop_at_start)
    spec = spec or spec_of(manifest)
    try:
        with job.resources:
            spec.load_driver()(spec, job)
    except _ReachedStart as reached:
        spec = reached.spec
        if not uses_a_cluster(spec.ray):  # so a missing GPU or too little --memory shows now
            placement_of(spec, spec.ray, reached.workload)
        found = {
            "spec": {"kind": spec.kind} | spec.model_dump(mode="json"),
            "inputs": inputs_of(job),
            "resolved": job.inputs.resolved,
        }
        return manifest.model_copy(update=found)
    raise RuntimeError("the driver returned without calling start")


def _stop_at_start(job: Job, spec: Spec, workload: Workload) -> NoReturn:
    raise _ReachedStart(spec, workload)


def _save_standard_input(store: RunStore, run: str) -> str:
    """Copy standard input into the store, where workers and later attempts can read it."""
    _require_a_pipe()
    store.create()
    uri = f"{cache.use(store.uri, 'inputs', run, run)}/standard-input"
    copy_standard_input(uri)
    return uri


def copy_standard_input(uri: str) -> None:
    _require_a_pipe()
    with files.writer(uri) as copy:
        shutil.copyfileobj(sys.stdin.buffer, copy)


def _require_a_pipe() -> None:
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError("- stands for standard input, and nothing is piped to it")


def spec_of(manifest: Manifest) -> Spec:
    options = {name: value for name, value in manifest.spec.items() if name != "kind"}
    return specs.build(manifest.kind, options)


def placement_of(spec: Spec, ray: str, workload: Workload) -> Placement:
    return Placement.choose(
        ray,
        spec.workers,
        spec.memory,
        spec.device,
        spec.resource_timeout,
        workload,
        spec.memory_per_node,
    )


def installed_versions() -> dict[str, str]:
    """Of syntope and its main libraries. With `--ray off`, Ray need not be installed."""
    versions = {name: version_of(name) for name in ("syntope", "numpy", "numba")}
    with suppress(metadata.PackageNotFoundError):
        versions["ray"] = version_of("ray")
    return versions


def inputs_of(job: Job) -> list[dict[str, Any]]:
    """The files that a driver has found, as the manifest lists them."""
    return [asdict(source) for source in job.inputs.sources.values()]


def require_same_inputs(manifest: Manifest, now: list[dict[str, Any]]) -> None:
    """Refuse to go on with a run if one of its files has changed, come or gone."""
    before = [Source(**source) for source in manifest.inputs]
    if changed := first_changed(before, [Source(**source) for source in now]):
        raise Conflict(
            f"{changed.uri} has changed since run {manifest.run} was made; start a new run"
        )
