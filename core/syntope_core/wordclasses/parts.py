"""Reading a part: one of the files that hold a corpus's distinct sequences, with their counts."""

import pyarrow as pa

from syntope_core.io import buckets
from syntope_core.wordclasses import trigrams
from syntope_core.wordclasses.sequences import Sequences
from syntope_core.wordclasses.windows import Windows

_SENTENCES = pa.large_list(pa.int32())


def read_windows(uri: str) -> Windows:
    """A part whose unit is a window."""
    return _windows_in(buckets.read(uri))


def read(uri: str) -> Windows | Sequences:
    """A part of any unit, in the form that is quickest to work on."""
    batch = buckets.read(uri)
    has_sentences = "symbols" in batch.schema.names and batch["symbols"].type == _SENTENCES
    return Sequences.from_arrow(batch) if has_sentences else _windows_in(batch)


def read_sequences(uri: str) -> Sequences:
    """A part of any unit, in the form that all units have."""
    part = read(uri)
    return Sequences.from_windows(part) if isinstance(part, Windows) else part


def _windows_in(batch: pa.RecordBatch) -> Windows:
    return trigrams.unpacked(batch) if trigrams.is_packed(batch) else Windows.from_arrow(batch)
