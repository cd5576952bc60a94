"""Starting runs: in this process, in one of their own, or through a cluster's Jobs API."""

import hashlib
import logging
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from syntope_core.errors import Conflict, Ended, InputError, explain
from syntope_core.io import files, sources
from syntope_core.store import cache
from syntope_core.store.attempts import Attempt
from syntope_core.store.manifest import Manifest, Status
from syntope_core.store.runs import RunStore
from syntope_jobs.runs import lifecycle
from syntope_jobs.runs.progress import Progress
from syntope_workers.runtime.jobs_api import JobsApi

_POLL = 0.25  # seconds
_RECORDING_TIME = 10  # seconds that a request waits for an earlier one with its idempotency key
_ABANDONED_AFTER = 120  # seconds, after which a run that is still unrecorded never will be


@dataclass(frozen=True)
class Destination:
    """Where a run's driver is to be."""

    ray: str
    detached: bool
    sees_local_files: bool = False  # known only of a head that this process started

    @property
    def jobs_api(self) -> str | None:
        address = os.environ.get("RAY_ADDRESS", "") if self.ray == "auto" else self.ray
        return address.rstrip("/") if address.startswith(("http://", "https://")) else None

    @property
    def is_here(self) -> bool:
        return not self.detached and not self.jobs_api

    def marks(self) -> dict[str, Any]:
        if self.is_here:
            return {"status": "running", "queue": None}
        return {"status": "queued", "queue": self.jobs_api or socket.gethostname()}


def record(manifest: Manifest, store: RunStore, to: Destination) -> Attempt:
    """Put a drafted run in the store. `launch` or `lifecycle.carry_out` comes next."""
    return store.add(_bound_for(to, manifest, store))


def reopen(manifest: Manifest, store: RunStore, to: Destination) -> Attempt | None:
    """Like `record`, for a run that was cut short. None if it only needed publishing."""
    return lifecycle.reopen(manifest, store, lambda: _bound_for(to, manifest, store))


def _bound_for(to: Destination, manifest: Manifest, store: RunStore) -> Manifest:
    if to.jobs_api:
        JobsApi(to.jobs_api).check()
        if not to.sees_local_files and not files.is_local(store.uri):
            manifest = _staged(manifest, store)
    return manifest.model_copy(update=to.marks())


def record_once(
    key: str,
    draft: Callable[[], Manifest],
    request: dict[str, Any],
    store: RunStore,
    to: Destination,
) -> tuple[str, Attempt | None]:
    """Of all requests with one idempotency key, only the first gets an attempt to launch.

    The key's file holds the run's id and the request's digest. Until the run is recorded, it also
    holds the time. If the request that wrote it never gets further, the key passes to whichever
    later request first creates a file that is named after that run.
    """
    pointer, digest = store.key_pointer(key), hashlib.sha256(repr(request).encode()).hexdigest()
    deadline = time.monotonic() + _RECORDING_TIME
    while True:
        try:
            run, first_digest, *pending_since = files.read(pointer).decode().split()
        except FileNotFoundError:
            manifest = _bound_for(to, draft(), store)
            store.create()
            if files.create(pointer, f"{manifest.run} {digest} {time.time()}".encode()):
                return manifest.run, _record_under(pointer, digest, manifest, store)
            continue
        first = store.load(run)
        # The digest changes once the kind of job gains an option, so the run has the last word.
        if first_digest != digest and not (first and _request_of(first) == request):
            raise Conflict("this Idempotency-Key was already used for a different job")
        if first:
            return run, None
        if not pending_since:
            raise Conflict(f"this Idempotency-Key's run {run} was deleted")
        successor = f"{store.key_pointer(key)}.{run}"
        is_abandoned = time.time() - float(pending_since[0]) > _ABANDONED_AFTER
        if is_abandoned or files.exists(successor):
            pointer = successor
        elif time.monotonic() > deadline:
            raise Conflict(f"this Idempotency-Key's run {run} is still being submitted; try again")
        else:
            time.sleep(_POLL)


def _request_of(manifest: Manifest) -> dict[str, Any]:
    return {"kind": manifest.kind} | lifecycle.spec_of(manifest).model_dump(mode="json")


def _record_under(pointer: str, digest: str, manifest: Manifest, store: RunStore) -> Attempt:
    """Record the run of an idempotency key whose file this process has just created."""
    try:
        attempt = store.add(manifest)
    except BaseException:
        files.discard(pointer)
        raise
    with suppress(OSError):  # the run is there, and that is all that other requests look for
        files.write(pointer, f"{manifest.run} {digest}".encode())
    return attempt


def _staged(manifest: Manifest, store: RunStore) -> Manifest:
    """Copy the local inputs into the store, in the same tree, where the cluster can see them."""
    local = [source for source in manifest.inputs if files.is_local(source["uri"])]
    if not local:
        return manifest
    store.create()
    folder = cache.use(store.uri, "inputs", cache.staged_inputs_key(sources=local), manifest.run)
    copied = cache.find(folder, dict[str, sources.Source], logging.getLogger("syntope").info) or {}
    copies = {
        source["uri"]: _copy(sources.Source(**source), folder, copied.get(source["uri"]))
        for source in local
    }
    cache.complete(folder, copies, dict[str, sources.Source])
    moved = {
        name: f"{folder}/files{uri}"
        if uri.startswith("/") and name != manifest.spec.get("model")
        else uri
        for name, uri in manifest.resolved.items()
    }
    allow = manifest.allow and [*manifest.allow, folder]
    return lifecycle.rehearse(
        manifest.model_copy(update={"resolved": moved, "allow": allow}), store
    )


def _copy(original: sources.Source, folder: str, earlier: sources.Source | None) -> sources.Source:
    """A file's copy in a staging folder. An earlier one serves if its size and stamp still hold."""
    uri = f"{folder}/files{original.uri}"
    if earlier and files.exists(uri) and sources.describe(uri) == earlier:
        return earlier
    with files.reader(original.uri) as stream, files.writer(uri) as copy:
        shutil.copyfileobj(stream, copy)
        original.check_unchanged()
    return sources.describe(uri)


def staging_folders(manifest: Manifest, store: RunStore) -> list[str]:
    staged = (
        re.match(rf"{re.escape(store.uri)}/cache/inputs/\w+", s["uri"]) for s in manifest.inputs
    )
    return sorted({match[0] for match in staged if match})


def launch(attempt: Attempt, store: RunStore, to: Destination) -> None:
    """Start an attempt's driver elsewhere. On a cluster, wait until it has seen its inputs."""
    files.write(f"{store.uri}/active/{attempt.run}", b"")
    # A Ray job's entry point goes through a shell, so nothing here may mean anything to one.
    ray = "auto" if to.jobs_api else to.ray
    words = [
        "-P",
        "-m",
        "syntope_jobs.runs.detached",
        *(quote(word, safe="/:") for word in (store.uri, attempt.run, str(attempt.number), ray)),
    ]
    try:
        if to.jobs_api:
            python = quote(sys.executable) if to.sees_local_files else "python"
            _submit(JobsApi(to.jobs_api), " ".join([python, *words]), attempt, store)
        else:
            quiet: Any = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
            process = subprocess.Popen([sys.executable, *words], start_new_session=True, **quiet)
            threading.Thread(target=process.wait, daemon=True).start()
    except (InputError, OSError) as error:
        bad_input = isinstance(error, InputError)
        status: Status = "failed" if bad_input else "interrupted"
        lifecycle.end(
            attempt, store.find(attempt.run), status, error=explain(error), bad_input=bad_input
        )
        raise


def _submit(cluster: JobsApi, entrypoint: str, attempt: Attempt, store: RunStore) -> None:
    job = f"syntope-{attempt.run}-{attempt.number}"
    cluster.submit(job, entrypoint)
    while True:
        try:
            output = cluster.output_if_ended(job)
        except ConnectionError:  # the job is on its way, and the store will tell what came of it
            return
        manifest = store.find(attempt.run)
        if manifest.status == "failed":
            raise InputError(manifest.error)
        if manifest.status != "queued" or (manifest.heartbeat and manifest.heartbeat.pid):
            return
        if output is not None:
            if output.endswith(("Killed", "Terminated")):
                raise ChildProcessError("the cluster stopped the job's driver as it was starting")
            if "No module named" in output or "not found" in output:
                output = f"install syntope {manifest.versions['syntope']} on every node ({output})"
            raise InputError(f"the cluster could not start the job: {output}")
        time.sleep(_POLL)


def follow(run: str, store: RunStore) -> Iterator[str]:
    """The lines of a run's log as they come, until it is no longer going on."""
    shown = 0
    while True:
        manifest = store.find(run)
        lines = store.log(manifest)
        yield from lines[shown:]
        shown = len(lines)
        if not manifest.is_going_on:
            return
        time.sleep(2 * _POLL)


def start(attempt: Attempt, store: RunStore, to: Destination, progress: Progress) -> Manifest:
    """Carry out an attempt wherever it is to be, and unless it is detached, wait for it."""
    if to.is_here:
        return lifecycle.carry_out(attempt, store, progress, to.ray)
    launch(attempt, store, to)
    if to.detached:
        return store.find(attempt.run)
    progress.say(f"Following run {attempt.run}. It goes on after Ctrl-C; `cancel` stops it")
    for line in follow(attempt.run, store):
        progress.say(line.partition(" ")[2])
    manifest = store.find(attempt.run)
    if manifest.status != "succeeded":
        failure = InputError if manifest.bad_input else Ended
        raise failure(manifest.error or f"run {manifest.run} is {manifest.status}")
    return manifest
