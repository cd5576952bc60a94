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
from syntope_jobs.runs.submission import POLL, bound_for
from syntope_workers.runtime.placement import Destination

_RECORDING_TIME = 10  # seconds that a request waits for an earlier one with its idempotency key


_ABANDONED_AFTER = 120  # seconds, after which a run that is still unrecorded never will be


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
            manifest = bound_for(to, draft(), store)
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
            time.sleep(POLL)


def _request_of(manifest: Manifest) -> dict[str, Any]:
    return {"kind": manifest.kind} | rehearsal.spec_of(manifest).model_dump(mode="json")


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
