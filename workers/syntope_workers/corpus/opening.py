"""The task that opens input files: it downloads, unpacks and sniffs them, and cuts them up."""

from syntope_core.corpus import stored_shards
from syntope_core.corpus.shards import Batch
from syntope_core.corpus.stored_shards import SmallShard


def open_batch(batch: Batch, folder: str) -> list[SmallShard]:
    """The batch's shards. Their text, where it cannot be read in place, is written to `folder`."""
    return [
        stored_shards.store(shard, f"{folder}/{number}.arrow")
        for number, shard in enumerate(batch.shards())
    ]
