"""The endings that are typical of each class, such as -ly for English adverbs."""

import polars as pl

_MOST_WORDS = 100_000  # the most frequent
_LONGEST_ENDING = 4
_SHORTEST_STEM = 2
_FEWEST_WORDS = 5  # of a class, that must have an ending
_LEAST_SHARE = 0.05  # of a class's words
_LEAST_LIFT = 1.5  # how many times commoner an ending must be in its class than among all words
_BONUS_PER_LETTER = 1.15  # so that -ing beats -g, which says little more
_LEAST_WEIGHT = 0.1  # below this, an ending is only noise among a closed class's rare words
_MOST_ENDINGS = 4


def typical_endings(classes: pl.DataFrame) -> dict[int, list[str]]:
    """Each class's endings, the most telling first, from (word, class) in order of frequency.

    An ending is ranked by its share of the class's words, times the logarithm of its lift. Of two
    endings such as -ing and -ng, only the better is kept.
    """
    word = pl.col("word")
    words = classes.head(_MOST_WORDS).select(
        "word", "class", class_size=pl.len().over("class"), n_words=pl.len()
    )
    endings = pl.concat(
        words.filter(word.str.len_chars() >= length + _SHORTEST_STEM).with_columns(
            ending=word.str.tail(length)
        )
        for length in range(1, _LONGEST_ENDING + 1)
    )
    share = pl.col("len") / pl.col("class_size")
    lift = share / (pl.col("len").sum().over("ending") / pl.col("n_words"))
    ranked = (
        endings.filter(pl.col("ending").str.contains(r"^[\p{L}\p{M}]+$"))
        .group_by("class", "class_size", "n_words", "ending")
        .len()
        .with_columns(
            lift=lift,
            weight=share * lift.log() * _BONUS_PER_LETTER ** pl.col("ending").str.len_chars(),
        )
        .filter(
            pl.col("len") >= _FEWEST_WORDS, share >= _LEAST_SHARE, pl.col("lift") >= _LEAST_LIFT
        )
        .filter(pl.col("weight") >= _LEAST_WEIGHT)
        .sort("weight", "ending", descending=[True, False])
    )
    typical: dict[int, list[str]] = {}
    for number, ending in ranked.select("class", "ending").iter_rows():
        kept = typical.setdefault(number, [])
        overlaps = any(ending.endswith(other) or other.endswith(ending) for other in kept)
        if not overlaps and len(kept) < _MOST_ENDINGS:
            kept.append(ending)
    return typical
