"""A tagger without its corpus's rare words and numbers, so that its file can be handed on.

Those words become unseen ones. The weights that are left then learn to imitate the full tagger,
which wins back most of what the words' own entries said.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from syntope_core.arrays import UInt64s
from syntope_core.tagging.in_context.contextual import ContextualModel
from syntope_core.tagging.labels import Labels
from syntope_core.tagging.learning.lexicon import Lexicon
from syntope_core.tagging.learning.profile import CorpusProfile
from syntope_core.tagging.learning.regression import Examples, Schedule, fit_window
from syntope_core.tagging.learning.training import (
    OF_KNOWN_WORDS,
    counts_of,
    draw_tokens,
    with_dictionary,
)
from syntope_core.tagging.learning.unseen_words import learn_unseen_words, rare_examples
from syntope_core.tagging.model import TaggerModel
from syntope_core.tagging.privacy import LEAST_PUBLIC_COUNT, has_digit, is_public
from syntope_core.tagging.scoring import AFFIXES, CAPITALS, PAIRS, WORD, Features, softmax
from syntope_core.tagging.spelling import find, keys_of

_IMITATION = Schedule(epochs=2, rate=0.05, damping=1.0)
_COUNTED_WORDS = 25_000  # the commonest; counting the parts of more would only take time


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


def with_entries(
    model: TaggerModel | ContextualModel, lexicon: Lexicon, entries: pl.DataFrame
) -> TaggerModel | ContextualModel:
    """A shareable tagger with a dictionary's entries, which are alike for rare and absent words."""
    entries = entries.filter(~has_digit(entries["word"]))
    if isinstance(model, TaggerModel):
        return with_dictionary(model, lexicon, entries)
    assert model.plain
    return replace(model, plain=with_dictionary(model.plain, lexicon, entries))


def _plain_shareable(
    model: TaggerModel, profile: CorpusProfile, labels: Labels, words: pl.Series
) -> TaggerModel:
    forms = pl.concat([labels.forms, profile.sample_forms])
    lengths = np.concatenate([labels.lengths, profile.sample_lengths])
    word_keys = keys_of(words)
    is_kept = np.isin(model.word_keys, word_keys)
    rows = np.append(is_kept, True)
    pruned = replace(
        model,
        word_keys=model.word_keys[is_kept],
        classes=model.classes[rows],
        logits=model.logits[rows],
    )
    windows = pruned.windows(forms, lengths)
    of_no_letters = np.delete(windows.features[:-1], (WORD, *AFFIXES, *PAIRS), axis=1)
    parts = _public_parts(model, word_counts(profile, labels))
    public = np.concatenate([word_keys, parts, np.unique(of_no_letters), windows.features[-1]])
    public = np.append(public, _public_pairs(windows.features, public))
    pruned = replace(pruned, spelling=model.spelling.only(public), window=model.window.only(public))

    targets = softmax(model.scores(forms, lengths))
    counts = counts_of(windows.features[windows.entries[0], WORD])
    is_unseen = windows.rows[windows.entries[0]] == len(pruned.word_keys)
    rare = rare_examples(np.where(is_unseen, 1, counts), targets)
    pruned = learn_unseen_words(pruned, windows, pruned.token_shares(windows), rare, public)

    tokens = draw_tokens(counts, ~is_unseen)
    examples = Examples(tokens, targets[tokens], start=pruned.scores(forms, lengths)[tokens])
    own = Features.of_columns(windows.features[:, OF_KNOWN_WORDS])
    shares = pruned.token_shares(windows)
    learnt, _ = fit_window(windows, own, shares, examples, _IMITATION, True, public)
    return replace(pruned, window=pruned.window.plus(learnt))


def _public_pairs(features: UInt64s, public: UInt64s) -> UInt64s:
    """The keys that join a word's capitals to a public feature."""
    return np.concatenate(
        [
            features[np.isin(features[:, other], public), column]
            for column, (first, other) in PAIRS.items()
            if first == CAPITALS
        ]
    )


def _public_parts(model: TaggerModel, counts: pl.DataFrame) -> UInt64s:
    """The keys of the affixes and n-grams that are common among the words with no digit."""
    counts = counts.filter(~has_digit(counts["word"])).top_k(_COUNTED_WORDS, by=["count", "word"])
    if counts.is_empty():
        return np.zeros(0, np.uint64)
    windows = model.windows(counts["word"], np.ones(len(counts), np.int64))
    of_letters = (*AFFIXES, *(column for column, pair in PAIRS.items() if CAPITALS not in pair))
    affixes = Features.of_columns(windows.features[windows.entries[0]][:, of_letters])
    keys, owners, _ = affixes.joined(Features.of_ngrams(counts["word"]))
    is_used = find(model.spelling.keys, keys) < len(model.spelling.keys)
    is_used[: len(affixes.keys)] = True
    return (
        pl.DataFrame({"key": keys[is_used], "word": owners[is_used]})
        .unique()
        .with_columns(count=pl.lit(counts["count"]).gather(pl.col("word")))
        .group_by("key")
        .agg(pl.sum("count"))
        .filter(pl.col("count") >= LEAST_PUBLIC_COUNT)["key"]
        .to_numpy()
    )
