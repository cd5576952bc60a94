"""The task that counts the gold tags of a shard."""

from collections import Counter

import pyarrow as pa

from syntope_core.corpus import words
from syntope_core.reading.pieces import Shard


def count_tags(
    shard: Shard, column: str, folding: words.Folding
) -> tuple[int, pa.Table, Counter[str]]:
    """Count the tags in one `column` of a shard.

    Returns the shard's size in bytes, a table of (word, tag, count), and a count of each kind of
    thing that the reader changed or left out, for the run's warnings.
    """
    tags, changes = words.tag_counts(shard, column, folding)
    return sum(piece.size for piece in shard), tags.to_arrow(), changes
