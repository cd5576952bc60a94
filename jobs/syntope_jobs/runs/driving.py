"""Carrying out one attempt at a run: calling its job's driver, and recording how that ended."""

from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext, suppress
from itertools import islice
from typing import Any, NoReturn

from syntope_core import compilation
from syntope_core.errors import DamagedFile, Ended, InputError, StorageError, explain, is_full_disk
from syntope_core.io import files
from syntope_core.store import cache
from syntope_core.store.attempts import Attempt
from syntope_core.store.manifest import Manifest, Status
from syntope_core.store.runs import RunStore
from syntope_jobs.runs import lifecycle, rehearsal
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.runs.journal import Journal
from syntope_jobs.runs.progress import Progress
from syntope_jobs.runs.queue import await_turn
from syntope_jobs.specs.base import Spec
from syntope_workers.runtime.executor import Executor
from syntope_workers.runtime.placement import Workload

_BALLAST = 1 << 17  # bytes that are given back on a full disk, to record the failure with
_MOST_REBUILDS = 2  # of one file; after that, the storage itself is at fault
_INPUTS_CHECKED_ON_NODES = 8


def carry_out(
    attempt: Attempt,
    store: RunStore,
    progress: Progress,
    ray: str | None = None,
    workers: Executor | None = None,
    check: Callable[[], None] | None = None,
) -> Manifest:
    """Run an attempt in this process. Whatever stops it is recorded, and then raised.

    `ray` overrides the spec's. A child run is given its parent's `workers`. A submitted run has a
    `check` to pass first, which may take long enough to need heartbeats.
    """
    manifest = store.find(attempt.run)
    journal = Journal(attempt, manifest, progress)
    journal.is_checking = check is not None

    def start_workers(job: Job, spec: Spec, workload: Workload) -> Executor:
        rehearsal.require_same_inputs(manifest, rehearsal.inputs_of(job))
        if job.started_executor:  # the driver was called again, after a damaged file
            return job.started_executor
        if workers:
            journal.say(f"Run {job.id}")
            return workers
        placement = rehearsal.placement_of(spec, ray or spec.ray, workload)
        again = f", attempt {attempt.number}" if attempt.number > 1 else ""
        journal.say(f"Run {job.id}{again}, {placement}")
        shared = [store.marker, *islice(job.inputs.sources, _INPUTS_CHECKED_ON_NODES)]
        return job.resources.enter_context(placement.start(journal.report_wait, shared))

    job = Job(store, manifest, attempt, journal, start_workers)
    try:
        files.write(attempt.active_marker, b"")
        with journal.beating():
            with journal.watching():
                if files.is_local(store.uri):
                    files.write(f"{attempt.scratch}/ballast", bytes(_BALLAST))
                if check:
                    check()
                    journal.is_checking = False
                await_turn(store, journal)
                # A child run leaves the notice to its parent, so that the user sees it only once.
                with nullcontext() if workers else compilation.announced_to(journal.say):
                    metrics = _call_driver(rehearsal.spec_of(manifest), job)
            succeeded = _record_success(job, journal, metrics)
    except BaseException as error:
        with suppress(OSError):  # the store itself may be what failed
            _record_failure(job, journal, error)
        if not journal.was_stopped:
            raise
        succeeded = False
    if not succeeded:
        _withdraw(job)
    files.discard(attempt.run_scratch)
    return store.find(job.id)


def _call_driver(spec: Spec, job: Job) -> Metrics:
    """Call the job's driver, and call it again each time that it meets a damaged file of ours."""
    driver = spec.load_driver()
    rebuilt: Counter[str] = Counter()
    with job.resources:
        while True:
            try:
                metrics = driver(spec, job)
                job.tables.finish()  # while the workers stop; `job.resources` then waits for it
                return metrics
            except DamagedFile as damage:
                rebuilt[damage.uri] += 1
                if job.attempt.is_over():  # whoever ended it has removed its files
                    raise
                if rebuilt[damage.uri] > _MOST_REBUILDS:
                    raise StorageError(f"{damage}, also after it was written anew") from None
                job.report.say(cache.rebuilding_message(damage))
                cache.invalidate(job.store.uri, damage.uri)
                job.attempt.forget_checkpoints()  # which may say that the file was done
                job.tables.parts.clear()


def _record_success(job: Job, journal: Journal, metrics: Metrics) -> bool:
    """Publish the run's tables and metrics. False if someone else had ended the attempt."""
    if skipped := job.checkpoints.calls_skipped:
        journal.say(f"{skipped:,} shard(s) were kept from earlier attempts")
    used = {"nodes": dict(job.executor.nodes), "cache_bytes": job.cache_bytes()}
    return _record(job, journal, "succeeded", metrics=metrics, tables=job.tables.parts, **used)


def _record_failure(job: Job, journal: Journal, error: BaseException) -> None:
    """Record an error as `failed`, and Ctrl-C or SIGTERM as `cancelled`."""
    attempt = job.attempt
    if attempt.is_over():
        if not attempt.has_succeeded():  # if it has, the error came while it was publishing
            journal.was_stopped = True
        return
    # Bad input at the first attempt leaves nothing worth resuming, and a full disk needs the room.
    bad_input = isinstance(error, InputError)
    is_hopeless = bad_input and attempt.number == 1
    files.discard(attempt.run_scratch if is_hopeless or is_full_disk(error) else attempt.scratch)
    if isinstance(error, Exception):
        cause = {"error": explain(error), "error_class": type(error).__name__}
        _record(job, journal, "failed", **cause, bad_input=bad_input)
    else:
        _record(job, journal, "cancelled")


def _record(job: Job, journal: Journal, status: Status, **outcome: Any) -> bool:
    if job.attempt.is_over():
        return False
    journal.record(f"{status}: {outcome['error']}" if "error" in outcome else status)
    journal.flush()
    report = job.report
    told = {"warnings": report.warnings, "timings": report.timings}
    return lifecycle.end(job.attempt, journal.manifest, status, **told, **outcome)


def _withdraw(job: Job) -> NoReturn:
    """Tidy up and say why, after someone else has cancelled, resumed or deleted the run."""
    attempt, now = job.attempt, job.store.load(job.id)
    may_go_on = now is not None and now.status != "succeeded"
    files.discard(attempt.scratch if may_go_on else attempt.run_scratch)
    if now is None:
        files.discard(job.store.folder(job.id))
        raise Ended(f"run {job.id} was deleted")
    fate = "was cancelled" if now.attempt == attempt.number else "was resumed elsewhere"
    raise Ended(f"run {job.id} {fate}")
