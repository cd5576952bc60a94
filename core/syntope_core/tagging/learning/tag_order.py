"""Whether the first of a word's several tags is its commonest.

Some people write the commonest first, and others follow the alphabet or no rule. A word's contexts
only hint at its commonest tag, but the hints for all the words together show which was done.
"""

from dataclasses import replace

import numpy as np
from scipy import special

from syntope_core.arrays import Float32s, Int64s
from syntope_core.tagging.learning.lexicon import Lexicon
from syntope_core.tagging.model import FORBIDDEN, TaggerModel, tag_shares
from syntope_core.tagging.scoring import Windows, softmax

FIRST_TAG_ODDS = 2.0  # against each later tag, where the order is meant
_SHARPNESS = 1.2  # turns a word's mean scores from context into the logits of its commonest tag
_ASSUMED_TOKENS = 2  # in contexts that say nothing, so that a rare word's contexts say little


def with_order(lexicon: Lexicon, model: TaggerModel, windows: Windows) -> Lexicon:
    """The lexicon in which first tags count for more, as far as a text bears the order out.

    The model must know nothing of the order.
    """
    words = np.flatnonzero(lexicon.is_ambiguous)
    listed, is_first = lexicon.listed[words], lexicon.is_first[words]
    contexts = _mean_contexts(model, windows, model.rows_of_words(lexicon.table.words[words]))

    # The likelihood of each first tag if the order is meant, over that if it is not. People are
    # surest of the frequent words, and those matter most.
    ratios = softmax(np.where(listed, _SHARPNESS * contexts, FORBIDDEN))[is_first] * listed.sum(1)
    counts = np.maximum(lexicon.table.counts[words], 1)
    is_meant = special.expit(np.sqrt(counts / counts.mean()) @ np.log(ratios))

    believed = lexicon.believed.copy()
    believed[words] *= FIRST_TAG_ODDS ** (is_meant * is_first)
    believed[words] /= believed[words].sum(axis=1, keepdims=True)
    return replace(lexicon, believed=believed)


def _mean_contexts(model: TaggerModel, windows: Windows, rows: Int64s) -> Float32s:
    """(rows, tags) the mean score that context gives the tokens of some of the model's words."""
    of_tokens = windows.rows[windows.entries[0]]
    tokens = np.flatnonzero(np.isin(of_tokens, rows))
    scores = model.window.scores(windows, tag_shares(model.word_logits(windows)), tokens)
    sums = np.zeros(model.logits.shape, np.float32)
    np.add.at(sums, of_tokens[tokens], scores)
    n_tokens = np.bincount(of_tokens, minlength=len(sums))
    return (sums[rows] / (n_tokens[rows, None] + _ASSUMED_TOKENS)).astype(np.float32)
