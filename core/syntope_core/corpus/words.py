"""From forms as they are written to words, and from shards' words to one vocabulary."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from syntope_core.arrays import Int32s, Int64s, offsets_of
from syntope_core.corpus import formats
from syntope_core.corpus.shards import Shard
from syntope_core.limits import LONGEST_TOKEN

Case = Literal["fold", "keep"]

PLACEHOLDER = "<long-token>"
# How often a word occurs at all, after a sentence's first word, and there with a capital.
TALLIES = ("count", "inside", "capitalised")


def normalise(form: pl.Expr, case: Case) -> pl.Expr:
    """The word that a form counts as. Corpora, gold files and partitions all go through here."""
    word = form.str.normalize("NFC")
    if case == "fold":
        word = word.str.to_lowercase().str.normalize("NFC")  # lower-casing can undo NFC
    return pl.when(form.str.len_chars() > LONGEST_TOKEN).then(pl.lit(PLACEHOLDER)).otherwise(word)


@dataclass(frozen=True)
class EncodedShard:
    words: pl.DataFrame  # word and TALLIES
    tokens: Int32s  # rows of `words`
    lengths: Int64s  # of the sentences
    changes: Counter[str]  # what was not read as written, and how often


def encode(shard: Shard, case: Case) -> EncodedShard:
    pieces = [formats.read(piece) for piece in shard]
    lengths = np.concatenate([piece.lengths for piece in pieces])
    encoded = pc.dictionary_encode(pa.concat_arrays([piece.forms for piece in pieces]))
    tokens, distinct = encoded.indices.to_numpy(), len(encoded.dictionary)
    count = np.bincount(tokens, minlength=distinct)
    inside = count - np.bincount(tokens[offsets_of(lengths)[:-1]], minlength=distinct)

    form = pl.col("form")
    forms = pl.DataFrame(
        {"form": pl.Series(encoded.dictionary), "count": count, "inside": inside}
    ).with_columns(
        word=normalise(form, case),
        capitalised=pl.col("inside") * form.str.contains(r"^[\p{Lu}\p{Lt}]"),
    )
    word_of_form = pc.dictionary_encode(forms["word"].to_arrow()).indices.to_numpy()
    words = forms.group_by("word", maintain_order=True).agg(pl.col(TALLIES).sum())
    too_long = forms.filter(form.str.len_chars() > LONGEST_TOKEN)["count"].sum()
    changes = Counter(
        {
            f"token(s) of over {LONGEST_TOKEN:,} characters became {PLACEHOLDER}": int(too_long),
            "control character(s) were read as spaces": sum(piece.controls for piece in pieces),
        }
    )
    return EncodedShard(words, word_of_form[tokens], lengths, +changes)


def add_up(words: pl.DataFrame) -> pl.DataFrame:
    """One row for each word."""
    return words.group_by("word").agg(pl.col(TALLIES).sum())


def ranked(words: pl.DataFrame) -> pl.DataFrame:
    """The vocabulary. A word's row is its id, which depends on the corpus's content alone."""
    return words.sort("count", "word", descending=[True, False])


def ids_in(vocabulary: pa.ChunkedArray, words: pa.ChunkedArray) -> Int32s:
    """The id of each of a shard's words. Only the shard's words are hashed into a table."""
    places = pc.index_in(vocabulary, value_set=words.combine_chunks()).fill_null(-1).to_numpy()
    present = np.flatnonzero(places >= 0)
    ids = np.empty(len(words), np.int32)
    ids[places[present]] = present
    return ids


def looks_untokenised(vocabulary: pl.DataFrame) -> bool:
    """Raw prose has a comma or full stop stuck to one word in ten, tokenised text to few."""
    stuck = vocabulary.filter(pl.col("word").str.contains(r"\p{L}{3}[,.;?!。，]"))
    return int(stuck["count"].sum()) > 0.03 * int(vocabulary["count"].sum())


def tag_counts(shard: Shard, column: str, case: Case) -> pl.DataFrame:
    """(word, tag, count) for a shard of tagged files."""
    frames = []
    for piece in shard:
        tokens = formats.read(piece)
        frames.append(pl.DataFrame({"form": pl.Series(tokens.forms), "tag": tokens.tags[column]}))
    pairs = pl.concat(frames).group_by("form", "tag").agg(count=pl.len().cast(pl.Int64))
    return pairs.select(word=normalise(pl.col("form"), case), tag="tag", count="count")
