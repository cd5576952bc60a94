"""Getting one bucket from each of many files, at a cost that stays in step with the data.

In a shuffle, each of M senders writes a file with a bucket for each of R receivers. Read directly,
that is M × R pieces, so ten times the text would take a hundred times the requests. So a wide
shuffle first goes through rounds of *bundling*. A bundle joins a run of buckets from some files
into one file. It copies about as many bytes as one sender wrote, and it does not decode them.

    M files of R buckets ── a round ──▶ for each run of R / F buckets, M / F files

F is the most files that one task reads. Receivers get their batches in the order of the senders,
however many rounds there were.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import pyarrow as pa

from syntope_core.arrays import ranges_of
from syntope_core.io import buckets, files, sealed

# A round copies every byte once more. A local piece takes 0.1 ms, so there it pays much later.
_MOST_FILES_ON_S3 = files.REQUESTS_AT_ONCE
_MOST_FILES_ON_DISK = 1024


@dataclass(frozen=True)
class Inbox:
    """Where one receiver's rows are: in the same section of each of some files."""

    uris: Sequence[str]
    section: int

    def read(self) -> list[pa.RecordBatch]:
        """The batch from each sender, in their order."""
        pieces = _read_together(self.uris, range(self.section, self.section + 1))
        return [batch for [piece] in pieces for batch in buckets.batches_in(piece)]


@dataclass(frozen=True)
class Bundle:
    """A file to be written. Each of its sections joins one section from each of some files."""

    uris: Sequence[str]
    sections: range
    output_uri: str


def write_bundle(bundle: Bundle) -> None:
    """The task of a round of bundling."""
    sections_of_files = _read_together(bundle.uris, bundle.sections)
    with sealed.writer(bundle.output_uri) as output:
        for pieces in zip(*sections_of_files, strict=True):
            for piece in pieces:
                output.write(piece)
            output.end_section()


def plan(
    uris: Sequence[str], n_buckets: int, folder: str, most_files: int | None = None
) -> tuple[list[list[Bundle]], list[Inbox]]:
    """The rounds of bundles to write in `folder`, if any, and then each bucket's inbox."""
    most_files = most_files or (
        _MOST_FILES_ON_DISK if files.is_local(folder) else _MOST_FILES_ON_S3
    )
    rounds: list[list[Bundle]] = []
    # Each run of buckets, as the files that hold it and its number of buckets.
    runs = [(uris, n_buckets)]
    # Bundles for a few receivers would take as many requests as they save.
    while len(runs[0][0]) > most_files and runs[0][1] > 2 * math.sqrt(most_files):
        bundles: list[Bundle] = []
        shorter_runs = []
        for run_uris, run_length in runs:
            groups = ranges_of(len(run_uris), most_files)
            for sections in ranges_of(run_length, math.ceil(run_length / most_files)):
                outputs = []
                for group in groups:
                    outputs.append(f"{folder}/{len(rounds)}-{len(bundles)}.arrow")
                    inputs = run_uris[group.start : group.stop]
                    bundles.append(Bundle(inputs, sections, outputs[-1]))
                shorter_runs.append((outputs, len(sections)))
        rounds.append(bundles)
        runs = [*shorter_runs]
    return rounds, [Inbox(run_uris, i) for run_uris, length in runs for i in range(length)]


def _read_together(uris: Sequence[str], sections: range) -> list[list[pa.Buffer]]:
    """Some sections of each file. On S3, the requests wait side by side."""
    read = partial(sealed.read_sections, sections=sections)
    return files.side_by_side(read, uris, uris[0]) if uris else []
