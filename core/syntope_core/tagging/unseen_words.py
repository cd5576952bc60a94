"""Teaching a tagger the words that its corpus lacks, from the tokens of the corpus's rare words.

A rare word's tags draw on all that the tagger knows: its classes, its neighbours in the corpus and
the labels of words like it. A regression learns to give those tags from what an unseen word has
too, which is its spelling and one context.
"""

from dataclasses import replace

import numpy as np

from syntope_core.arrays import Float32s, Int64s, UInt64s
from syntope_core.tagging.model import TaggerModel, tag_shares
from syntope_core.tagging.regression import Examples, Schedule, fit_window
from syntope_core.tagging.scoring import (
    CAPITALS,
    SPELLING,
    Features,
    FeatureWeights,
    Windows,
    WindowWeights,
)

SCHEDULE = Schedule(epochs=3, rate=0.08, damping=1.0)
RARE_COUNT = 20  # in the text that is learnt from
RARITY_POWER = 0.25  # a token weighs its word's count to minus this power
_MOST_TOKENS = 40_000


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
    spelling = Features.of_columns(windows.features[:, (*SPELLING, CAPITALS)])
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
