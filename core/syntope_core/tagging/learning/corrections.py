"""The tags of partly tagged sentences: they hold where they were given, and teach if that helps.

A person who tags only some tokens has picked them: the tagger's mistakes, say, or the function
words. Counted as a sample, such tokens would make a word's rare use look like its usual one. With
the tagger's own tags in the gaps, the sentences are a fair sample again.
"""

from dataclasses import replace
from typing import TypeVar

import numpy as np
import polars as pl

from syntope_core.arrays import Bools, Float32s, Int64s, offsets_of
from syntope_core.corpus.words import Folding
from syntope_core.tagging.in_context.contextual import ContextualModel
from syntope_core.tagging.labelled_sentences import (
    LabelledSentences,
    keys_in_sentences,
    keys_to_remember,
)
from syntope_core.tagging.labels import Labels, places_in
from syntope_core.tagging.learning.profile import CorpusProfile
from syntope_core.tagging.learning.training import Training, train
from syntope_core.tagging.model import FORBIDDEN, TaggerModel
from syntope_core.tagging.scoring import FeatureWeights, WindowWeights

Model = TypeVar("Model", bound=TaggerModel | ContextualModel)

# The shares of tagged tokens in a file, and in each sentence of it, that leave only stray gaps.
# Leaving out one common tag, such as PUNCT, takes a file below the first.
_WHOLE_FILE, _WHOLE_SENTENCE = 0.95, 0.9
_LEAST_WHOLE_RUN = 6  # tokens, of whole sentences in a row; fewer can all be picked by chance
# Sentences with this share of tags make a better tagger than fewer labelled words than these.
_MOSTLY_TAGGED, _FEWEST_WORDS = 0.75, 10
_LEAST_STANDARD_ERRORS = 3  # by which corrections must help, to be learnt


def whole_sentences(labels: Labels, files: pl.Series) -> Bools:
    """Whether each sentence is tagged in full, or nearly. `files` names the file of each."""
    sentences = pl.DataFrame({"file": files, "tagged": _n_tagged(labels), "length": labels.lengths})
    tagged, length = pl.col("tagged"), pl.col("length")
    needed = (_WHOLE_FILE * length.filter(tagged > 0).sum()).clip(lower_bound=_LEAST_WHOLE_RUN)
    file_is_whole = (tagged.sum() >= needed).over("file")
    sentences = sentences.with_columns(run=(tagged == length).rle_id())
    is_whole = (
        pl.when(file_is_whole)
        .then(tagged >= _WHOLE_SENTENCE * length)
        .otherwise((tagged == length) & (length.sum().over("file", "run") >= _LEAST_WHOLE_RUN))
    )
    return sentences.select(is_whole).to_series().to_numpy()


def _n_tagged(labels: Labels) -> Int64s:
    """(sentences,)"""
    return np.diff(np.append(0, labels.tags.is_not_null().cum_sum())[offsets_of(labels.lengths)])


def sentences_to_learn(labels: Labels, are_whole: Bools, folding: Folding) -> Bools:
    """The whole sentences, or all of them if the other labels make hardly any tagger."""
    fair, picked = labels.with_sentences(are_whole), labels.with_sentences(~are_whole)
    n_words = len(fair.labelled_words(folding))
    picked_are_better = (
        n_words < _FEWEST_WORDS
        and n_words < len(picked.labelled_words(folding))
        and picked.tags.count() >= _MOSTLY_TAGGED * len(picked.tags)
    )
    return are_whole | picked_are_better | (len(fair.tag_names()) < 2)


def learn_from_corrections(
    profile: CorpusProfile, training: Training, corrected: Labels
) -> tuple[Training, float]:
    """The tagger that has also learnt some partly tagged sentences, and its gain in accuracy.

    They are learnt as whole sentences, with the first tagger's tags in the gaps. The second tagger
    is kept only if its held-out forecasts of them are clearly better, by McNemar's test. A gap that
    hides a mistake counts against it, so the test errs on the side of the first.
    """
    first, labels = training.model, training.labels
    corrected = corrected.without_repeats()
    corrected = corrected.with_sentences(_n_tagged(corrected) > 0)
    guesses = first.tags.gather(first.tag(corrected.forms, corrected.lengths)[0])
    filled = corrected.tags.fill_null(guesses)
    was_right = (guesses == filled).to_numpy()
    if np.count_nonzero(~was_right) <= _LEAST_STANDARD_ERRORS**2:
        return training, 0.0  # mending them all would not pass the test

    both = Labels(
        labels.words,
        forms=pl.concat([corrected.forms, labels.forms]),
        tags=pl.concat([filled, labels.tags]),
        lengths=np.concatenate([corrected.lengths, labels.lengths]),
        dictionary=labels.dictionary,
    )
    second = train(profile, both)
    forecasts = second.forecasts.tokens.with_columns(
        forecast=second.model.tags.gather(second.forecasts.probabilities.argmax(axis=1))
    ).filter(pl.col("token") < len(filled))
    is_right = (forecasts["forecast"] == forecasts["tag"]).to_numpy()
    changes = is_right.astype(int) - was_right[forecasts["token"].to_numpy()]
    if changes.sum() <= _LEAST_STANDARD_ERRORS * np.sqrt(np.count_nonzero(changes)):
        return training, 0.0
    return second, float(changes.mean())


def with_corrections(model: Model, labels: Labels, are_whole: Bools) -> Model:
    """The tagger that knows its labelled sentences, and repeats the partly tagged ones' tags."""
    if isinstance(model, TaggerModel):
        return _plain_with_corrections(model, labels, are_whole)  # type: ignore[return-value]
    assert isinstance(model, ContextualModel) and model.plain
    plain = _plain_with_corrections(model.plain, labels, are_whole)
    vectors = model.vectors.then(_spread(model.tags, plain.tags))
    return replace(model, tags=plain.tags, plain=plain, vectors=vectors)


def _plain_with_corrections(model: TaggerModel, labels: Labels, are_whole: Bools) -> TaggerModel:
    if labels.forms.is_empty():
        return model
    model = _with_tags(model, labels.tag_names())
    word_keys = model.safe_keys(model.windows(labels.forms, labels.lengths))
    keys = keys_in_sentences(word_keys, labels.lengths)
    labelled = keys_to_remember(word_keys, labels.lengths, labels.tags.is_not_null().to_numpy())
    tagged = labels.token_labels(model.folding)

    fixed = labels.word_labels(model.folding).filter("fixed")
    against_fixed = tagged.join(fixed, "word", "semi").join(fixed, ["word", "tag"], "anti")
    corrected = (
        tagged.with_columns(key=keys[tagged["token"].to_numpy()])
        .filter(~np.repeat(are_whole, labels.lengths)[tagged["token"].to_numpy()])
        .join(against_fixed, "token", "anti", maintain_order="left")
        .unique("key", keep="last")
        .sort("key")
    )
    tags = places_in(model.tags, corrected["tag"])
    return replace(model, sentences=LabelledSentences(labelled, corrected["key"].to_numpy(), tags))


def _with_tags(model: TaggerModel, tags: pl.Series) -> TaggerModel:
    """The same tagger with further tags, which only a correction can give."""
    spread = _spread(model.tags, tags)

    def widened(part: FeatureWeights) -> FeatureWeights:
        return FeatureWeights(part.keys, (part.weights @ spread).astype(np.float16))

    def widened_window(window: WindowWeights) -> WindowWeights:
        by_offset = tuple(map(widened, window.by_offset))
        return WindowWeights(by_offset, spread.T @ window.transitions @ spread)

    return replace(
        model,
        tags=tags,
        logits=np.where(spread.any(axis=0), model.logits @ spread, FORBIDDEN).astype(np.float16),
        spelling=widened(model.spelling),
        window=widened_window(model.window),
        unseen_window=widened_window(model.unseen_window),
    )


def _spread(tags: pl.Series, more_tags: pl.Series) -> Float32s:
    """(tags, more tags) with a 1 where the two are the same."""
    return np.eye(len(more_tags), dtype=np.float32)[places_in(more_tags, tags)]
