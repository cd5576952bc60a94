"""Signs in a vocabulary that a corpus was not read as its owner meant."""

import polars as pl

from syntope_core.corpus.words import Folding


def signs_of_misreading(vocabulary: pl.DataFrame, n_sentences: int, folding: Folding) -> list[str]:
    """A warning for each sign. Where an option would settle the doubt, the warning names it."""
    n_tokens = int(vocabulary["count"].sum())

    def share_of_tokens(pattern: str) -> float:
        matching = vocabulary.filter(pl.col("word").str.contains(pattern))
        return int(matching["count"].sum()) / n_tokens

    warnings = []
    # Raw prose has a comma or full stop stuck to one word in ten, and tokenised text to few.
    if share_of_tokens(r"\p{L}{3}[,.;?!。，]") > 0.03:
        warnings.append(
            "many words have punctuation stuck to them; for raw prose, add --tokenize unicode"
        )
    # Untagged text has a slash in few of its words, and text with tags in nearly all.
    if share_of_tokens(r"./[^/]{1,12}$") > 0.4:
        warnings.append(
            "many words look like word/TAG; if so, add --input-format tagged --skip-errors"
        )
    # A text may well quote a few HTML tags, but not in one token out of fifty.
    if share_of_tokens(r"^(<|</?(p|div|br|span|a|b)\b.*|&?nbsp;?)$") > 0.02:
        warnings.append("the text seems to hold HTML, which is read as words")
    # Without a language, İ is lower-cased to i and a combining dot.
    if folding.language is None and share_of_tokens("ı|i\u0307|İ") > 0:
        warnings.append("the text has İ or ı; for Turkish casing, add --language tr")
    if n_tokens > 10 and n_sentences == n_tokens:
        warnings.append(
            "every sentence is one word; for one token a line, with blank lines between sentences, "
            "add --input-format columns"
        )
    return warnings
