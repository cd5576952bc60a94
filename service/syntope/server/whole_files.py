"""A limit on the uploads that the server's own process reads whole, to preview or check a job.

It counts every upload that a name leads to, be that a path, a folder, a glob or a link. A text, a
treebank or a dictionary is read in parts, and may be of any size.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from syntope_core.errors import InputError
from syntope_core.io import archives, streams
from syntope_core.io.sources import Source
from syntope_core.store import uploads
from syntope_core.store.runs import RunStore
from syntope_jobs.runs.inputs import Inputs
from syntope_jobs.specs.base import Spec
from syntope_jobs.specs.corpus import EXPECTED_OF_LABELS

LARGEST = 100_000_000  # bytes, unpacked; labels take ten times their size in memory
_OF_LISTS = {*EXPECTED_OF_LABELS, "tag_map", "vocabulary", "partition", "pin", "start"}
_OF_GRIDS = {"grid", "source", "inputs", "outputs", "project"}
_TABLE = re.compile(r"(?i).*\.[ct]sv(\.\w+)?")


def refuse_large(spec: Spec, inputs: Inputs, store: RunStore) -> None:
    size = 0
    for source in _read_whole(spec, inputs):
        if uploads.is_upload(store, source.uri):
            size += _unpacked_size(source, LARGEST - size)
        if size > LARGEST:
            raise InputError(
                f"{posixpath.basename(source.uri)} is too large: a job's uploaded labels, lists "
                f"and tables may have {LARGEST / 1e6:g} MB together, once unpacked"
            )


def _read_whole(spec: Spec, inputs: Inputs) -> Iterator[Source]:
    for option, given in spec.model_dump(include=_OF_LISTS | _OF_GRIDS).items():
        for name in filter(None, given if isinstance(given, list) else [given]):
            with suppress(InputError):  # it may be a run's name; if not, the job will say so
                found = inputs.files([name])
                yield from (it for it in found if option in _OF_LISTS or _TABLE.fullmatch(it.uri))


def _unpacked_size(source: Source, enough: int) -> int:
    """The count stops past `enough`, and at any damage, which is for the reader to report."""
    size = 0
    with suppress(streams.DamagedArchive):
        for member in archives.members(source, streams.stored(source), Counter()):
            for chunk in member.chunks:
                if (size := size + len(chunk)) > enough:
                    return size
    return size
