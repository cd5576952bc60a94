"""The result that every format's reader gives."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.arrays import Bools, Int64s
from syntope_core.reading.report import ReadingReport
from syntope_core.reading.tracing import Trace


@dataclass(frozen=True)
class Tokens:
    """The tokens of a piece or a shard, as they are written, and where their sentences end."""

    written: pa.Array  # [tokens]: the `forms`, as strings or as numbers with a dictionary
    lengths: Int64s  # [sentences]: the number of tokens in each, which is never 0
    report: ReadingReport
    # "upos" and "xpos", where the file has them -> [tokens]. With the option `analyses`, also
    # "lemma" and "features", which are null where they are not given.
    tags: dict[str, pl.Series] = field(default_factory=dict)
    # Only for CoNLL-U, so that it can be written back: every `line`, and whether it `is_token`.
    lines: pl.DataFrame | None = None
    # Only for raw prose, so that its spaces can be written back: [tokens].
    space_after: Bools | None = None
    is_fixed: pl.Series | None = None  # only for a list of words: [tokens]
    trace: Trace | None = None  # only with the option `tracing`

    @cached_property
    def forms(self) -> pa.LargeStringArray:
        """[tokens]: sentence after sentence, before any folding."""
        return self.written.cast(pa.large_string())


def sentence_lengths(numbers: pl.Series) -> Int64s:
    """From a number for each token, which changes where a sentence starts."""
    return numbers.rle().struct["len"].to_numpy().astype(np.int64)
