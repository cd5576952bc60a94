"""The tasks that count a corpus's sequences. Each writes its own files, and can be repeated.

They make a shuffle. A task writes a file with a bucket for each task of the next step.

    some shards' tokens ── cut ──▶ sequences, by bag ── merge_sequences ──▶ parts
"""

import numpy as np

from syntope_core.arrays import Int32s, Int64s
from syntope_core.corpus import cached_shards, vocabulary
from syntope_core.corpus.vocabulary import Page
from syntope_core.io import buckets
from syntope_core.io.shuffle import Inbox
from syntope_core.store.parts import Part
from syntope_core.units import TRIGRAM, Unit
from syntope_core.wordclasses import parts
from syntope_core.wordclasses.information import Statistics
from syntope_core.wordclasses.sequences import Sequences
from syntope_core.wordclasses.trigrams import Trigrams
from syntope_core.wordclasses.windows import Windows


def cut(
    shard_uris: list[str], vocabulary_uri: str, outputs: dict[Unit, str], n_buckets: dict[Unit, int]
) -> None:
    """Count some shards' sequences of each unit, as the vocabulary's ids, into that unit's file."""
    tokens, lengths, n_words = _read_together(shard_uris, vocabulary_uri)
    for unit, uri in outputs.items():
        tally: Trigrams | Windows | Sequences
        if unit == TRIGRAM:
            tally = Trigrams.cut(tokens, lengths, boundary=n_words)
        elif unit.window:
            tally = Windows.cut(tokens, lengths, unit.window, boundary=n_words).tally()
        else:
            tally = Sequences.cut(tokens, lengths, unit, boundary=n_words).tally()
        buckets.write(uri, tally.split_by_bag(n_buckets[unit]))


def _read_together(shard_uris: list[str], vocabulary_uri: str) -> tuple[Int32s, Int64s, int]:
    shards = [cached_shards.read_ids(uri, vocabulary_uri) for uri in shard_uris]
    tokens, lengths, n_words = zip(*shards, strict=True)
    return np.concatenate(tokens), np.concatenate(lengths), n_words[0]


def merge_sequences(
    unit: Unit, inbox: Inbox, uris: list[str], bucket: int, n_buckets: int
) -> Statistics:
    """Write one bucket's sequences as parts. Returns their statistics under the identity.

    Only trigrams can have several parts to a bucket.
    """
    batches = inbox.read()
    if unit == TRIGRAM:
        trigrams = Trigrams.merge(batches)
        of_all_buckets = trigrams.split_by_bag(n_buckets * len(uris))
        for part, uri in enumerate(uris, start=bucket * len(uris)):
            buckets.write(uri, [of_all_buckets[part]])
        return trigrams.statistics()
    [uri] = uris
    merged = Windows.merge(batches) if unit.window else Sequences.merge(batches)
    buckets.write(uri, [merged.to_arrow()], compress=True)
    if isinstance(merged, Windows):
        return Statistics.from_tallies(
            Sequences.from_windows(merged), Sequences.from_windows(merged.bags())
        )
    return Statistics.from_tallies(merged, merged.bags())


def list_words(page: Page, part: Part) -> None:
    part.write(page.read().to_arrow())


def spell(part_uri: str, vocabulary_uri: str, sequences_part: Part, bags_part: Part) -> None:
    """Write a part's sequences and bags as tables, with words in the place of ids."""
    symbol_names = vocabulary.symbol_names(vocabulary_uri)
    sequences = parts.read_sequences(part_uri)
    bags = sequences.bags()
    sequences_part.write({"sequence": sequences.spelled(symbol_names), "count": sequences.counts})
    bags_part.write({"bag": bags.spelled(symbol_names), "count": bags.counts})
