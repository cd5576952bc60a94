"""Example sentences for words, from a corpus that has been read."""

from collections.abc import Sequence

import polars as pl

from syntope_core.arrays import Int64s, ranges_of
from syntope_core.corpus import cached_shards
from syntope_core.corpus.examples import find_examples
from syntope_core.corpus.vocabulary import UNKNOWN
from syntope_core.io import files
from syntope_jobs.corpus.text import Text

Sentences = tuple[pl.Series, Int64s]  # the forms, and each sentence's length
_SHARDS_AT_ONCE = 4  # whose requests to S3 wait together


def examples_of_words(
    wanted: pl.Series,
    written: Sequence[Sentences],
    texts: Sequence[Text],
    most: int,
    most_shards: int | None = None,
) -> dict[str, list[str]]:
    """Up to `most` examples for each word, from the `written` sentences where those have any.

    The other words are looked up in the cached shards, or in the first so many of them. The text
    there is folded.
    """
    examples: dict[str, list[str]] = {}

    def lacking() -> pl.Series:
        return wanted.filter(~wanted.is_in([*examples, UNKNOWN]))

    for forms, lengths in written:
        examples |= find_examples(lacking(), forms, texts[0].folding.words(forms), lengths, most)
    for text in texts:
        uris = text.shard_uris[:most_shards]
        for some in ranges_of(len(uris), _SHARDS_AT_ONCE):
            if lacking().is_empty():
                return examples
            read = files.side_by_side(cached_shards.read, uris[some.start : some.stop], uris[0])
            for distinct, tokens, lengths in read:
                if distinct.is_in(lacking().implode()).any():
                    words = distinct.gather(tokens)
                    examples |= find_examples(lacking(), words, words, lengths, most)
    return examples
