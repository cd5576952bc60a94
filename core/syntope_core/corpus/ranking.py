"""Giving ids to the words of a corpus, although no process sees them all.

The words are spread over buckets by their hash, with lower hashes in earlier buckets. They are
ranked by falling count and then by hash. So a word's id follows from its place in its bucket, and
from how many words of each count the buckets have, and it does not depend on the number of buckets.

    a bucket of all shards ── add_up ──▶ words ── ids_in_bucket ──▶ by page ── page_of ──▶ a page

The words of the head are then put in order of count and spelling, for readers.
"""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.arrays import Int32s, Int64s, offsets_of
from syntope_core.corpus import word_hashing
from syntope_core.corpus.vocabulary import UNKNOWN, Layout
from syntope_core.corpus.words import TALLIES, sum_by_word

# The most words in the head. It is a constant of the method, since a search treats the tail apart.
# The sample of a search seldom has so many, and a tagger knows no more.
HEAD_WORDS = 300_000
# A page of the tail is one task's work: so many tokens, counting at most so many of each word.
_TOKENS_PER_PAGE = 250_000
_MOST_TOKENS_OF_A_WORD = 32


def add_up(words: pa.RecordBatch) -> pa.RecordBatch:
    """Sum the TALLIES of rows with the same word, and order the words by count and hash."""
    sums, _ = sum_by_word(words["word"], [words[name].to_numpy() for name in TALLIES])
    hashes = word_hashing.hashes(sums["word"])
    return sums.take(word_hashing.order(sums["word"], sums["count"].to_numpy(), hashes))


def plan(spectra: Sequence[Counter[int]], text_bytes: int) -> tuple[Layout, list[Int64s]]:
    """The layout of a vocabulary whose buckets have these spectra, and each bucket's first ids.

    Those are the ids of the bucket's first word of each count, by falling count.
    """
    rows = [sorted(spectrum.items(), reverse=True) for spectrum in spectra]
    counts, n_words = np.array([row for of_bucket in rows for row in of_bucket]).T
    by_rank = np.argsort(-counts, kind="stable")
    counts, n_words = counts[by_rank], n_words[by_rank]
    edges = offsets_of(n_words)
    first_ids = np.empty_like(counts)
    first_ids[by_rank] = edges[:-1]

    n_head = min(HEAD_WORDS, edges[-1])
    tokens = offsets_of(n_words * counts.clip(max=_MOST_TOKENS_OF_A_WORD))
    cuts = np.arange(np.interp(n_head, edges, tokens).round(), tokens[-1], _TOKENS_PER_PAGE)
    starts = np.unique([0, n_head, *np.interp(cuts[1:], tokens, edges).astype(int), edges[-1]])

    spectrum = Counter[int]()
    for of_bucket in spectra:
        spectrum.update(of_bucket)
    n_buckets = len(spectra) if n_head < edges[-1] else 0
    layout = Layout(spectrum, tuple(starts.tolist()), n_buckets, text_bytes)
    return layout, np.split(first_ids, np.cumsum([len(of_bucket) for of_bucket in rows])[:-1])


def ids_in_bucket(counts: Int64s, first_ids: Int64s) -> Int32s:
    """The rising ids of a bucket's words, from their falling counts and the result of `plan`."""
    starts = np.flatnonzero(np.diff(counts, prepend=0))
    shifts = np.repeat(first_ids - starts, np.diff(starts, append=len(counts)))
    return (np.arange(len(counts)) + shifts).astype(np.int32)


def page_of(batches: Sequence[pa.RecordBatch], is_head: bool) -> pa.RecordBatch:
    """A page's words in the order of their ids, from its share of each bucket in turn."""
    words = pa.concat_batches(batches)
    counts = words["count"].to_numpy()
    if is_head:
        prefixes = word_hashing.prefixes(words["word"])
        return words.take(word_hashing.order(words["word"], counts, prefixes))
    return words.take(np.argsort(-counts, kind="stable"))


def restricted(
    pages: Iterable[pl.DataFrame],
    allowed: pl.Series | None,
    most: int | None,
    changes: Counter[str],
) -> pl.DataFrame:
    """Keep only the `allowed` words, and of those the `most` frequent. The rest become UNKNOWN.

    None means no restriction. The tokens that become UNKNOWN are counted in `changes`.
    """
    is_word = pl.col("word") != UNKNOWN
    kept: list[pl.DataFrame] = []
    pooled = []
    n_lost_words = n_lost_tokens = 0
    for page in pages:
        stays = is_word if allowed is None else is_word & pl.col("word").is_in(allowed.implode())
        if most is not None:
            stays &= stays.cum_sum() <= most - sum(map(len, kept))
        kept.append(page.filter(stays))
        others = page.filter(~stays)
        pooled.append(others.select(pl.lit(UNKNOWN).alias("word"), pl.col(TALLIES).sum()))
        lost_counts = others.filter(is_word)["count"]
        n_lost_words += len(lost_counts)
        n_lost_tokens += int(lost_counts.sum())
    if n_lost_words:
        change = f"token(s) of {n_lost_words:,} word(s) outside the vocabulary became {UNKNOWN}"
        changes[change] += n_lost_tokens
    unknown = pl.concat(pooled).group_by("word").sum().filter(pl.col("count") > 0)
    return pl.concat([*kept, unknown])
