"""Idempotency keys: however often a request is repeated, it makes one run."""

import hashlib
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from syntope_core.errors import Conflict
from syntope_core.io import files
from syntope_core.store.attempts import Attempt
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore
from syntope_jobs.runs import rehearsal
from syntope_jobs.runs.submission import POLL_SECONDS, manifest_for_destination
from syntope_workers.runtime.placement import Destination

_RECORDING_TIME = 10  # seconds that a request waits for an earlier one with its idempotency key
_ABANDONED_AFTER = 120  # seconds, after which a run that is still unrecorded counts as given up


def record_once(
    key: str,
    draft: Callable[[], Manifest],
    request: dict[str, Any],
    store: RunStore,
    to: Destination,
) -> tuple[str, Attempt | None]:
    """Record a run for a request, unless an earlier request with the same key has one.

    Returns the run's id and, only to the request that recorded it, the attempt to launch.

    The first request creates the key's file, with its run's id, a digest of the request, and the
    time. It then records the run, and removes the time from the file. Later requests read the file,
    and wait for that run to appear.

    If the first request dies in between, its run never appears. After `_ABANDONED_AFTER`, later
    requests move on to a new file, named after the key and the abandoned run, and the same steps
    begin again there.
    """
    key_file = store.key_pointer(key)
    digest = hashlib.sha256(repr(request).encode()).hexdigest()
    deadline = time.monotonic() + _RECORDING_TIME
    while True:
        try:
            run, first_digest, *pending_since = files.read(key_file).decode().split()
        except FileNotFoundError:
            manifest = manifest_for_destination(to, draft(), store)
            store.create()
            if files.create(key_file, f"{manifest.run} {digest} {time.time()}".encode()):
                return manifest.run, _record_under(key_file, digest, manifest, store)
            continue
        first_run = store.load(run)
        # The same request gets another digest once its kind of job gains an option. So if the
        # digests differ, the request is also compared with the spec of the first run.
        if first_digest != digest and not (first_run and _request_of(first_run) == request):
            raise Conflict("this Idempotency-Key was already used for a different job")
        if first_run:
            return run, None
        if not pending_since:
            raise Conflict(f"this Idempotency-Key's run {run} was deleted")
        successor = f"{store.key_pointer(key)}.{run}"
        is_abandoned = time.time() - float(pending_since[0]) > _ABANDONED_AFTER
        if is_abandoned or files.exists(successor):
            key_file = successor
        elif time.monotonic() > deadline:
            raise Conflict(f"this Idempotency-Key's run {run} is still being submitted; try again")
        else:
            time.sleep(POLL_SECONDS)


def _request_of(manifest: Manifest) -> dict[str, Any]:
    """A run's spec in the form of a request, with the defaults of this version filled in."""
    return {"kind": manifest.kind} | rehearsal.spec_of(manifest).model_dump(mode="json")


def _record_under(key_file: str, digest: str, manifest: Manifest, store: RunStore) -> Attempt:
    """Record the run of an idempotency key whose file this process has just created."""
    try:
        attempt = store.add(manifest)
    except BaseException:
        files.discard(key_file)
        raise
    with suppress(OSError):  # the run is there, and that is all that other requests look for
        files.write(key_file, f"{manifest.run} {digest}".encode())
    return attempt
