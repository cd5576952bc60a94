"""A trained tagger. It needs neither the corpus nor SciPy."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from syntope_core.arrays import Bools, Float32s, Int32s, Int64s, UInt64s, offsets_of, ranges_of
from syntope_core.corpus.words import Folding
from syntope_core.tagging.labelled_sentences import LabelledSentences, keys_in_sentences
from syntope_core.tagging.scoring import (
    LENGTH,
    OF_UNSEEN_WORDS,
    OFFSETS,
    SHAPE,
    SUFFIXES,
    WORD,
    FeatureWeights,
    Windows,
    WindowWeights,
    add_up_windows,
    likeliest,
    rows_of_forms,
    softmax,
    windows_of,
)
from syntope_core.tagging.spelling import find, keys_of
from syntope_core.tagging.storage import pack, unpack, unpack_texts

FORBIDDEN = -10_000.0  # a logit that no context outweighs
_TOKENS_AT_ONCE = 8192  # their scores stay in the processor's cache
_SCORES_AT_ONCE = 1 << 23  # tokens × tags, whose words' tables take up to about 200 MB


@dataclass(frozen=True)
class TaggerModel:
    """A token's score for a tag is its word's out of context, plus that of its window."""

    tags: pl.Series
    folding: Folding
    word_keys: UInt64s  # (words,) sorted
    classes: NDArray[np.int16]  # (words + 1, inductions) the last row is for unseen words
    logits: NDArray[np.float16]  # (words + 1, tags) likewise
    spelling: FeatureWeights  # added to the logits of unseen words
    window: WindowWeights  # for the tokens of known words
    unseen_window: WindowWeights  # for the others, whose context must say more
    sentences: LabelledSentences = field(default_factory=LabelledSentences)

    def tag(self, forms: pl.Series, lengths: Int64s) -> tuple[Int32s, Float32s]:
        """Each token's tag, as a place in `tags`, and the probability of that tag."""
        best, probability = np.empty(len(forms), np.int32), np.empty(len(forms), np.float32)
        for tokens, scores in self._scores_in_runs(forms, lengths):
            best[tokens], probability[tokens] = likeliest(scores)
        return best, probability

    def scores(self, forms: pl.Series, lengths: Int64s) -> Float32s:
        """(tokens, tags) logits, for a tagger that has further evidence to add."""
        scores = np.empty((len(forms), len(self.tags)), np.float32)
        for tokens, of_run in self._scores_in_runs(forms, lengths):
            scores[tokens] = of_run
        return scores

    def _scores_in_runs(
        self, forms: pl.Series, lengths: Int64s
    ) -> Iterator[tuple[slice, Float32s]]:
        """The scores of consecutive tokens. Only so many sentences are held at a time."""
        offsets = offsets_of(lengths)
        starts = np.searchsorted(offsets, range(0, len(forms), _SCORES_AT_ONCE // len(self.tags)))
        for first, end in pairwise([*starts.tolist(), len(lengths)]):
            if some := range(offsets[first], offsets[end]):
                windows = self.windows(forms[some.start : some.stop], lengths[first:end])
                yield from self._scores_of(windows, lengths[first:end], some.start)

    def _scores_of(
        self, windows: Windows, lengths: Int64s, start: int
    ) -> Iterator[tuple[slice, Float32s]]:
        tables, rows = self._tables(windows)
        corrections = self._corrections(windows, lengths)
        for run in ranges_of(len(corrections), _TOKENS_AT_ONCE):
            tokens = slice(run.start, run.stop)
            scores = add_up_windows(tables, rows[:, tokens])
            corrected = np.flatnonzero(corrections[tokens] >= 0)
            scores[corrected] = FORBIDDEN
            scores[corrected, corrections[tokens][corrected]] = 0
            yield slice(start + run.start, start + run.stop), scores

    def _tables(self, windows: Windows) -> tuple[list[Float32s], Int64s]:
        """For `add_up_windows`. An entry has a row for each of the two windows that reads it."""
        logits = self.word_logits(windows)
        shares, n_entries = tag_shares(logits), len(logits)
        is_unseen = (windows.rows == len(self.word_keys))[windows.entries[0]]
        tables, rows = [], np.empty_like(windows.entries)
        for place, entries in enumerate(windows.entries):
            readings = entries + n_entries * is_unseen
            is_used = np.bincount(readings, minlength=2 * n_entries) > 0
            known, unseen = map(np.flatnonzero, is_used.reshape(2, n_entries))
            parts = [
                window.table(place, windows.features[used], shares[used])
                for window, used in ((self.window, known), (self.unseen_window, unseen))
            ]
            tables.append(np.vstack(parts))
            if place == 0:
                tables[0] += logits[np.concatenate([known, unseen])]
            rows[place] = (np.cumsum(is_used) - 1)[readings]
        return tables, rows

    def _corrections(self, windows: Windows, lengths: Int64s) -> Int64s:
        """(tokens,) the tag that a correction gives each token, or -1."""
        if not len(self.sentences.corrected_keys):
            return np.full(lengths.sum(), -1)
        keys = keys_in_sentences(self.safe_keys(windows), lengths)
        places = find(self.sentences.corrected_keys, keys)
        return np.append(self.sentences.corrected_tags, -1)[places]

    def are_labelled(self, forms: pl.Series, lengths: Int64s) -> Bools:
        """(tokens,) whether each token's sentence was among the tagger's labels."""
        if forms.is_empty():
            return np.zeros(0, bool)
        return self.sentences.are_labelled(self.safe_keys(self.windows(forms, lengths)), lengths)

    def safe_keys(self, windows: Windows) -> UInt64s:
        """(tokens,) a key for each token's word, by which its sentence is remembered.

        An unseen word enters only by its shape, its length and an ending that the tagger knows, so
        that the keys cannot give it away.
        """
        features = windows.features
        ending = features[:, SUFFIXES[1]] * np.isin(features[:, SUFFIXES[1]], self.spelling.keys)
        outline = features[:, SHAPE] + features[:, LENGTH] + ending
        words = np.where(windows.rows < len(self.word_keys), features[:, WORD], outline)
        return words[windows.entries[0]]

    def tag_tokens(self, forms: pl.Series, lengths: Int64s) -> pl.DataFrame:
        """(tag, probability, known) for each token. A word is known from the corpus or a label."""
        best, probability = self.tag(forms, lengths)
        known = rows_of_forms(self.word_keys, forms, self.folding) < len(self.word_keys)
        return pl.DataFrame(
            {"tag": self.tags.gather(best), "probability": probability, "known": known}
        )

    def tag_words(self, words: pl.Series) -> pl.DataFrame:
        """(tag, probability) out of context, for folded words that the tagger knows."""
        shares = softmax(self.logits[self.rows_of_words(words)].astype(np.float32))
        tags = self.tags.gather(shares.argmax(axis=1))
        return pl.DataFrame({"tag": tags, "probability": shares.max(axis=1)})

    def rows_of_words(self, words: pl.Series) -> Int64s:
        """Each folded word's row in `logits`, which is the last for an unseen word."""
        return find(self.word_keys, keys_of(words))

    def windows(self, forms: pl.Series, lengths: Int64s) -> Windows:
        return windows_of(forms, lengths, self.folding, self.word_keys, self.classes)

    def word_logits(self, windows: Windows) -> Float32s:
        """(entries, tags) out of context."""
        logits = self.logits[windows.rows].astype(np.float32)
        unseen = np.flatnonzero(windows.rows[:-1] == len(self.word_keys))
        logits[unseen] += self.spelling.score(windows.features[unseen][:, OF_UNSEEN_WORDS])
        logits[unseen] += self.spelling.score_ngrams(windows.words.gather(unseen))
        return logits

    def token_shares(self, windows: Windows) -> Float32s:
        """(tokens, tags) probabilities out of context."""
        return softmax(self.word_logits(windows))[windows.entries[0]]

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Numeric arrays only, for `from_arrays`."""
        return {
            "tags": pack(self.tags),
            "folding": pack(vars(self.folding)),
            "word_keys": self.word_keys,
            "classes": self.classes,
            "logits": self.logits,
            **_weights_to_arrays("spelling", self.spelling),
            **_window_to_arrays("", self.window),
            **_window_to_arrays("unseen_", self.unseen_window),
            **vars(self.sentences),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """Files of formats 1 and 2 have one window for all words."""
        return cls(
            unpack_texts(arrays["tags"]),
            Folding(**unpack(arrays["folding"])),
            arrays["word_keys"],
            arrays["classes"],
            arrays["logits"],
            _weights_from_arrays("spelling", arrays),
            _window_from_arrays("", arrays),
            _window_from_arrays("unseen_" if "unseen_transitions" in arrays else "", arrays),
            LabelledSentences.from_arrays(arrays),
        )


def _weights_to_arrays(name: str, weights: FeatureWeights) -> dict[str, NDArray[Any]]:
    return {f"{name}_keys": weights.keys, f"{name}_weights": weights.weights}


def _weights_from_arrays(name: str, arrays: Mapping[str, NDArray[Any]]) -> FeatureWeights:
    return FeatureWeights(arrays[f"{name}_keys"], arrays[f"{name}_weights"])


def _window_to_arrays(prefix: str, window: WindowWeights) -> dict[str, NDArray[Any]]:
    arrays: dict[str, NDArray[Any]] = {f"{prefix}transitions": window.transitions}
    for offset, weights in zip(OFFSETS, window.by_offset, strict=True):
        arrays |= _weights_to_arrays(f"{prefix}offset{offset:+}", weights)
    return arrays


def _window_from_arrays(prefix: str, arrays: Mapping[str, NDArray[Any]]) -> WindowWeights:
    by_offset = (_weights_from_arrays(f"{prefix}offset{offset:+}", arrays) for offset in OFFSETS)
    return WindowWeights(tuple(by_offset), arrays[f"{prefix}transitions"])


def tag_shares(logits: Float32s) -> Float32s:
    """(entries, tags) probabilities out of context. The boundary, which comes last, has none."""
    shares = softmax(logits)
    shares[-1] = 0
    return shares
