"""Teaching a tagger the words that its corpus lacks, from the tokens of the corpus's rare words.

A rare word's tags draw on all that the tagger knows: its classes, its neighbours in the corpus and
the labels of words like it. A regression learns to give those tags from what an unseen word has
too, which is its spelling and one context.
"""

from dataclasses import replace

import numpy as np

from syntope_core.arrays import Float32s, Int64s, UInt64s
from syntope_core.tagging.learning.regression import ABSENT, Examples, Schedule, fit_window
from syntope_core.tagging.model import TaggerModel, tag_shares
from syntope_core.tagging.scoring import (
    CAPITALS,
    CLASSES,
    PAIRS,
    SPELLING,
    WORD,
    Features,
    FeatureWeights,
    Windows,
    WindowWeights,
)
from syntope_core.tagging.spelling import scramble

SCHEDULE = Schedule(epochs=3, rate=0.08, damping=1.0)
RARE_COUNT = 20  # in the text that is learnt from
RARITY_POWER = 0.25  # a token weighs its word's count to minus this power
_MOST_TOKENS = 40_000


def as_new_text(windows: Windows, counts: Int64s) -> Windows:
    """The windows in which a word that occurs once is a neighbour like an unseen word.

    `counts` has that of each token's word.
    """
    features = windows.features.copy()
    once = windows.entries[0, counts <= 1]
    features[once, WORD] = ABSENT
    features[once[:, None], CLASSES] = scramble(np.array([-1])) + np.array(CLASSES, np.uint64)
    return replace(windows, features=features)


def rare_examples(counts: Int64s, targets: Float32s) -> Examples:
    """The tokens of rare words, in random order. `counts` has that of each token's word."""
    shuffled = np.random.default_rng(0).permutation(len(counts))
    rarest = np.sort(np.argsort(counts[shuffled], kind="stable")[:_MOST_TOKENS])
    tokens = shuffled[rarest]
    tokens = tokens[counts[tokens] <= max(RARE_COUNT, counts.min(initial=RARE_COUNT))]
    return Examples(tokens, targets[tokens], (counts[tokens] ** -RARITY_POWER).astype(np.float32))


def learn_unseen_words(
    model: TaggerModel,
    windows: Windows,
    shares: Float32s,
    examples: Examples,
    public: UInt64s | None = None,
) -> TaggerModel:
    """The model with new weights for unseen words. The arguments are as for `fit_window`."""
    spelling = Features.of_columns(windows.features[:, (*SPELLING, CAPITALS, *PAIRS)])
    own = spelling.joined(Features.of_ngrams(windows.words))
    learnt, _ = fit_window(windows, own, shares, examples, SCHEDULE, public=public)
    by_spelling, *by_neighbours = learnt.by_offset
    nothing = FeatureWeights.empty(len(model.tags))
    window, mean = centred(
        WindowWeights((nothing, *by_neighbours), learnt.transitions), model, windows, examples
    )
    logits = model.logits.copy()
    logits[-1] = mean
    return replace(model, logits=logits, spelling=by_spelling, unseen_window=window)


def centred(
    window: WindowWeights, model: TaggerModel, windows: Windows, examples: Examples
) -> tuple[WindowWeights, Float32s]:
    """Weights by which the examples' average context says nothing, and what that context said."""
    scores = window.scores(windows, tag_shares(model.word_logits(windows)), examples.tokens)
    mean = scores.sum(axis=0) / max(len(scores), 1)
    transitions = window.transitions.copy()
    transitions[0] -= mean  # a word's shares sum to 1
    return WindowWeights(window.by_offset, transitions), mean
