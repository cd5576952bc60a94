"""Cutting raw prose into sentences and words."""

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.arrays import Bools, Int32s, Int64s, frozen, offsets_of
from syntope_core.compiled import kernel
from syntope_core.corpus.segmenting import scripts, sentences, splitting, stretches
from syntope_core.corpus.segmenting.sentences import Segmented
from syntope_core.corpus.segmenting.stretches import WordRules

_STRETCHES_FOR_A_FORM = 4  # with their punctuation, stretches repeat less often than words do


def segment(data: bytes, rules: WordRules) -> Segmented:
    """Cut UTF-8 text that has no control characters. The end of a line ends a sentence."""
    spaced, stretches_per_line = splitting.split(data, _STRETCHES_FOR_A_FORM)
    distinct = pl.Series(spaced.dictionary)
    if distinct.str.contains_any(list(scripts.WORD_SEPARATORS)).any():
        spaced, stretches_per_line = splitting.split(stretches.with_separators_as_spaces(data))
        distinct = pl.Series(spaced.dictionary)

    lines = stretches.with_spaces_between_words(distinct, rules)
    words, lengths = splitting.split(lines.str.join("\n").cast(pl.Binary).item(), 1)
    n_words = np.zeros(len(lines), np.int64)  # a stretch of invisible marks has none
    n_words[(lines != "").to_numpy()] = lengths

    stretch_at = frozen(spaced.indices.to_numpy(), np.int32)
    form_of_token = np.empty(n_words.take(stretch_at).sum(), np.int32)
    space_after = np.zeros(len(form_of_token), bool)
    line_offsets = offsets_of(stretches_per_line)
    form_of_word = frozen(words.indices.to_numpy(), np.int32)
    _spell_out(
        stretch_at, offsets_of(n_words), form_of_word, line_offsets, form_of_token, space_after
    )
    tokens = pa.DictionaryArray.from_arrays(form_of_token, words.dictionary, safe=False)
    return sentences.segmented(tokens, space_after, line_offsets, rules)


@kernel
def _spell_out(
    stretch_at: Int32s,
    word_offsets: Int64s,
    form_of_word: Int32s,
    line_offsets: Int64s,
    form_of_token: Int32s,
    space_after: Bools,
) -> None:
    """Put the words of each distinct stretch wherever it stands. Fills the last two arrays.

    stretch_at    [stretches in the text]: the number of each among the distinct ones
    word_offsets  [distinct stretches + 1]: where the words of each start in `form_of_word`
    line_offsets  [lines + 1]: where each line starts, in stretches before and in tokens after
    """
    n_tokens = 0
    start = 0
    for line in range(1, len(line_offsets)):
        end = line_offsets[line]
        for at in range(start, end):
            stretch = np.uint64(stretch_at[np.uint64(at)])
            for word in range(word_offsets[stretch], word_offsets[stretch + np.uint64(1)]):
                form_of_token[np.uint64(n_tokens)] = form_of_word[np.uint64(word)]
                n_tokens += 1
            if n_tokens:
                space_after[np.uint64(n_tokens - 1)] = True
        line_offsets[line] = n_tokens
        start = end
