"""Choosing sentences that show how words are used."""

import numpy as np
import polars as pl

from syntope_core.arrays import Int64s, offsets_of

BEST_LENGTH = 12  # tokens: enough to show a word's use, and short enough for a spreadsheet's cell
_REACH = 12  # tokens that are shown on either side of the word
_MOST_CANDIDATES = 200  # tokens of one word


def find_examples(
    wanted: pl.Series, forms: pl.Series, words: pl.Series, lengths: Int64s, most: int
) -> dict[str, list[str]]:
    """Up to `most` sentences for each wanted word that some text has.

    `forms` and `words` give each token as it is written and as it is folded. The examples of a word
    have different neighbours where they can, so that they show its different uses.
    """
    starts = offsets_of(lengths)
    tokens = words.is_in(wanted.implode()).arg_true().to_numpy().astype(np.int64)
    sentences = np.searchsorted(starts, tokens, side="right") - 1
    candidates = pl.DataFrame(
        {
            "word": words.gather(tokens),
            "before": words.gather(np.maximum(tokens - 1, 0)),
            "token": tokens,
            "sentence": sentences,
            "misfit": np.abs(lengths[sentences] - BEST_LENGTH),
        }
    )
    chosen = (
        candidates.filter(pl.int_range(pl.len()).over("word") < _MOST_CANDIDATES)
        .unique(["word", "sentence"], keep="first", maintain_order=True)
        .sort("misfit", "token")
        .sort(pl.int_range(pl.len()).over("word", "before"), maintain_order=True)
        .filter(pl.int_range(pl.len()).over("word") < most)
    )
    examples: dict[str, list[str]] = {}
    for word, token, sentence in chosen.select("word", "token", "sentence").iter_rows():
        start, end = starts[sentence : sentence + 2].tolist()
        first, last = max(start, token - _REACH), min(end, token + _REACH + 1)
        shown = ["…"] * (first > start) + forms[first:last].to_list() + ["…"] * (last < end)
        if " ".join(shown) not in examples.setdefault(word, []):
            examples[word].append(" ".join(shown))
    return examples
