"""From a profile and labels to a tagger, in four steps.

1. The lexicon weighs all the labels, and gives every word its tags out of context.
2. Those tags label the corpus's sample. A regression that may not see the word itself learns from
   them what context says, so word lists alone give a tagger that reads context. It also shows
   whether a word's several tags are listed with the commonest first.
3. Tagged sentences correct that regression. Each token's own tag is left out of the lexicon.
4. The tags that rare words now get teach a second regression, for unseen words.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from syntope_core.arrays import Bools, Float32s, Int64s, UInt64s
from syntope_core.errors import InputError
from syntope_core.tagging.labelled_sentences import keys_in_sentences
from syntope_core.tagging.labels import Labels, places_in
from syntope_core.tagging.learning.kernel import word_table
from syntope_core.tagging.learning.lexicon import Lexicon, combine, fit_lexicon
from syntope_core.tagging.learning.profile import CorpusProfile
from syntope_core.tagging.learning.regression import Examples, Schedule, fit_window
from syntope_core.tagging.learning.tag_order import with_order
from syntope_core.tagging.learning.unseen_words import (
    as_new_text,
    centred,
    learn_unseen_words,
    rare_examples,
)
from syntope_core.tagging.model import FORBIDDEN, TaggerModel, tag_shares
from syntope_core.tagging.scoring import (
    CAPITALS,
    CLASSES,
    SPELLING,
    WORD,
    Features,
    FeatureWeights,
    Windows,
    WindowWeights,
    softmax,
)
from syntope_core.tagging.spelling import keys_of

# These were chosen on the training parts of six MasakhaPOS languages and four treebanks.
SELF_TRAINING = Schedule(epochs=2, rate=0.1, damping=1.0)
SUPERVISED = Schedule(epochs=4, rate=0.045, damping=3.0)
SELF_TRAINED_WEIGHT = 0.7  # below 1, since the lexicon has already weighed a word's usual contexts
OF_KNOWN_WORDS = (WORD, CAPITALS, *CLASSES)  # their spelling is in the lexicon already

_SELF_TRAINING_TOKENS = 30_000
_RARE_COUNT = 5  # in the sample; the spelling of a commoner word would give it away
_HIDDEN_SPELLING = 1001  # a key that no feature has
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
    model = word_model(profile, lexicon, opinions)

    # One text: the labels' sentences, and then the sample. It may have a sentence in both.
    forms = pl.concat([labels.forms, profile.sample_forms])
    lengths = np.concatenate([labels.lengths, profile.sample_lengths])
    windows = model.windows(forms, lengths)
    words = windows.features[windows.entries[0], WORD]
    is_first_copy = pl.Series(keys_in_sentences(words, lengths)).is_first_distinct().to_numpy()
    counts = counts_of(words, is_first_copy)

    tagged = _in_random_order(labels.token_labels(folding), labels.lengths)
    tokens = tagged["token"].to_numpy().astype(np.int64)
    answers = np.eye(len(model.tags), dtype=np.float32)[places_in(model.tags, tagged["tag"])]
    rows = places_in(lexicon.table.words, tagged["word"])
    shares = model.token_shares(windows)
    drawn = draw_tokens(counts, is_first_copy)
    self_taught = Examples(drawn, shares[drawn])
    shares[tokens] = combine(lexicon.evidence(rows) - answers, opinions[rows])

    own = Features.of_columns(windows.features[:, OF_KNOWN_WORDS])
    windows = as_new_text(windows, counts)
    model = learn_contexts(model, windows, shares, self_taught, counts)
    if lexicon.is_ambiguous.any():
        lexicon = with_order(lexicon, model, windows)
        model = replace(word_model(profile, lexicon, opinions), window=model.window)

    held_out = _logits(lexicon.evidence(rows) - answers, opinions[rows])
    in_context = model.window.scores(windows, tag_shares(model.word_logits(windows)), tokens)
    taught = Examples(tokens, answers, start=held_out + in_context)
    learnt, forecasts = fit_window(windows, own, shares, taught, SUPERVISED, reads_own_shares=True)
    model = replace(model, window=model.window.plus(learnt))

    targets = softmax(model.scores(forms, lengths))
    targets[tokens] = answers
    rare = rare_examples(np.where(is_first_copy, counts, len(forms)), targets)
    model = learn_unseen_words(model, windows, shares, rare)
    model = with_dictionary(model, lexicon, labels.dictionary)
    return Training(model, labels, lexicon, opinions, Forecasts(tagged, forecasts))


def word_model(profile: CorpusProfile, lexicon: Lexicon, opinions: Float32s) -> TaggerModel:
    """A tagger that knows the words' tags, and nothing of context or spelling."""
    table, n_tags = lexicon.table, len(lexicon.tags)
    logits = _logits(lexicon.evidence(np.arange(len(table.words))), opinions)
    logits[lexicon.fixed.any(axis=1, keepdims=True) & ~lexicon.fixed] = FORBIDDEN
    keys, order = np.unique(keys_of(table.words), return_index=True)
    return TaggerModel(
        lexicon.tags,
        profile.folding,
        keys,
        np.pad(table.classes[order], ((0, 1), (0, 0)), constant_values=-1),
        np.pad(logits[order], ((0, 1), (0, 0))).astype(np.float16),
        FeatureWeights.empty(n_tags),
        WindowWeights.empty(n_tags),
        WindowWeights.empty(n_tags),
    )


def _logits(evidence: Float32s, opinions: Float32s) -> Float32s:
    return np.log(combine(evidence, opinions) + _LEAST_PROBABILITY)


def learn_contexts(
    model: TaggerModel, windows: Windows, shares: Float32s, examples: Examples, counts: Int64s
) -> TaggerModel:
    """The model with a window that says how much likelier each tag is in a context than in others.

    The regression also sees a rare word's spelling, so that the context gets no credit for that.
    """
    is_common = np.zeros(len(windows.rows), bool)
    is_common[windows.entries[0]] = counts > _RARE_COUNT
    own = windows.features[:, (CAPITALS, *SPELLING)]
    own[is_common, 1:] = _HIDDEN_SPELLING
    learnt, _ = fit_window(windows, Features.of_columns(own), shares, examples, SELF_TRAINING)
    of_word, *others = (part.times(SELF_TRAINED_WEIGHT) for part in learnt.by_offset)
    by_offset = of_word.only(own[:, 0]), *others
    window = WindowWeights(by_offset, SELF_TRAINED_WEIGHT * learnt.transitions)
    return replace(model, window=centred(window, model, windows, examples)[0])


def with_dictionary(model: TaggerModel, lexicon: Lexicon, entries: pl.DataFrame) -> TaggerModel:
    """The model in which an unseen word's entry in the dictionary adds to its spelling."""
    entries = entries.with_columns(word=model.folding.words(entries["word"]))
    entries = entries.filter(model.rows_of_words(entries["word"]) == len(model.word_keys))
    keys, rows = np.unique(keys_of(entries["word"]), return_inverse=True)
    allowed = np.zeros((len(keys), len(model.tags)), bool)
    allowed[rows, places_in(model.tags, entries["tag"])] = True
    of_entries = FeatureWeights.of_rows(keys, lexicon.dictionary.logits(allowed))
    return replace(model, spelling=model.spelling.plus(of_entries))


def _in_random_order(tagged: pl.DataFrame, lengths: Int64s) -> pl.DataFrame:
    """The tagged tokens with the number of their sentence, and the sentences shuffled."""
    sentences = np.repeat(np.arange(len(lengths)), lengths)[tagged["token"].to_numpy()]
    turns = np.random.default_rng(0).permutation(len(lengths))
    order = np.argsort(turns[sentences], kind="stable")
    return tagged[order].with_columns(sentence=sentences[order])


def counts_of(words: UInt64s, is_counted: Bools | bool = True) -> Int64s:
    """For each token, how many of the counted tokens have its word."""
    _, places = np.unique(words, return_inverse=True)
    return np.bincount(places, np.full(len(words), is_counted)).astype(np.int64)[places]


def draw_tokens(counts: Int64s, eligible: Bools | bool = True) -> Int64s:
    """Tokens in random order, of each word about twice the square root of its count."""
    chances = np.random.default_rng(0).random(len(counts)) * np.sqrt(counts)
    drawn = np.flatnonzero(eligible & (chances < 2))
    return np.random.default_rng(1).permutation(drawn)[:_SELF_TRAINING_TOKENS]
