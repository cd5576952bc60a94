"""The loop of `ask` and `train` with simulated answers, judged on text that is not in the corpus.

It calls the functions behind the two jobs, whose reports would take most of the time.
"""

import lzma
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl
from corrections import load_profile
from measure import corpora
from simulated_labels import Tagged, Treebank, as_treebank, read_malagasy, read_parts, word_of

from syntope_core.arrays import Int64s
from syntope_core.tagging.asking.questions import choose_words
from syntope_core.tagging.asking.sentence_questions import choose_sentences
from syntope_core.tagging.labels import WORD_LABELS, Labels
from syntope_core.tagging.learning.profile import CorpusProfile
from syntope_core.tagging.learning.training import Training, train

LEAST_SHARE = 0.1  # of a word's tokens, for a tag that a person would think of

Words = list[tuple[str, str]]


@dataclass(frozen=True)
class Language:
    """The corpus's profile, gold tags to answer from, and new text to judge by."""

    profile: CorpusProfile
    known: Treebank
    new: Treebank

    def train(self, words: Words, sentences: Tagged) -> Training:
        return train(self.profile, as_labels(words, sentences))

    def accuracy(self, training: Training) -> float:
        best, _ = training.model.tag(*end_to_end(self.new.sentences))
        gold = pl.Series(list(chain.from_iterable(self.new.tags)))
        return 100 * float((training.model.tags.gather(best) == gold).to_numpy().mean())

    def more_words(self, words: Words, sentences: Tagged, n: int) -> Words:
        """The words, and the answers to one more round of questions."""
        asked = choose_words(self.profile, as_labels(words, sentences), n)["word"]
        tags = self.known.commonest_tags
        return words + [(word, tags[word]) for word in asked if word in tags]

    def corrected(self, training: Training, n_tokens: int) -> Tagged:
        """The sentences that `ask` chooses, with their gold tags, up to so many tokens."""
        profile = self.profile
        forms, lengths = profile.sample_forms, profile.sample_lengths
        doubts = 1 - training.model.tag(forms, lengths)[1]
        chosen = choose_sentences(
            forms, lengths, doubts, training.labels, profile.folding, n_tokens // 3
        )
        fitting = chosen.filter(chosen.list.len().cum_sum() <= n_tokens).to_list()
        return [self._gold[tuple(it)] for it in fitting if tuple(it) in self._gold]

    def other_tags(self, words: list[str]) -> Words:
        """The words' tags besides their commonest."""
        return [
            (word, tag)
            for word in words
            for tag, count in self._uses[word].items()
            if count >= LEAST_SHARE * self._uses[word].total()
            and tag != self.known.commonest_tags[word]
        ]

    @cached_property
    def _gold(self) -> dict[tuple[str, ...], list[tuple[str, str]]]:
        return dict(zip(map(tuple, self.known.sentences), self.known.as_labels(), strict=True))

    @cached_property
    def _uses(self) -> dict[str, Counter[str]]:
        uses: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for form, tag in chain.from_iterable(self.known.as_labels()):
            uses[word_of(form)][tag] += 1
        return uses


def end_to_end(sentences: list[list[str]]) -> tuple[pl.Series, Int64s]:
    forms = pl.Series(list(chain.from_iterable(sentences)), dtype=pl.String)
    return forms, np.array(list(map(len, sentences)), np.int64)


def as_labels(words: Words, sentences: Tagged) -> Labels:
    forms, lengths = end_to_end([[form for form, _ in it] for it in sentences])
    tags = pl.Series([tag for it in sentences for _, tag in it], dtype=pl.String)
    listed = pl.DataFrame([(*label, False) for label in words], WORD_LABELS, orient="row")
    return Labels(listed, forms=forms, tags=tags, lengths=lengths)


def load(name: str, stores: Path, share: float = 1.0) -> Language:
    """A treebank, a language of MasakhaPOS or "malagasy". The corpus is the first `share` of it."""
    if name == "malagasy":
        text = lzma.decompress((corpora() / "malagasy/raw.txt.xz").read_bytes()).decode()
        known = Treebank([line.split() for line in text.splitlines() if line.strip()], [])
        new = as_treebank(read_malagasy("dev"))
    else:
        known, _, new = read_parts(name)
    corpus = Treebank(known.sentences[: round(share * len(known.sentences))], [])
    return Language(load_profile(corpus, stores / f"{name}-{share}"), known, new)
