"""The task that finds the evidence of spelling for a run of a large vocabulary's words."""

import polars as pl
import pyarrow as pa

from syntope_core.arrays import Int32s
from syntope_core.wordclasses.search.kinds import kinds_by_spelling
from syntope_core.wordclasses.search.spelling import FeatureValues


def describe_words(vocabulary: pa.RecordBatch, values: FeatureValues) -> tuple[Int32s, Int32s]:
    """The words' rows, as in `SpellingFeatures`, and their kinds."""
    words = pl.DataFrame(vocabulary)
    return values.rows(words), kinds_by_spelling(words).kind_of_word
