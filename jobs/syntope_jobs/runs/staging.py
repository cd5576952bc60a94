"""Copying a job's local input files into an S3 store, where a cluster's nodes can read them."""

import logging
import re
import shutil
from functools import partial

from syntope_core.io import files, sources
from syntope_core.store import cache, input_copies
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore
from syntope_jobs.runs import rehearsal

_SMALL_FILE = 4 << 20  # bytes; many such files are held in memory and sent at once


def staged_manifest(manifest: Manifest, store: RunStore) -> Manifest:
    """Copy a run's local inputs into the store, and return a manifest that reads the copies.

    The copies keep their absolute paths below the cache's folder, so that folders and globs match
    the same files. A model's folder is not copied.
    """
    local = [source for source in manifest.inputs if files.is_local(source["uri"])]
    if not local:
        return manifest
    store.create()
    key = cache.staged_inputs_key(sources=local)
    folder = input_copies.folder_for(store.uri, key, manifest.run)
    earlier_copies = (
        cache.find(folder, dict[str, sources.Source], logging.getLogger("syntope").info) or {}
    )
    present = _copies_in(folder)
    outdated = [
        sources.Source(**source)
        for source in local
        if source["uri"] not in present
        or present[source["uri"]] != earlier_copies.get(source["uri"])
    ]
    small = [source for source in outdated if source.size <= _SMALL_FILE]
    files.side_by_side(partial(_copy, folder=folder), small, folder)
    for source in outdated:
        if source.size > _SMALL_FILE:
            _copy(source, folder)
    copies = _copies_in(folder)
    cache.complete(folder, copies, dict[str, sources.Source])
    resolved = {
        name: f"{folder}/files{uri}"
        if uri.startswith("/") and name not in map(manifest.spec.get, ("model", "teacher"))
        else uri
        for name, uri in manifest.resolved.items()
    }
    allow = manifest.allow and [*manifest.allow, folder]
    return rehearsal.rehearse(
        manifest.model_copy(update={"resolved": resolved, "allow": allow}), store
    )


def _copies_in(folder: str) -> dict[str, sources.Source]:
    """The copies in a staging folder as they are now, by the paths of their originals."""
    filesystem, root = files.locate(f"{folder}/files")
    return {
        path.removeprefix(root): sources.describe(f"s3://{path}", entry)
        for path, entry in filesystem.keys(f"{root}/")
    }


def _copy(original: sources.Source, folder: str) -> None:
    with original.open() as stream, files.writer(f"{folder}/files{original.uri}") as copy:
        shutil.copyfileobj(stream, copy)


def staging_folders(manifest: Manifest, store: RunStore) -> list[str]:
    """The folders of the cache that hold a run's staged inputs."""
    matches = (
        re.match(rf"{re.escape(store.uri)}/cache/inputs/[^/]+", source["uri"])
        for source in manifest.inputs
    )
    return sorted({match[0] for match in matches if match})
