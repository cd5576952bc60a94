"""Reading a part: one of the files that hold a corpus's distinct sequences, with their counts."""

from typing import cast

import pyarrow as pa

from syntope_core.io import buckets
from syntope_core.wordclasses.sequences import Sequences
from syntope_core.wordclasses.trigrams import StoredTrigrams
from syntope_core.wordclasses.windows import Windows

StoredPart = StoredTrigrams | Windows | Sequences


def load(uri: str) -> tuple[StoredPart, int]:
    """A part in the form that its unit is stored in, and its size in bytes."""
    batch = buckets.read(uri)
    if "codes" in batch.schema.names:
        return StoredTrigrams.from_arrow(batch), batch.nbytes
    has_one_width = pa.types.is_fixed_size_list(batch["symbols"].type)
    return (Windows if has_one_width else Sequences).from_arrow(batch), batch.nbytes


def read_windows(uri: str) -> Windows:
    """A part whose unit is a window."""
    part, _ = load(uri)
    return part.windows() if isinstance(part, StoredTrigrams) else cast(Windows, part)


def read_sequences(uri: str) -> Sequences:
    """A part of any unit."""
    part, _ = load(uri)
    part = part.windows() if isinstance(part, StoredTrigrams) else part
    return Sequences.from_windows(part) if isinstance(part, Windows) else part
