"""Signs in a vocabulary that a corpus was not read as its owner meant."""

from collections import Counter

import polars as pl

from syntope_core.corpus.words import Folding

_PATTERN_OF_SIGN = {
    "stuck punctuation": r"\p{L}{3}[,.;?!。，]",
    "tag": r"./[^/]{1,12}$",
    "markup": r"^(<|</?(p|div|br|span|a|b)\b.*|&?nbsp;?)$",
    "Turkish i": "ı|i\u0307|İ",
}


def count_signs(words: pl.DataFrame) -> Counter[str]:
    """How many tokens of some words show each sign. The counts of a corpus's parts add up."""
    sums = {
        sign: pl.col("count").filter(pl.col("word").str.contains(pattern)).sum()
        for sign, pattern in _PATTERN_OF_SIGN.items()
    }
    return Counter(words.select(**sums).row(0, named=True))


def signs_of_misreading(
    signs: Counter[str], n_tokens: int, n_sentences: int, folding: Folding
) -> list[str]:
    """A warning for each sign. Where an option would settle the doubt, the warning names it."""
    warnings = []
    # Raw prose has a comma or full stop stuck to one word in ten, and tokenised text to few.
    if signs["stuck punctuation"] > 0.03 * n_tokens:
        warnings.append(
            "many words have punctuation stuck to them; for raw prose, add --tokenize unicode"
        )
    # Untagged text has a slash in few of its words, and text with tags in nearly all.
    if signs["tag"] > 0.4 * n_tokens:
        warnings.append(
            "many words look like word/TAG; if so, add --input-format tagged --skip-errors"
        )
    # A text may well quote a few HTML tags, but not in one token out of fifty.
    if signs["markup"] > 0.02 * n_tokens:
        warnings.append("the text seems to hold HTML, which is read as words")
    # Without a language, İ is lower-cased to i and a combining dot.
    if folding.language is None and signs["Turkish i"]:
        warnings.append("the text has İ or ı; for Turkish casing, add --language tr")
    if n_tokens > 10 and n_sentences == n_tokens:
        warnings.append(
            "every sentence is one word; for one token a line, with blank lines between sentences, "
            "add --input-format columns"
        )
    return warnings
