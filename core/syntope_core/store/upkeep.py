"""Deleting runs and caches, without breaking a run that is going on.

    active/<id>[.<attempt>]        marks a run that may be queued or running
    cache/<kind>/<key>/users/<id>  marks a run that used this cache

Cleaning takes no lock and writes nothing, so it cannot hold up a job, and it works on a full disk.
If a job starts to use a cache just as it is removed, the job builds it again. Staged inputs are the
exception: a job submitted in that very moment fails, and has to be submitted again.
"""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import get_args

from syntope_core.errors import Conflict
from syntope_core.io import files
from syntope_core.store import cache, labellings
from syntope_core.store.attempts import Attempt
from syntope_core.store.labellings import Labelling
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore, new_id


def active_runs(store: RunStore) -> Iterator[Manifest]:
    """The runs that are queued or running, oldest first."""
    ids = {marker.partition(".")[0] for marker in files.names_in(f"{store.uri}/active")}
    runs = store.readable_manifests(sorted(ids))
    return (manifest for manifest in runs if manifest.is_active)


def delete(store: RunStore, manifest: Manifest) -> int:
    """Remove a run, unless it is going on or a running job reads it. Returns the bytes freed."""
    if manifest.is_active:
        raise Conflict(f"run {manifest.run} is {manifest.status}; cancel it first")
    for other in active_runs(store):
        if manifest.run in other.resolved.values():
            raise Conflict(f"run {other.run} is {other.status}, and reads run {manifest.run}")
    files.remove(f"{store.folder(manifest.run)}/manifest.json")  # first, so readers see no run
    store.release_name(manifest)
    folders = ("runs", "scratch")
    freed = sum(files.remove(f"{store.uri}/{folder}/{manifest.run}") for folder in folders)
    for number in range(1, manifest.attempt + 1):
        files.remove(Attempt(store.uri, manifest.run, number).active_marker)
    return freed


def clean(store: RunStore, unused_for: timedelta) -> int:
    """Remove scratch and caches that no run has used for `unused_for`. Returns the bytes freed."""
    now = datetime.now(UTC)

    def is_in_use(run: str) -> bool:
        """Whether a run is going on, or was so too recently for its files to be removed."""
        manifest = next(store.readable_manifests([run]), None)
        if manifest is None:
            return False
        beat = manifest.heartbeat and datetime.fromtimestamp(manifest.heartbeat.time, UTC)
        last_active = manifest.finished or beat or manifest.created
        return manifest.is_active or now - last_active < unused_for

    freed = 0
    for run in files.names_in(f"{store.uri}/scratch"):
        # List the folder before checking the run. If a new attempt starts between the check and
        # the removal, its own folder is then not in the list, and it keeps its tables.
        scratch = f"{store.uri}/scratch/{run}"
        names = files.names_in(scratch)
        if not is_in_use(run) and not _awaits_publishing(store, run):
            freed += sum(files.remove(f"{scratch}/{name}") for name in names)
            files.remove_if_empty(scratch)
    being_labelled = {
        folder for id in labellings.ids_in(store) for folder in Labelling(store, id).settings.staged
    }
    for kind in get_args(cache.Kind):
        for key in files.names_in(f"{store.uri}/cache/{kind}"):
            folder = f"{store.uri}/cache/{kind}/{key}"
            users = files.names_in(f"{folder}/users")
            # Inputs are staged before their run is recorded.
            is_being_staged = kind == "inputs" and any(
                _may_yet_be_recorded(store, run, now) for run in users
            )
            if not (is_being_staged or folder in being_labelled or any(map(is_in_use, users))):
                freed += files.remove(folder)
    return freed


def _may_yet_be_recorded(store: RunStore, run: str, now: datetime) -> bool:
    """Whether an id from the last day has no run yet, as while its inputs are being staged."""
    return run > new_id(now - timedelta(days=1)) and not store.load(run)


def _awaits_publishing(store: RunStore, run: str) -> bool:
    """Whether a run's attempt succeeded but was cut short with its tables still in scratch."""
    ending = Attempt.latest(store.uri, run).ending()
    manifest = store.load(run)
    if ending is None or manifest is None:
        return False
    return ending.status == "succeeded" and manifest.status != "succeeded"
