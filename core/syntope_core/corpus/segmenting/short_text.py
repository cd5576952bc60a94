"""What `prose` does, with no compiled loop. A program that only tags then never loads Numba."""

import polars as pl

from syntope_core.arrays import offsets_of
from syntope_core.corpus.segmenting import sentences, stretches
from syntope_core.corpus.segmenting.sentences import Segmented
from syntope_core.corpus.segmenting.stretches import WordRules


def segment(data: bytes, rules: WordRules) -> Segmented:
    """Cut UTF-8 text that has no control characters. The end of a line ends a sentence."""
    lines = pl.Series([stretches.with_separators_as_spaces(data).decode()]).str.split("\n")
    spaced = lines.explode().str.extract_all(r"\S+").to_frame("stretch").with_row_index("line")
    spaced = spaced.explode("stretch").drop_nulls()
    distinct = spaced["stretch"].to_arrow().dictionary_encode()
    words = stretches.with_spaces_between_words(pl.Series(distinct.dictionary), rules)
    words = words.str.extract_all(r"\S+").gather(distinct.indices.to_numpy())
    found = spaced.select("line", form=words).with_row_index("stretch").explode("form").drop_nulls()
    tokens = found["form"].to_arrow().dictionary_encode()
    space_after = found["stretch"].ne_missing(found["stretch"].shift(-1)).to_numpy()
    line_offsets = offsets_of(found["line"].rle().struct["len"].to_numpy())
    return sentences.segmented(tokens, space_after, line_offsets, rules)
