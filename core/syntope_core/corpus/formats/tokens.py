"""What every format is read into."""

from collections import Counter
from dataclasses import dataclass, field

import polars as pl
import pyarrow as pa

from syntope_core.arrays import Int64s


@dataclass(frozen=True)
class Tokens:
    forms: pa.LargeStringArray  # as written, sentence after sentence
    lengths: Int64s  # of the sentences, none of them empty
    changes: Counter[str]  # what was not read as written, and how often
    tags: dict[str, pl.Series] = field(default_factory=dict)  # upos and xpos, where there are any
    lines: pl.DataFrame | None = None  # of CoNLL-U: every `line`, and whether it `is_token`
