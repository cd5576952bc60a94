"""Changing a recorded run's status: ending it, cancelling it, and reopening it to be resumed.

rehearsal.draft ─▶ submission.record ─▶ driving.carry_out ─▶ end
                                               ▲              │ failed, cancelled, interrupted
                                               └─── reopen ◀──┘
"""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from syntope_core.errors import Conflict
from syntope_core.io import files
from syntope_core.store.attempts import Attempt
from syntope_core.store.manifest import Manifest, Status
from syntope_core.store.runs import RunStore
from syntope_jobs.runs import rehearsal


def end(attempt: Attempt, manifest: Manifest, status: Status, **outcome: Any) -> bool:
    """End an attempt, with further fields for its manifest. False if it had ended already."""
    ending = {"status": status, "finished": datetime.now(UTC)} | outcome
    ended = attempt.end(manifest.model_copy(update=ending))
    if ended:
        attempt.unmark()
    return ended


def cancel(manifest: Manifest, store: RunStore) -> Manifest:
    """Mark a run as cancelled. Its driver sees that at its next heartbeat, and stops."""
    attempt = Attempt(store.uri, manifest.run, manifest.attempt)
    if manifest.status != "cancelled" and not end(attempt, manifest, "cancelled"):
        status = store.find(manifest.run).status
        raise Conflict(f"run {manifest.run} cannot be cancelled: its status is {status}")
    return store.find(manifest.run)


def reopen(
    manifest: Manifest, store: RunStore, next_manifest: Callable[[], Manifest]
) -> Attempt | None:
    """Claim the next attempt at a run that was cut short.

    If the last attempt had succeeded, and died while publishing its tables, this publishes them
    and returns None.
    """
    if manifest.is_active or manifest.status == "succeeded":
        raise Conflict(f"run {manifest.run} cannot be resumed: its status is {manifest.status}")
    previous = Attempt(store.uri, manifest.run, manifest.attempt)
    if not previous.has_succeeded():
        rehearsal.require_same_inputs(manifest, rehearsal.rehearse(manifest, store).inputs)
    upcoming = next_manifest()
    previous.end(manifest)  # its driver may only be paused, and can then no longer publish
    previous.unmark()
    if (ending := previous.ending()) and ending.status == "succeeded":
        previous.publish(ending)
        return None

    versions = rehearsal.installed_versions()
    fresh = {
        "error": None,
        "error_class": None,
        "bad_input": False,
        "finished": None,
        "versions": versions,
        "name": manifest.name if store.claim_name(manifest) else None,
    }
    following = Attempt(store.uri, manifest.run, manifest.attempt + 1)
    if manifest.versions["syntope"] != versions["syntope"]:
        following.forget_checkpoints()  # another version's may mean something else, or be wrong
    if not following.claim(upcoming.model_copy(update=fresh)):
        raise Conflict(f"someone else has just resumed run {manifest.run}")
    files.discard(previous.scratch)
    return following
