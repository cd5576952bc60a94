"""The task that counts the gold tags of a shard."""

from collections import Counter

import pyarrow as pa

from syntope_core.corpus import words
from syntope_core.corpus.pieces import Shard


def count_tags(
    shard: Shard, column: str, folding: words.Folding
) -> tuple[int, pa.Table, Counter[str]]:
    """A shard's size in bytes, its (word, tag, count), and what was not read as written."""
    tags, changes = words.tag_counts(shard, column, folding)
    return sum(piece.size for piece in shard), tags.to_arrow(), changes
