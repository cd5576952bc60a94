"""The life of a run: rehearsed, recorded, carried out by one attempt or several, and ended."""

import errno
import os
import shutil
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import partial
from importlib import metadata
from itertools import islice
from pkgutil import resolve_name
from typing import Any, NoReturn

from syntope_core.errors import Conflict, DamagedFile, Ended, InputError, StorageError, explain
from syntope_core.io import files
from syntope_core.store import cache
from syntope_core.store.attempts import Attempt
from syntope_core.store.manifest import Manifest, Status
from syntope_core.store.runs import RunStore, current_user, new_id
from syntope_jobs import specs
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.runs.journal import Journal
from syntope_jobs.runs.progress import Progress
from syntope_jobs.runs.queue import await_turn
from syntope_jobs.specs.base import Spec
from syntope_workers.runtime.executor import Executor
from syntope_workers.runtime.placement import Placement

_BALLAST = 1 << 17  # bytes that are given back on a full disk, to record the failure with
_MOST_REBUILDS = 2  # of one file; after that, the storage itself is at fault


@dataclass
class _Rehearsed(Exception):
    spec: Spec
    large: bool


def spec_of(manifest: Manifest) -> Spec:
    return specs.build(manifest.kind, {k: v for k, v in manifest.spec.items() if k != "kind"})


def _drive(spec: Spec, job: Job) -> Metrics:
    """Call the job's driver, and call it again each time that it meets a damaged file of ours."""
    driver: Callable[[Spec, Job], Metrics] = resolve_name(spec.driver)
    rebuilt: Counter[str] = Counter()
    with job.resources:
        while True:
            try:
                return driver(spec, job)
            except DamagedFile as damage:
                rebuilt[damage.uri] += 1
                if job.attempt.is_over():  # whoever ended it has removed its files
                    raise
                if rebuilt[damage.uri] > _MOST_REBUILDS:
                    raise StorageError(f"{damage}, also after it was written anew") from None
                job.progress.say(cache.rebuilding(damage))
                cache.invalidate(job.store.uri, damage.uri)
                job.attempt.forget_checkpoints()  # which may say that the file was done
                job.tables.clear()


def _versions() -> dict[str, str]:
    return {name: metadata.version(name) for name in ("syntope", "ray", "numpy", "numba")}


def _placement(spec: Spec, ray: str, large: bool) -> Placement:
    return Placement.choose(
        ray, spec.workers, spec.memory, spec.device, spec.resource_timeout, large
    )


def draft(
    spec: Spec, store: RunStore, allow: Sequence[str] | None = None, **inherited: Any
) -> Manifest:
    """The manifest of a new run that has passed its rehearsal. Nothing is written."""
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
        versions=_versions(),
    )
    if allow is None and not inherited and "-" in spec.names():
        manifest.resolved["-"] = _spooled(store, manifest.run)
    return rehearse(manifest.model_copy(update=inherited), store, spec)


def _spooled(store: RunStore, run: str) -> str:
    """Standard input as a file in the store, where workers and later attempts can read it."""
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError("- stands for standard input, and nothing is piped to it")
    store.create()
    uri = f"{cache.use(store.uri, 'inputs', run, run)}/standard-input"
    with files.writer(uri) as copy:
        shutil.copyfileobj(sys.stdin.buffer, copy)
    return uri


def rehearse(manifest: Manifest, store: RunStore, spec: Spec | None = None) -> Manifest:
    """Run the driver up to its `start`, and note what it found."""

    def stop(spec: Spec, large: bool) -> NoReturn:
        raise _Rehearsed(spec, large)

    job = Job(store, manifest, None, Progress(), stop)
    try:
        _drive(spec or spec_of(manifest), job)
    except _Rehearsed as rehearsed:
        spec = rehearsed.spec
        if spec.ray in ("off", "local") or (spec.ray == "auto" and "RAY_ADDRESS" not in os.environ):
            _placement(spec, spec.ray, rehearsed.large)
        found = {
            "spec": {"kind": spec.kind} | spec.model_dump(mode="json"),
            "inputs": [asdict(source) for source in job.inputs.sources.values()],
            "resolved": job.inputs.resolved,
        }
        return manifest.model_copy(update=found)
    raise RuntimeError("the driver returned without calling start")


def require_same_inputs(manifest: Manifest, now: list[dict[str, Any]]) -> None:
    for source in [*manifest.inputs, *now]:
        if source not in now or source not in manifest.inputs:
            raise Conflict(
                f"{source['uri']} has changed since run {manifest.run} was made; start a new run"
            )


def reopen(
    manifest: Manifest, store: RunStore, next_manifest: Callable[[], Manifest]
) -> Attempt | None:
    """The next attempt at a run that was cut short. None if it only needed publishing."""
    if manifest.is_going_on or manifest.status == "succeeded":
        raise Conflict(f"run {manifest.run} cannot be resumed: its status is {manifest.status}")
    previous = Attempt(store.uri, manifest.run, manifest.attempt)
    if not (ending := previous.ending()) or ending.status != "succeeded":
        require_same_inputs(manifest, rehearse(manifest, store).inputs)
    upcoming = next_manifest()
    previous.end(manifest)
    if (ending := previous.ending()) and ending.status == "succeeded":
        previous.publish(ending)
        return None
    fresh = {
        "error": None,
        "bad_input": False,
        "finished": None,
        "versions": _versions(),
        "name": manifest.name if store.claim_name(manifest) else None,
    }
    following = Attempt(store.uri, manifest.run, manifest.attempt + 1)
    if manifest.versions["syntope"] != _versions()["syntope"]:
        following.forget_checkpoints()  # another version's may mean something else, or be wrong
    if not following.claim(upcoming.model_copy(update=fresh)):
        raise Conflict(f"someone else has just resumed run {manifest.run}")
    files.discard(previous.scratch)
    return following


def cancel(manifest: Manifest, store: RunStore) -> Manifest:
    """Its driver, if it has one, sees this at its next heartbeat and stops."""
    attempt = Attempt(store.uri, manifest.run, manifest.attempt)
    if manifest.status != "cancelled" and not end(attempt, manifest, "cancelled"):
        status = store.find(manifest.run).status
        raise Conflict(f"run {manifest.run} cannot be cancelled: its status is {status}")
    return store.find(manifest.run)


def end(attempt: Attempt, manifest: Manifest, status: Status, **outcome: Any) -> bool:
    ending = {"status": status, "finished": datetime.now(UTC)} | outcome
    if ended := attempt.end(manifest.model_copy(update=ending)):
        files.discard(f"{attempt.store}/active/{attempt.run}")
    return ended


def carry_out(
    attempt: Attempt,
    store: RunStore,
    progress: Progress,
    ray: str | None = None,
    workers: Executor | None = None,
) -> Manifest:
    """Be an attempt's driver. Whatever stops it is recorded, and then raised."""
    manifest = store.find(attempt.run)
    journal = Journal(attempt, manifest, progress)

    def start(spec: Spec, large: bool) -> Executor:
        require_same_inputs(manifest, [asdict(source) for source in job.inputs.sources.values()])
        if job.executor_started:  # the driver was called again, after a damaged file
            return job.executor
        if workers:
            journal.say(f"Run {job.id}")
            return workers
        placement = _placement(spec, ray or spec.ray, large)
        again = f", attempt {attempt.number}" * (attempt.number > 1)
        journal.say(f"Run {job.id}{again}, {placement}")
        shared = [store.marker, *islice(job.inputs.sources, 8)]
        return job.resources.enter_context(placement.start(journal.say, shared))

    job = Job(store, manifest, attempt, journal, start)
    job.run_child = partial(_run_child, job)
    try:
        files.write(f"{store.uri}/active/{job.id}", b"")
        with journal.beating():
            with journal.watching():
                ballast = bytes(_BALLAST * files.is_local(store.uri))
                files.write(f"{attempt.scratch}/ballast", ballast)
                await_turn(store, journal)
                metrics = _drive(spec_of(manifest), job)
            if job.shards_kept:
                journal.say(f"{job.shards_kept:,} shard(s) were kept from earlier attempts")
            outcome = {"metrics": metrics, "tables": job.tables, "nodes": dict(job.executor.nodes)}
            succeeded = _finish(job, journal, "succeeded", **outcome)
    except BaseException as error:
        with suppress(OSError):  # the store itself may be what failed
            _abandon(job, journal, error)
        if not journal.was_stopped:
            raise
        succeeded = False
    if not succeeded:
        _withdraw(job)
    files.discard(job.kept)
    return store.find(job.id)


def _run_child(parent: Job, spec: Spec) -> Manifest:
    """A parent that is resumed finds its children again, and resumes the one that was cut short."""
    store, marks = parent.store, {"status": "running", "queue": None}
    pointers = f"{parent.kept}/children"
    ids = (files.read(f"{pointers}/{name}").decode() for name in files.names_in(pointers))
    if child := next((c for c in store.readable(ids) if c.spec["name"] == spec.name), None):
        if child.is_going_on:  # its heartbeat may have outlived the parent's by a moment
            parent.progress.say(f"Waiting for run {child.run}, which seems to be going on")
        while child.is_going_on:
            time.sleep(0.5)
            child = store.find(child.run)
        again = partial(child.model_copy, update=marks)
        attempt = None if child.status == "succeeded" else reopen(child, store, again)
    else:
        own = parent.manifest
        inherited = {"resolved": own.resolved, "user": own.user, "parent": own.run}
        child = draft(spec, store, own.allow, **inherited, **marks)
        files.write(f"{pointers}/{child.run}", child.run.encode())
        attempt = store.add(child)
    if attempt:
        carry_out(attempt, store, parent.progress, workers=parent.executor)
    return store.find(child.run)


def _finish(job: Job, journal: Journal, status: Status, **outcome: Any) -> bool:
    if job.attempt.is_over():
        return False
    journal.record(f"{status}: {outcome['error']}" if "error" in outcome else status)
    journal.flush()
    return end(
        job.attempt, journal.manifest, status, warnings=job.warnings, timings=job.timings, **outcome
    )


def _abandon(job: Job, journal: Journal, error: BaseException) -> None:
    if job.attempt.is_over():
        journal.was_stopped |= not _has_won(job)
        return
    # Bad input at the first attempt leaves nothing worth resuming, and a full disk needs the room.
    bad_input = isinstance(error, InputError)
    hopeless = bad_input and job.attempt.number == 1
    is_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
    files.discard(job.kept if hopeless or is_full else job.scratch)
    if not isinstance(error, Exception):
        _finish(job, journal, "cancelled")
    else:
        _finish(job, journal, "failed", error=explain(error), bad_input=bad_input)


def _has_won(job: Job) -> bool:
    ending = job.attempt.ending()
    return ending is not None and ending.status == "succeeded"


def _withdraw(job: Job) -> NoReturn:
    """Leave a run that someone else has cancelled, resumed or deleted as they have it."""
    now = job.store.load(job.id)
    files.discard(job.scratch if now and now.status != "succeeded" else job.kept)
    if now is None:
        files.discard(job.store.folder(job.id))
        raise Ended(f"run {job.id} was deleted")
    fate = "was cancelled" if now.attempt == job.attempt.number else "was resumed elsewhere"
    raise Ended(f"run {job.id} {fate}")
