"""Deleting runs and caches, without breaking a run that is going on.

    active/<id>[.<attempt>]        marks a run that may be queued or running
    cache/<kind>/<key>/users/<id>  marks a run that used this cache

A store may share its folder with a user's own files, so only what has syntope's names is removed.

Cleaning takes no lock and writes nothing, so it cannot hold up a job, and it works on a full disk.
If a job starts to use a cache just as it is removed, the job builds it again. For copies of inputs,
which it could not, see `input_copies`.
"""

import re
from collections.abc import Callable, Collection, Iterator
from datetime import UTC, datetime, timedelta
from typing import get_args

from syntope_core.errors import Conflict
from syntope_core.io import files
from syntope_core.store import cache, input_copies, uploads
from syntope_core.store.attempts import Attempt
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore, is_id, new_id

# What syntope writes in a run's folder, beside the manifest.
_FILE_OF_A_RUN = re.compile(r"attempts/\d+\.\w+|\w+/part-\d+\.parquet|(.*/)?\.[0-9a-f]{32}\.draft")


def marked_active(store: RunStore) -> list[str]:
    """The ids of the runs that are queued, running or interrupted, oldest first."""
    return sorted({marker.partition(".")[0] for marker in files.names_in(f"{store.uri}/active")})


def active_runs(store: RunStore) -> Iterator[Manifest]:
    """The runs that are queued or running, oldest first."""
    runs = store.readable_manifests(marked_active(store))
    return (manifest for manifest in runs if manifest.is_active)


def delete(store: RunStore, manifest: Manifest) -> int:
    """Remove a run, unless it is going on or another run needs it. Returns the bytes freed."""
    if manifest.is_active:
        raise Conflict(f"run {manifest.run} is {manifest.status}; cancel it first")
    for other in active_runs(store):
        if manifest.run in other.resolved.values():
            raise Conflict(f"run {other.run} is {other.status}, and reads run {manifest.run}")
    for other in store.manifests() if "files" in manifest.tables else ():
        if other.metrics.get("after") == manifest.run:
            raise Conflict(
                f"run {other.name or other.run} came after run {manifest.name or manifest.run}, "
                "and needs its tokens; delete the later run first"
            )
    folder = store.folder(manifest.run)
    files.remove(f"{folder}/manifest.json")  # first, so readers see no run
    store.release_name(manifest)
    own = {
        uri: size
        for uri, size in files.tree(folder).items()
        if _FILE_OF_A_RUN.fullmatch(uri.removeprefix(f"{folder}/"))
    }
    files.remove_each(list(own))
    files.remove_empty_folders(folder)
    freed = sum(own.values()) + files.remove(f"{store.uri}/scratch/{manifest.run}")
    for number in range(1, manifest.attempt + 1):
        files.remove(Attempt(store.uri, manifest.run, number).active_marker)
    return freed


def clean(store: RunStore, unused_for: timedelta, keep: Collection[str] = ()) -> int:
    """Remove scratch and caches that no run has used for `unused_for`. Returns the bytes freed.

    `keep` has the folders of caches that must stay in any case. A labelling of 0.2.0 has only the
    start of such a folder's name.
    """
    now = datetime.now(UTC)

    def is_in_use(run: str) -> bool:
        """Whether a run is going on, or was so too recently for its files to be removed."""
        manifest = next(store.readable_manifests([run]), None)
        if manifest is None:
            return False
        return manifest.is_active or now - manifest.last_active < unused_for

    def needs_its_inputs(run: str) -> bool:
        """Whether a run is in use, can be resumed, or is yet to be recorded."""
        manifest = next(store.readable_manifests([run]), None)
        if manifest is None:  # inputs are copied first, and that is given a day
            return run > new_id(now - timedelta(days=1))
        return is_in_use(run) or (manifest.status != "succeeded" and not manifest.bad_input)

    freed = uploads.remove_unfinished(store)
    for run in filter(is_id, files.names_in(f"{store.uri}/scratch")):
        # List the files before checking the run. If a new attempt starts between the check and
        # the removal, its own files are then not in the list, and it keeps its tables.
        scratch = f"{store.uri}/scratch/{run}"
        sizes = files.tree(scratch)
        if not is_in_use(run) and not _awaits_publishing(store, run):
            files.remove_each(sorted(sizes, key=lambda uri: not uri.endswith(".record")))
            files.remove_empty_folders(scratch)
            freed += sum(sizes.values())
    for kind in get_args(cache.Kind):
        for key in files.names_in(f"{store.uri}/cache/{kind}"):
            if not (folder := cache.folder_of(store.uri, kind, key)).startswith(tuple(keep)):
                freed += _remove_cache(folder, needs_its_inputs if kind == "inputs" else is_in_use)
    return freed


def _remove_cache(folder: str, is_needed_by: Callable[[str], bool]) -> int:
    """Remove a cache unless a run needs it. A folder that no run has used is not one of ours."""

    def users() -> list[str]:
        return list(filter(is_id, files.names_in(f"{folder}/users")))

    earlier_users = users()
    if not earlier_users or any(map(is_needed_by, earlier_users)):
        return 0
    freed = input_copies.withdraw(folder)
    sizes = files.tree(folder)
    if any(map(is_needed_by, users())):
        return freed
    # The marks of its users go last, so that a later `clean` knows what is left for ours.
    files.remove_each(sorted(sizes, key=lambda uri: uri.startswith(f"{folder}/users/")))
    files.remove_empty_folders(folder)
    return freed + sum(sizes.values())


def _awaits_publishing(store: RunStore, run: str) -> bool:
    """Whether a run's attempt succeeded but was cut short with its tables still in scratch."""
    ending = Attempt.latest(store.uri, run).ending()
    manifest = store.load(run)
    if ending is None or manifest is None:
        return False
    return ending.status == "succeeded" and manifest.status != "succeeded"
