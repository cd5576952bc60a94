"""Freeing space without breaking a run that is going on.

    active/<id>                    a run that may be going on
    cache/<kind>/<key>/users/<id>  a run that used this cache

Cleaning takes no lock and writes nothing, so it cannot hold up a job, and it works on a full disk.
If a job starts to use a cache just as it is removed, the job builds it again. Staged inputs
are the exception: a job submitted in that very moment fails, and has to be submitted again.
"""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import get_args

from syntope_core.errors import Conflict
from syntope_core.io import files
from syntope_core.store import cache
from syntope_core.store.attempts import Attempt
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore, new_id


def going_on(store: RunStore) -> Iterator[Manifest]:
    """The runs that are queued or running, oldest first."""
    runs = store.readable(files.names_in(f"{store.uri}/active"))
    return (manifest for manifest in runs if manifest.is_going_on)


def delete(store: RunStore, manifest: Manifest) -> int:
    """Remove a run. Returns the bytes freed."""
    if manifest.is_going_on:
        raise Conflict(f"run {manifest.run} is {manifest.status}; cancel it first")
    for other in going_on(store):
        if manifest.run in other.resolved.values():
            raise Conflict(f"run {other.run} is {other.status}, and reads run {manifest.run}")
    files.remove(f"{store.folder(manifest.run)}/manifest.json")  # from here on it is no run
    store.release_name(manifest)
    folders = ("runs", "scratch", "active")
    return sum(files.remove(f"{store.uri}/{folder}/{manifest.run}") for folder in folders)


def clean(store: RunStore, unused_for: timedelta) -> int:
    """Remove the caches and scratch of runs that ended at least so long ago. Returns the bytes."""
    now = datetime.now(UTC)

    def is_needed_by(run: str) -> bool:
        manifest = next(store.readable([run]), None)
        if manifest is None:
            return False
        beat = manifest.heartbeat and datetime.fromtimestamp(manifest.heartbeat.time, UTC)
        last_active = manifest.finished or beat or manifest.created
        return manifest.is_going_on or now - last_active < unused_for

    freed = 0
    for run in files.names_in(f"{store.uri}/scratch"):
        # Listed before the run is looked at, so an attempt that starts meanwhile keeps its tables.
        scratch = f"{store.uri}/scratch/{run}"
        left = files.names_in(scratch)
        if not is_needed_by(run) and not _awaits_publishing(store, run):
            freed += sum(files.remove(f"{scratch}/{name}") for name in left)
            files.remove_if_empty(scratch)
    for kind in get_args(cache.Kind):
        for key in files.names_in(f"{store.uri}/cache/{kind}"):
            folder = f"{store.uri}/cache/{kind}/{key}"
            users = files.names_in(f"{folder}/users")
            # Inputs are staged before their run is recorded.
            staging = kind == "inputs" and any(_is_unborn(store, run, now) for run in users)
            if not staging and not any(map(is_needed_by, users)):
                freed += files.remove(folder)
    return freed


def _is_unborn(store: RunStore, run: str, now: datetime) -> bool:
    return run > new_id(now - timedelta(days=1)) and not store.load(run)


def _awaits_publishing(store: RunStore, run: str) -> bool:
    ending, manifest = Attempt.latest(store.uri, run).ending(), store.load(run)
    return bool(ending and manifest and ending.status == "succeeded" != manifest.status)
