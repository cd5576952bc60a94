"""A tagger without its corpus's rare words and numbers, so that its file can be handed on.

Those words become unseen ones. The weights that are left then learn to imitate the full tagger,
which wins back most of what the words' own entries said.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from syntope_core.arrays import Int64s, UInt64s
from syntope_core.tagging.in_context.contextual import ContextualModel
from syntope_core.tagging.labels import Labels
from syntope_core.tagging.model import TaggerModel, tag_shares
from syntope_core.tagging.privacy import LEAST_PUBLIC_COUNT, has_digit, is_public
from syntope_core.tagging.profile import CorpusProfile
from syntope_core.tagging.regression import Examples, Schedule, add_windows, fit_window
from syntope_core.tagging.scoring import AFFIXES, WORD, softmax
from syntope_core.tagging.spelling import keys_of
from syntope_core.tagging.training import draw_tokens

# Chosen on the French, Finnish, Swahili and Zulu treebanks.
_IMITATION = Schedule(epochs=2, batch=256, rate=0.15, damping=1.0)


def word_counts(profile: CorpusProfile, labels: Labels) -> pl.DataFrame:
    """(word, count) in the corpus or in the labels' sentences, whichever has more of the word."""
    in_corpus = pl.DataFrame({"word": profile.words, "count": profile.counts})
    in_labels = profile.folding.words(labels.forms).alias("word").value_counts()
    return pl.concat([in_corpus, in_labels], how="vertical_relaxed").group_by("word").max()


def public_words(counts: pl.DataFrame, word_labels: pl.DataFrame) -> pl.Series:
    """The common words and the listed ones. A word with a digit is among them only if fixed."""
    common = counts["word"].filter(is_public(counts["word"], counts["count"].to_numpy()))
    listed = word_labels.filter(pl.col("fixed") | ~pl.Series(has_digit(word_labels["word"])))
    return pl.concat([common, listed["word"]])


def shareable(
    model: TaggerModel | ContextualModel, profile: CorpusProfile, labels: Labels, words: pl.Series
) -> TaggerModel | ContextualModel:
    """A tagger that has learnt from `labels`, with no trace of any word but `words`."""
    if isinstance(model, TaggerModel):
        return _plain_shareable(model, profile, labels, words)
    assert model.plain
    plain = _plain_shareable(model.plain, profile, labels, words)
    return replace(model.only_words(keys_of(words)), plain=plain)


def _plain_shareable(
    model: TaggerModel, profile: CorpusProfile, labels: Labels, words: pl.Series
) -> TaggerModel:
    # Every weight was learnt from these sentences, so they have every key that must go.
    forms = pl.concat([profile.sample_forms, labels.forms])
    lengths = np.concatenate([profile.sample_lengths, labels.lengths])
    word_keys = keys_of(words)
    public = np.union1d(word_keys, _public_affixes(model, word_counts(profile, labels)))
    is_kept = np.isin(model.word_keys, word_keys)
    rows = np.append(is_kept, True)
    pruned = replace(
        model,
        word_keys=model.word_keys[is_kept],
        classes=model.classes[rows],
        logits=model.logits[rows],
    )
    windows = pruned.windows(forms, lengths)
    private = np.setdiff1d(windows.features[:-1, (WORD, *AFFIXES)], public)
    pruned = replace(
        pruned, spelling=model.spelling.without(private), window=model.window.without(private)
    )

    tokens = draw_tokens(_counts_of(windows.features[windows.entries[0], WORD]))
    entries, features = windows.entries[:, tokens], windows.features
    shares = tag_shares(pruned.word_logits(windows))
    start = pruned.scores(forms, lengths)[tokens]
    targets = softmax(model.scores(forms, lengths)[tokens])
    examples = Examples(entries, features, features, shares[entries[0]], shares, start, targets)
    learnt, _ = fit_window(examples, _IMITATION, held_at_zero=private)
    return replace(pruned, window=add_windows(pruned.window, learnt.without(private)))


def _public_affixes(model: TaggerModel, counts: pl.DataFrame) -> UInt64s:
    """The keys of the prefixes and suffixes that are common among the words with no digit."""
    counts = counts.filter(~has_digit(counts["word"]))
    if counts.is_empty():
        return np.zeros(0, np.uint64)
    windows = model.windows(counts["word"], np.ones(len(counts), np.int64))
    keys, places = np.unique(windows.features[windows.entries[0]][:, AFFIXES], return_inverse=True)
    totals = np.bincount(places.ravel(), counts["count"].to_numpy().repeat(len(AFFIXES)))
    return keys[totals >= LEAST_PUBLIC_COUNT]


def _counts_of(keys: UInt64s) -> Int64s:
    """How often each of the keys is among them."""
    _, places, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[places]
