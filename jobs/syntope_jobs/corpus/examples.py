"""Example sentences for words, from a corpus that has been read."""

from collections.abc import Sequence

import polars as pl

from syntope_core.arrays import Int64s
from syntope_core.corpus import cached_shards
from syntope_core.corpus.examples import find_examples
from syntope_core.corpus.vocabulary import UNKNOWN
from syntope_jobs.corpus.text import Text

Sentences = tuple[pl.Series, Int64s]  # the forms, and each sentence's length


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
        for uri in text.shard_uris[:most_shards]:
            if lacking().is_empty():
                return examples
            distinct, tokens, lengths = cached_shards.read(uri)
            if distinct.is_in(lacking().implode()).any():
                words = distinct.gather(tokens)
                examples |= find_examples(lacking(), words, words, lengths, most)
    return examples
