"""Each word's classes in a corpus, with counts and examples. Those of shards add up exactly."""

from collections.abc import Sequence

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.arrays import Int64s, offsets_of
from syntope_core.corpus.examples import BEST_LENGTH

# Only the most frequent words get examples, and fewer get several, so that their size is bounded.
_WORDS_WITH_EXAMPLES, _WORDS_WITH_SEVERAL = 25_000, 1000
_MOST_EXAMPLES = 3  # of a word in one class
_REACH = 6  # tokens that are shown on either side of the word
_LONGEST_SHOWN = 40  # characters of a token


def count_uses(
    forms: pl.Series, lengths: Int64s, word_of_token: Int64s, class_of_token: Int64s
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The counts (word, class, count), and candidates for examples (word, class, rank, example).

    Words are ids, by falling frequency. A sentence's rank goes by its length and then by a hash of
    its text, so the examples that are kept do not depend on the shards.
    """
    sentence = np.repeat(np.arange(len(lengths)), lengths)
    offsets = offsets_of(lengths)
    tokens = pl.DataFrame({"word": word_of_token, "class": class_of_token}).cast(pl.Int32)
    counts = tokens.group_by("word", "class").agg(count=pl.len().cast(pl.Int64))

    hashes = as_sentences(forms, lengths).list.join("\n").hash().to_numpy()
    misfits = np.abs(lengths - BEST_LENGTH).clip(max=255).astype(np.uint64)
    ranks = misfits << np.uint64(56) | hashes >> np.uint64(8)
    chosen = _best(
        tokens.with_columns(rank=ranks[sentence])
        .with_row_index("token")
        .filter(pl.col("word") < _WORDS_WITH_EXAMPLES)
    )
    places = chosen["token"].to_numpy().astype(np.int64)
    shown = _excerpts(forms, places, offsets[sentence[places]], offsets[sentence[places] + 1])
    return counts, chosen.select("word", "class", "rank", example=shown)


def add_counts(parts: Sequence[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(parts).group_by("word", "class").sum()


def add_examples(parts: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The best examples, as a copy: Polars would hold on to the text of those that were dropped."""
    return pl.DataFrame(_best(pl.concat(parts)).to_arrow())


def count_pairs(class_of_token: Int64s, lengths: Int64s, n_classes: int) -> pl.DataFrame:
    """(source, target, count) for neighbours. Sentences are bounded by the class `n_classes`."""
    padded = np.insert(class_of_token, offsets_of(lengths), n_classes)
    pairs = pl.DataFrame({"source": padded[:-1], "target": padded[1:]})
    return pairs.group_by("source", "target").agg(count=pl.len().cast(pl.Int64))


def word_classes_table(
    counts: pl.DataFrame, examples: pl.DataFrame, words: pl.Series
) -> pl.DataFrame:
    """The table `word_classes`: the most frequent word first, with its commonest class first."""
    listed = examples.sort("rank").group_by("word", "class").agg(examples="example")
    table = (
        counts.join(listed, ["word", "class"], "left")
        .with_columns(
            pl.col("examples").fill_null([]), share=pl.col("count") / pl.sum("count").over("word")
        )
        .sort("word", "count", "class", descending=[False, True, False])
    )
    return table.select(
        words.gather(table["word"]).alias("word"), "class", "count", "share", "examples"
    )


def commonest_classes(word_classes: pl.DataFrame) -> pl.DataFrame:
    """(word, class, runner_up, margin), in the same order. The margin is a log-ratio of counts."""
    is_first = pl.col("word").is_first_distinct()
    has_second = ~is_first.shift(-1, fill_value=True)
    return word_classes.select(
        "word",
        "class",
        runner_up=pl.when(has_second).then(pl.col("class").shift(-1)),
        margin=pl.when(has_second).then((pl.col("count") / pl.col("count").shift(-1)).log()),
    ).filter(is_first)


def as_sentences(values: pl.Series, lengths: Int64s) -> pl.Series:
    """A list for each sentence, from a value for each token."""
    items = values.rechunk().to_arrow()
    return pl.Series(pa.LargeListArray.from_arrays(offsets_of(lengths), items))


def _best(candidates: pl.DataFrame) -> pl.DataFrame:
    """For each word and class, the rows of lowest rank, and of one sentence only the first."""
    most = pl.when(pl.col("word") < _WORDS_WITH_SEVERAL).then(_MOST_EXAMPLES).otherwise(1)
    return (
        candidates.unique(["word", "class", "rank"], keep="first", maintain_order=True)
        .sort("rank", maintain_order=True)
        .filter(pl.int_range(pl.len()).over("word", "class") < most)
    )


def _excerpts(forms: pl.Series, places: Int64s, starts: Int64s, ends: Int64s) -> pl.Series:
    """The text around some tokens, each in square brackets, within its sentence."""
    short = forms.str.head(_LONGEST_SHOWN)
    columns = {}
    for offset in range(-_REACH - 1, _REACH + 2):
        is_inside = (starts <= places + offset) & (places + offset < ends)
        neighbour = short.gather(np.where(is_inside, places + offset, 0))
        text = pl.lit("…") if abs(offset) > _REACH else pl.lit(neighbour)
        marked = text if offset else pl.format("[{}]", text)
        columns[offset] = pl.when(pl.lit(pl.Series(is_inside))).then(marked)
    return pl.select(pl.concat_str(columns.values(), separator=" ", ignore_nulls=True)).to_series()
