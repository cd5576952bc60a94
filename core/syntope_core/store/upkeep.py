"""Freeing space without breaking a run that is going on.

    active/<id>                    a run that may be going on
    cache/<kind>/<key>/users/<id>  a run that used this cache
    cache/cleaning                 there while a clean-up looks at the users

A run first signs as a user, then waits for any clean-up to end, and only then reads the cache. So
a clean-up either sees the signature, or is over before the run looks.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from syntope_core import files
from syntope_core.errors import Conflict
from syntope_core.store.attempts import Attempt
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore, new_id

_LOCK_LIFE = 600  # seconds; a clean-up renews its lock for each cache, and an older lock is dead


def going_on(store: RunStore) -> Iterator[Manifest]:
    """The runs that are queued or running, oldest first."""
    runs = store.readable(files.names_in(f"{store.uri}/active"))
    return (manifest for manifest in runs if manifest.is_going_on)


def await_cleaning(store: RunStore) -> None:
    while _is_being_cleaned(store):
        time.sleep(0.2)


def use_cache(store: RunStore, kind: str, key: str, run: str) -> str:
    folder = f"{store.uri}/cache/{kind}/{key}"
    while True:
        with suppress(FileNotFoundError):  # a clean-up took the folder from under the signature
            files.write(f"{folder}/users/{run}", b"")
        if not _is_being_cleaned(store) and files.exists(f"{folder}/users/{run}"):
            return folder
        time.sleep(0.2)


def _is_being_cleaned(store: RunStore) -> bool:
    try:
        return time.time() - float(files.read(f"{store.uri}/cache/cleaning")) < _LOCK_LIFE
    except FileNotFoundError:
        return False


def delete(store: RunStore, manifest: Manifest) -> int:
    """Remove a run. Returns the bytes freed."""
    if manifest.is_going_on:
        raise Conflict(f"run {manifest.run} is {manifest.status}; cancel it first")
    for other in going_on(store):
        if manifest.run in other.resolved.values():
            raise Conflict(f"run {other.run} is {other.status}, and reads run {manifest.run}")
    store.release_name(manifest)
    files.remove(f"{store.folder(manifest.run)}/manifest.json")  # from here on it is no run
    folders = ("runs", "scratch", "active")
    return sum(files.remove(f"{store.uri}/{folder}/{manifest.run}") for folder in folders)


def clean(store: RunStore, unused_for: timedelta) -> int:
    """Remove the caches and scratch of runs that ended at least so long ago. Returns the bytes."""
    lock, now = f"{store.uri}/cache/cleaning", datetime.now(UTC)

    def is_needed_by(run: str) -> bool:
        for manifest in store.readable([run]):
            beat = manifest.heartbeat and datetime.fromtimestamp(manifest.heartbeat.time, UTC)
            return (
                manifest.is_going_on
                or now - (manifest.finished or beat or manifest.created) < unused_for
            )
        return False

    if not _is_being_cleaned(store):
        files.remove(lock)
    if not files.create(lock, str(time.time()).encode()):
        raise Conflict("another clean-up of this store is going on")
    freed = 0
    try:
        # Scratch first: it says which shards are done, and some of those lie in the caches.
        for run in files.names_in(f"{store.uri}/scratch"):
            if not is_needed_by(run) and not _awaits_publishing(store, run):
                freed += files.remove(f"{store.uri}/scratch/{run}")
        for kind in ("counts", "vectors", "inputs"):
            for key in files.names_in(f"{store.uri}/cache/{kind}"):
                folder = f"{store.uri}/cache/{kind}/{key}"
                users = files.names_in(f"{folder}/users")
                # Inputs are staged before their run is recorded.
                staging = kind == "inputs" and any(_is_unborn(store, run, now) for run in users)
                if not staging and not any(map(is_needed_by, users)):
                    files.write(lock, str(time.time()).encode())
                    freed += _remove_cache(folder)
    finally:
        files.remove(lock)
    return freed


def _is_unborn(store: RunStore, run: str, now: datetime) -> bool:
    return run > new_id(now - timedelta(days=1)) and not store.load(run)


def _awaits_publishing(store: RunStore, run: str) -> bool:
    ending, manifest = Attempt.latest(store.uri, run).ending(), store.load(run)
    return bool(ending and manifest and ending.status == "succeeded" != manifest.status)


def _remove_cache(folder: str) -> int:
    """The JSON files vouch for the others, so they go first, in case this is cut short."""
    filesystem, path = files.locate(folder)
    markers = [name for name in filesystem.find(path) if name.endswith(".json")]
    freed = sum(files.remove(folder + marker.removeprefix(path)) for marker in markers)
    return freed + files.remove(folder)
