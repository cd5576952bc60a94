"""Starting runs: in this process, in one of their own, or through a cluster's Jobs API."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from syntope_core.errors import Ended, InputError, explain
from syntope_core.io import files
from syntope_core.store.attempts import Attempt, awaits_driver
from syntope_core.store.manifest import Manifest, Status
from syntope_core.store.runs import RunStore
from syntope_jobs.runs import driving, lifecycle
from syntope_jobs.runs.detached import EXIT_STATUS_OF_ERROR
from syntope_jobs.runs.journal import log_lines
from syntope_jobs.runs.progress import Progress
from syntope_jobs.runs.queue import jobs_at_once
from syntope_jobs.runs.staging import staged_manifest
from syntope_jobs.specs import jobfile
from syntope_workers.runtime import shipping
from syntope_workers.runtime.jobs_api import JobsApi
from syntope_workers.runtime.placement import Destination

POLL_SECONDS = 0.25  # between two looks at the store, while waiting for another process


def with_runtime_env(to: Destination, file: str | None) -> Destination:
    """The destination with what the file of --runtime-env holds, once that has been checked."""
    if not file:
        return to
    if not to.jobs_api:
        raise InputError("--runtime-env is for a job that is sent with --ray http://HOST:PORT")
    runtime_env = jobfile.read_runtime_env(file)
    try:
        shipping.check(runtime_env)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    return replace(to, runtime_env=runtime_env)


def record(manifest: Manifest, store: RunStore, to: Destination) -> Attempt:
    """Record a drafted run in the store, and return its first attempt. Call `start` next."""
    return store.add(manifest_for_destination(to, manifest, store))


def reopen(manifest: Manifest, store: RunStore, to: Destination) -> Attempt | None:
    """Add an attempt to a run that was cut short. None if the run only had to be published."""
    return lifecycle.reopen(manifest, store, lambda: manifest_for_destination(to, manifest, store))


def manifest_for_destination(to: Destination, manifest: Manifest, store: RunStore) -> Manifest:
    """The manifest with its destination's status and queue, and with staged inputs if needed."""
    if to.jobs_api:
        JobsApi(to.jobs_api).check()
        if not files.is_local(store.uri):
            manifest = staged_manifest(manifest, store)
    turn = (
        f"Queued for its turn; a running `syntope serve` starts {jobs_at_once()} job(s) at a time"
    )
    placed = {
        "status": "running" if to.is_here else "queued",
        "queue": to.queue,
        "waiting": None if to.is_here else turn,
    }
    return manifest.model_copy(update=placed)


def log_wait(attempt: Attempt, manifest: Manifest) -> None:
    """Begin the log of a queued attempt with what it waits for, unless its driver has begun it."""
    if manifest.waiting:
        files.create(attempt.file("log"), "".join(log_lines(manifest.waiting)).encode())


def launch(attempt: Attempt, store: RunStore, to: Destination) -> None:
    """Start an attempt's driver in a process of its own, on this machine or on a cluster.

    On a cluster, this waits until the driver has checked its inputs.
    """
    ray = "auto" if to.jobs_api else to.ray
    # A Ray job's entry point goes through a shell, so the arguments are percent-encoded.
    arguments = [
        "-P",
        "-m",
        "syntope_jobs.runs.detached",
        *(quote(value, safe="/:") for value in (store.uri, attempt.run, str(attempt.number), ray)),
    ]
    if to.jobs_api:
        cluster, job = JobsApi(to.jobs_api), f"syntope-{attempt.run}-{attempt.number}"
        cluster.submit(job, " ".join(["python", *arguments]), to.runtime_env)
        _await_driver(cluster, job, attempt, store)
        return
    if to.owns_head:
        arguments.append(str(os.getpid()))
    quiet: Any = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
    process = subprocess.Popen([sys.executable, *arguments], start_new_session=True, **quiet)
    threading.Thread(target=process.wait, daemon=True).start()
    with suppress(OSError):  # the driver does the same, but it may die before it can
        attempt.take_up(process.pid)


def give_up(attempt: Attempt, store: RunStore, error: Exception) -> None:
    """End an attempt whose driver could not be started."""
    bad_input = isinstance(error, InputError)
    status: Status = "failed" if bad_input else "interrupted"
    if manifest := store.load(attempt.run):  # else it has been deleted meanwhile
        lifecycle.end(attempt, manifest, status, error=explain(error), bad_input=bad_input)


def _await_driver(cluster: JobsApi, job: str, attempt: Attempt, store: RunStore) -> None:
    """Wait until the driver of a Ray job has checked its inputs or has failed."""
    while True:
        time.sleep(POLL_SECONDS)
        try:
            driver_exit = cluster.driver_exit(job)
        except ConnectionError:
            if awaits_driver(store.find(attempt.run)):
                raise
            return  # the driver has begun, and the store will tell what came of it
        try:
            manifest = store.find(attempt.run)
        except OSError:
            if driver_exit:
                raise
            continue  # the driver may be carrying the run out
        if manifest.status == "failed":
            raise InputError(manifest.error)
        has_checked = manifest.heartbeat and not manifest.heartbeat.is_checking
        if manifest.status != "queued" or manifest.attempt != attempt.number or has_checked:
            return
        if driver_exit and driver_exit.was_killed:
            raise ChildProcessError("the cluster stopped the job's driver as it was starting")
        if driver_exit:
            cause = driver_exit.cause
            if driver_exit.exit_status not in (None, EXIT_STATUS_OF_ERROR):  # it failed to import
                cause = f"install syntope's dependencies on every node ({cause})"
            raise InputError(f"the cluster could not start the job: {cause}")


def follow(run: str, store: RunStore) -> Iterator[str]:
    """Yield the lines of a run's log as they appear, until the run has ended."""
    n_shown = 0
    while True:
        manifest = store.find(run)
        lines = store.log(manifest)
        yield from lines[n_shown:]
        n_shown = len(lines)
        if not manifest.is_active:
            return
        time.sleep(2 * POLL_SECONDS)


def start(attempt: Attempt, store: RunStore, to: Destination, progress: Progress) -> Manifest:
    """Carry out an attempt at its destination, and return the run's manifest.

    Unless the destination is detached, this waits for the run, and raises if it does not succeed.
    """
    if to.is_here:
        return driving.carry_out(attempt, store, progress, to.ray)
    try:
        launch(attempt, store, to)
    except (InputError, OSError) as error:
        give_up(attempt, store, error)
        raise
    if to.detached:
        return store.find(attempt.run)
    progress.say(f"Following run {attempt.run}. It goes on after Ctrl-C; `cancel` stops it")
    for line in follow(attempt.run, store):
        progress.say(line.partition(" ")[2])  # without its timestamp
    manifest = store.find(attempt.run)
    if manifest.status != "succeeded":
        error_type = InputError if manifest.bad_input else Ended
        raise error_type(manifest.error or f"run {manifest.run} is {manifest.status}")
    return manifest
