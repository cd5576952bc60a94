"""Sentences that show a word, with the word marked in each."""

from functools import lru_cache
from itertools import chain

import numpy as np
import polars as pl

from syntope.server.labelling.project import Project
from syntope_core.arrays import Int64s
from syntope_core.corpus.examples import find_examples
from syntope_core.corpus.words import Folding
from syntope_core.reading import formats
from syntope_core.reading.opening import pieces_of_file

Marked = tuple[str, str, str]  # the text before the word, the word as it is written, and the rest
_EXAMPLES = 5
_PIECE_SIZE = 1 << 20
_TOKENS_SEARCHED = 1_000_000  # from the start of the corpus; they take some 40 MB


@lru_cache(4096)
def marked(example: str, word: str, folding: Folding) -> Marked:
    """An example's tokens have spaces between them, and a word may have some too."""
    parts, width = example.split(" "), word.count(" ") + 1
    stretches = pl.Series([" ".join(parts[at : at + width]) for at in range(len(parts))])
    at = folding.words(stretches).index_of(word)
    if at is None:
        return example, "", ""
    start = sum(len(part) + 1 for part in parts[:at])
    return example[:start], stretches[at], example[start + len(stretches[at]) :]


def look_up(project: Project, word: str) -> list[Marked]:
    """Examples of any folded word, from the start of the corpus."""
    folding = project.earlier.folding
    found = find_examples(pl.Series([word]), *_start_of_corpus(project), _EXAMPLES)
    return [marked(example, word, folding) for example in found.get(word, [])]


@lru_cache(2)
def _start_of_corpus(project: Project) -> tuple[pl.Series, pl.Series, Int64s]:
    """The tokens as they are written, their words, and each sentence's length."""
    corpus = project.earlier.corpus()
    forms, lengths = pl.Series(dtype=pl.String), [np.zeros(0, np.int64)]
    pieces = (pieces_of_file(source, corpus.options, _PIECE_SIZE) for source in corpus.sources)
    for piece in chain.from_iterable(pieces):
        if len(forms) >= _TOKENS_SEARCHED:
            break
        if piece.start >= 0:
            tokens = formats.read(piece)
            forms.append(pl.Series(tokens.forms))
            lengths.append(tokens.lengths)
    forms = forms.rechunk()
    return forms, project.earlier.folding.words(forms), np.concatenate(lengths)
