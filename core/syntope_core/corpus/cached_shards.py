"""The file in which the cache keeps one shard's text: its distinct words, and then its sentences.

The words come first, in buckets by their hash, so that a task can add up one bucket's words from
all shards. A token is stored as the rank of its word within the shard, seven bits to a byte, so the
commonest words take one byte and nearly all others two.
"""

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.arrays import Bytes, Int32s, Int64s, frozen
from syntope_core.compiled import kernel
from syntope_core.corpus import word_hashing
from syntope_core.corpus.vocabulary import Index
from syntope_core.corpus.words import TALLIES, EncodedShard
from syntope_core.io import buckets, sealed

_MOST_BYTES_IN_A_CODE = 5  # for 32 bits
_TOKENS_IN_THE_START = 50_000


def write(uri: str, shard: EncodedShard, n_buckets: int) -> None:
    words = buckets.from_frame(shard.words.with_columns(pl.col(TALLIES).cast(pl.UInt32)))
    groups = buckets.group(word_hashing.buckets_of(words["word"], n_buckets), n_buckets)
    in_file_order = np.concatenate(groups)
    rank_of_word = np.empty(len(words), np.int32)
    by_rank = in_file_order[_by_frequency(words["count"].to_numpy()[in_file_order])]
    rank_of_word[by_rank] = np.arange(len(words))
    codes = np.empty(_MOST_BYTES_IN_A_CODE * len(shard.tokens), np.uint8)
    n_bytes = _encode(frozen(shard.tokens, np.int32), rank_of_word, codes)
    with sealed.writer(uri) as sections:
        lengths = pa.record_batch({"length": shard.lengths.astype(np.uint32)})
        for batch in [*map(words.take, groups), lengths]:
            buckets.add(sections, batch, compress=True)
        sections.write(codes[:n_bytes])
        sections.end_section()


def read(uri: str) -> tuple[pl.Series, Int32s, Int64s]:
    """A shard's distinct words, each token's place among those, and each sentence's length."""
    words, codes, lengths = _read(uri)
    return pl.Series(words), _decoded(codes, np.arange(len(words)), lengths), lengths


def read_ids(uri: str, vocabulary_uri: str) -> tuple[Int32s, Int64s, int]:
    """Each token's id in the vocabulary, each sentence's length, and the vocabulary's size."""
    index = Index.load(vocabulary_uri)
    words, codes, lengths = _read(uri)
    return _decoded(codes, index.ids(words), lengths), lengths, len(index)


def write_start(uri: str, shard: EncodedShard) -> None:
    """Keep a shard's first sentences as they are written, which its other file does not."""
    ends = np.unique(np.cumsum(shard.lengths).clip(max=_TOKENS_IN_THE_START))
    forms = shard.written[:_TOKENS_IN_THE_START].dictionary_decode()
    lengths = np.diff(ends, prepend=0)
    batches = [pa.record_batch({"form": forms}), pa.record_batch({"length": lengths})]
    buckets.write(uri, batches, compress=True)


def read_start(uri: str) -> tuple[pl.Series, Int64s]:
    """The forms that `write_start` kept, and each sentence's length."""
    forms, lengths = buckets.read_each(uri)
    return pl.Series(forms["form"]), lengths["length"].to_numpy()


def _read(uri: str) -> tuple[pa.LargeStringArray, Bytes, Int64s]:
    """A shard's words by rank, its tokens' codes, and its sentences' lengths."""
    *sections, codes = sealed.read_all(uri)
    *batches, lengths = (buckets.batches_in(section)[0] for section in sections)
    words = pa.concat_batches(batches)
    return (
        words["word"].take(_by_frequency(words["count"].to_numpy())),
        frozen(np.frombuffer(codes, np.uint8), np.uint8),
        lengths["length"].to_numpy().astype(np.int64),
    )


def _by_frequency(counts: np.ndarray) -> Int64s:
    """The rows by falling count. The highest counts tie, since 16 bits get a radix sort."""
    return np.argsort(~counts.clip(max=0xFFFF).astype(np.uint16), kind="stable")


def _decoded(codes: Bytes, value_of_rank: np.ndarray, lengths: Int64s) -> Int32s:
    tokens = np.empty(lengths.sum(), np.int32)
    _decode(codes, frozen(value_of_rank, np.int32), tokens)
    return tokens


@kernel
def _encode(tokens: Int32s, rank_of_word: Int32s, codes: Bytes) -> int:
    """Write each token's rank to `codes`, and return the number of bytes.

    A byte holds seven bits, the lowest first, and has its top bit set if another byte follows.
    """
    n_bytes = np.int64(0)
    for token in tokens:
        rank = np.int64(rank_of_word[np.uint64(token)])
        while rank >= 1 << 14:
            codes[n_bytes] = rank & 0x7F | 0x80
            n_bytes += 1
            rank >>= 7
        # Whether one byte is left or two cannot be predicted, so that is settled without a branch.
        has_two = np.int64(rank >= 1 << 7)
        codes[np.uint64(n_bytes)] = rank & 0x7F | has_two << 7
        codes[np.uint64(n_bytes + 1)] = rank >> 7
        n_bytes += 1 + has_two
    return int(n_bytes)


@kernel
def _decode(codes: Bytes, value_of_rank: Int32s, tokens: Int32s) -> None:
    """Set `tokens` to the value of each rank that `_encode` wrote. The loop has no branch."""
    n_tokens = rank = shift = np.int64(0)
    for at in range(len(codes)):
        code = np.int64(codes[at])
        rank |= (code & 0x7F) << shift
        tokens[np.uint64(n_tokens)] = value_of_rank[np.uint64(rank)]  # until the rank is whole
        goes_on = code >> 7
        n_tokens += 1 - goes_on
        rank *= goes_on
        shift = (shift + 7) * goes_on
