"""A limit on the uploads that the server's own process reads whole, to preview or check a job.

A text, a treebank or a dictionary is read in parts, and may be of any size.
"""

import re
from collections import Counter

from syntope_core.errors import InputError
from syntope_core.io import archives, sources, streams
from syntope_core.store import uploads
from syntope_core.store.runs import RunStore
from syntope_jobs.specs.base import Spec
from syntope_jobs.specs.corpus import EXPECTED_OF_LABELS

LARGEST = 100_000_000  # bytes, unpacked; labels take ten times their size in memory
_OF_LISTS = {*EXPECTED_OF_LABELS, "tag_map", "vocabulary", "partition", "pin", "start"}
_OF_GRIDS = {"grid", "source", "inputs", "outputs", "project"}
_TABLE = re.compile(r"(?i).*\.[ct]sv(\.\w+)?")


def refuse_large(spec: Spec, store: RunStore) -> None:
    size = 0
    for option, given in spec.model_dump(include=_OF_LISTS | _OF_GRIDS).items():
        for name in given if isinstance(given, list) else [given or ""]:
            if (option in _OF_LISTS or _TABLE.fullmatch(name)) and (uri := _upload(name, store)):
                size += _unpacked_size(uri, LARGEST - size)
            if size > LARGEST:
                raise InputError(
                    f"{name} is too large: a job's uploaded labels, lists and tables may have "
                    f"{LARGEST / 1e6:g} MB together, once unpacked"
                )


def _upload(name: str, store: RunStore) -> str | None:
    """Where an upload is. A labelling, and a form that is filled in from a run, name it so."""
    if name.startswith(uploads.PREFIX):
        return uploads.uri_of(store, name)
    return name if "/uploads/" in name and uploads.is_upload(store, name) else None


def _unpacked_size(uri: str, enough: int) -> int:
    """The count stops past `enough`, and at any damage, which is for the reader to report."""
    source, size = sources.describe(uri), 0
    try:
        for member in archives.members(source, streams.stored(source), Counter()):
            for chunk in member.chunks:
                if (size := size + len(chunk)) > enough:
                    return size
    except streams.DamagedArchive:
        pass
    return size
