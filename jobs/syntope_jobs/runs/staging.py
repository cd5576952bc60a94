"""Copying a job's local input files into an S3 store, where a cluster's nodes can read them."""

import logging
import re
import shutil

from syntope_core.io import files, sources
from syntope_core.store import cache
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore
from syntope_jobs.runs import rehearsal


def staged_manifest(manifest: Manifest, store: RunStore) -> Manifest:
    """Copy a run's local inputs into the store, and return a manifest that reads the copies.

    The copies keep their absolute paths below the cache's folder, so that folders and globs match
    the same files. A model's folder is not copied.
    """
    local = [source for source in manifest.inputs if files.is_local(source["uri"])]
    if not local:
        return manifest
    store.create()
    folder = cache.use(store.uri, "inputs", cache.staged_inputs_key(sources=local), manifest.run)
    earlier_copies = (
        cache.find(folder, dict[str, sources.Source], logging.getLogger("syntope").info) or {}
    )
    copies = {
        source["uri"]: _copy(sources.Source(**source), folder, earlier_copies.get(source["uri"]))
        for source in local
    }
    cache.complete(folder, copies, dict[str, sources.Source])
    resolved = {
        name: f"{folder}/files{uri}"
        if uri.startswith("/") and name != manifest.spec.get("model")
        else uri
        for name, uri in manifest.resolved.items()
    }
    allow = manifest.allow and [*manifest.allow, folder]
    return rehearsal.rehearse(
        manifest.model_copy(update={"resolved": resolved, "allow": allow}), store
    )


def _copy(original: sources.Source, folder: str, earlier: sources.Source | None) -> sources.Source:
    """Copy a file into a staging folder, unless the `earlier` copy is still there, unchanged."""
    uri = f"{folder}/files{original.uri}"
    if earlier and files.exists(uri) and sources.describe(uri) == earlier:
        return earlier
    with files.reader(original.uri) as stream, files.writer(uri) as copy:
        shutil.copyfileobj(stream, copy)
        original.check_unchanged()
    return sources.describe(uri)


def staging_folders(manifest: Manifest, store: RunStore) -> list[str]:
    """The folders of the cache that hold a run's staged inputs."""
    matches = (
        re.match(rf"{re.escape(store.uri)}/cache/inputs/\w+", source["uri"])
        for source in manifest.inputs
    )
    return sorted({match[0] for match in matches if match})
