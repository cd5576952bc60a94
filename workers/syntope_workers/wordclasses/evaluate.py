"""The task that counts the gold tags of a shard."""

import pyarrow as pa

from syntope_core.corpus import words
from syntope_core.reading.pieces import Shard
from syntope_core.reading.report import ReadingReport


def count_tags(
    shard: Shard, column: str, folding: words.Folding
) -> tuple[int, pa.Table, ReadingReport]:
    """Count the tags in one `column` of a shard.

    Returns the shard's size in bytes, a table of (word, tag, count), and the report on reading.
    """
    tags, report = words.tag_counts(shard, column, folding)
    return sum(piece.size for piece in shard), tags.to_arrow(), report
