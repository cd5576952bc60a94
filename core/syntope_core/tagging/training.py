"""From a profile and labels to a tagger, in three steps.

1. The lexicon gives every word its tags out of context.
2. Those tags label the corpus's sample. A regression that may not see the word itself learns from
   them what context and spelling say, so word lists alone give a tagger that reads context.
3. Tagged sentences correct that regression. Each token's own tag is left out of the lexicon.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from syntope_core.arrays import Bools, Float32s, Int64s, UInt64s
from syntope_core.errors import InputError
from syntope_core.tagging.kernel import word_table
from syntope_core.tagging.labels import Labels, places_in
from syntope_core.tagging.lexicon import Lexicon, combine, fit_lexicon
from syntope_core.tagging.model import FORBIDDEN, TaggerModel, tag_shares
from syntope_core.tagging.profile import CorpusProfile
from syntope_core.tagging.regression import (
    Examples,
    Schedule,
    add_windows,
    feature_weights,
    fit_window,
)
from syntope_core.tagging.scoring import (
    CASE,
    CLASSES,
    OFFSETS,
    SPELLING,
    WORD,
    WindowWeights,
    add_up_windows,
)
from syntope_core.tagging.spelling import keys_of

# These were chosen on the French, Finnish, Russian, Swahili and Korean treebanks.
SELF_TRAINING = Schedule(epochs=2, batch=256, rate=0.1, damping=1.0)
SUPERVISED = Schedule(epochs=4, batch=128, rate=0.06, damping=3.0)
SELF_TRAINED_WEIGHT = 0.5  # below 1, since the lexicon has already weighed a word's usual contexts

_SELF_TRAINING_TOKENS = 30_000
_RARE_COUNT = 5  # in the sample; the spelling of such words stands for that of unseen ones
_HIDDEN_WORD, _HIDDEN_SPELLING = 1000, 1001  # keys that no feature has
_LEAST_PROBABILITY = 1e-4


@dataclass(frozen=True)
class Forecasts:
    """The tagged tokens in the order of training, as they were tagged before their turn."""

    tokens: pl.DataFrame  # token, word, tag, sentence
    probabilities: Float32s  # (tokens, tags)


@dataclass(frozen=True)
class Training:
    """A tagger, and what was found on the way to it."""

    model: TaggerModel
    labels: Labels  # without repeated sentences' tags
    lexicon: Lexicon
    opinions: Float32s  # `Lexicon.opinions` for all the lexicon's words
    forecasts: Forecasts


def train(profile: CorpusProfile, labels: Labels) -> Training:
    """Learn a tagger from a corpus's profile and a person's labels."""
    if labels.tag_names().is_empty():
        raise InputError("the labels hold no tag; give at least one word a tag")
    labels = labels.without_repeats()
    folding = profile.folding
    lexicon = fit_lexicon(word_table(profile, labels.labelled_words(folding)), labels, folding)
    opinions = lexicon.opinions(np.arange(len(lexicon.table.words)))

    model = _learn_from_sample(_word_model(profile, lexicon, opinions), profile)
    model, forecasts = _learn_from_sentences(model, labels, lexicon, opinions)
    return Training(model, labels, lexicon, opinions, forecasts)


def _word_model(profile: CorpusProfile, lexicon: Lexicon, opinions: Float32s) -> TaggerModel:
    """A tagger that knows the words' tags, and nothing of context or spelling."""
    table, n_tags = lexicon.table, len(lexicon.tags)
    logits = _logits(lexicon.evidence(np.arange(len(table.words))), opinions)
    logits[lexicon.fixed.any(axis=1, keepdims=True) & ~lexicon.fixed] = FORBIDDEN
    keys, order = np.unique(keys_of(table.words), return_index=True)
    nothing = feature_weights(np.zeros(0, np.uint64), np.zeros((0, n_tags), np.float32))
    return TaggerModel(
        lexicon.tags,
        profile.folding,
        keys,
        np.pad(table.classes[order], ((0, 1), (0, 0)), constant_values=-1),
        np.pad(logits[order], ((0, 1), (0, 0))).astype(np.float16),
        nothing,
        WindowWeights((nothing,) * len(OFFSETS), np.zeros((len(OFFSETS), n_tags, n_tags), "f4")),
    )


def _logits(evidence: Float32s, opinions: Float32s) -> Float32s:
    return np.log(combine(evidence, opinions) + _LEAST_PROBABILITY)


def _learn_from_sample(model: TaggerModel, profile: CorpusProfile) -> TaggerModel:
    """The model with weights for context and spelling, learnt from its own tags for the sample."""
    if profile.sample_forms.is_empty():
        return model
    windows = model.windows(profile.sample_forms, profile.sample_lengths)
    shares = tag_shares(model.word_logits(windows))
    word_of_token = windows.rows[windows.entries[0]]
    counts = np.bincount(word_of_token, minlength=len(model.logits))
    tokens = draw_tokens(counts[word_of_token], word_of_token < len(model.word_keys))
    if not len(tokens):
        return model
    entries = windows.entries[:, tokens]

    own_features = _with_word_hidden(windows.features, counts[windows.rows] > _RARE_COUNT)
    targets = shares[entries[0]]
    zeros = np.zeros_like(targets)
    examples = Examples(entries, own_features, windows.features, zeros, shares, zeros, targets)
    learnt, _ = fit_window(examples, SELF_TRAINING)

    # A known word keeps only what its capital says. Its spelling is in the lexicon already.
    own, *others = (
        feature_weights(part.keys, SELF_TRAINED_WEIGHT * part.weights[:-1].astype(np.float32))
        for part in learnt.by_offset
    )
    cases = np.unique(windows.features[:, CASE])
    by_case = feature_weights(cases, own.score(cases[:, None]))
    window = WindowWeights((by_case, *others), SELF_TRAINED_WEIGHT * learnt.transitions)

    # An average context must say nothing. A word's shares sum to 1, so this takes the mean off.
    mean = add_up_windows(window.tables(windows.features, shares), entries).mean(axis=0)
    window.transitions[0] = -mean

    # An unseen word starts from what the regression says of a hidden one.
    logits = model.logits.copy()
    logits[-1] = mean + own.score(np.full((1, 1 + len(CLASSES)), _HIDDEN_WORD, np.uint64))[0]
    return replace(model, logits=logits, spelling=own, window=window)


def _with_word_hidden(features: UInt64s, is_common: Bools) -> UInt64s:
    """Put constant keys in the place of each word, and of a spelling that would give it away."""
    hidden = features.copy()
    hidden[:, (WORD, *CLASSES)] = _HIDDEN_WORD
    hidden[np.flatnonzero(is_common)[:, None], np.array(SPELLING)] = _HIDDEN_SPELLING
    return hidden


def draw_tokens(counts: Int64s, eligible: Bools | bool = True) -> Int64s:
    """Tokens in random order, of each word about twice the square root of its count."""
    chances = np.random.default_rng(0).random(len(counts)) * np.sqrt(counts)
    drawn = np.flatnonzero(eligible & (chances < 2))
    return np.random.default_rng(1).permutation(drawn)[:_SELF_TRAINING_TOKENS]


def _learn_from_sentences(
    model: TaggerModel, labels: Labels, lexicon: Lexicon, opinions: Float32s
) -> tuple[TaggerModel, Forecasts]:
    """The model corrected by the tagged tokens, and how it tagged each before it saw the answer."""
    tagged = labels.token_labels(model.folding)
    sentences = np.repeat(np.arange(len(labels.lengths)), labels.lengths)[
        tagged["token"].to_numpy()
    ]
    turns = np.random.default_rng(0).permutation(len(labels.lengths))
    order = np.argsort(turns[sentences], kind="stable")
    tagged = tagged[order].with_columns(sentence=sentences[order])
    targets = np.eye(len(model.tags), dtype=np.float32)[places_in(model.tags, tagged["tag"])]
    if tagged.is_empty():
        return model, Forecasts(tagged, targets)

    windows = model.windows(labels.forms, labels.lengths)
    entries = windows.entries[:, tagged["token"].to_numpy()]
    shares = tag_shares(model.word_logits(windows))
    rows = places_in(lexicon.table.words, tagged["word"])
    own_logits = _logits(lexicon.evidence(rows) - targets, opinions[rows])
    own_shares = np.exp(own_logits)
    start = own_logits + add_up_windows(model.window.tables(windows.features, shares), entries)

    features = windows.features
    examples = Examples(entries, features, features, own_shares, shares, start, targets)
    learnt, forecasts = fit_window(examples, SUPERVISED)
    return replace(model, window=add_windows(model.window, learnt)), Forecasts(tagged, forecasts)
