"""Which kind of work would help a tagger most next.

The tagger's doubt about each token of the corpus's sample shows where its errors probably are. Each
kind of work reaches some of those tokens, and mends a share of their errors.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from syntope_core.tagging.labels import Labels, places_in
from syntope_core.tagging.learning.estimate import cover_commonest_words
from syntope_core.tagging.learning.profile import CorpusProfile

Work = Literal["words", "sentences", "second_tags", "raw_text"]

# What a person does in half an hour, by the Malagasy labels of Garrette and others (2013).
WORDS, TOKENS = 250, 450
SECOND_TAGS = 20  # words that `ask` offers
# The share of the doubt that each kind of work turns into right tags, in simulations on six
# MasakhaPOS languages. That of second tags is tripled, as they take a third of the time.
_MENDED: dict[Work, float] = {"words": 1.0, "sentences": 1.0, "second_tags": 0.4, "raw_text": 0.25}
# Sentences also show contexts. That bears on all doubt, and most on words that were only listed.
_OF_ALL_WORDS, _OF_LISTED_WORDS = 0.05, 0.3
_FIRST_ROUND = 50  # words, as `ask` gives by default
_RARE_COUNT = 2  # in the corpus; such a word's neighbours say little of it

_ADVICE: dict[Work, str] = {
    "words": "Label more words: much of the tagger's doubt is about common words with no label.",
    "sentences": "Correct tagged sentences: few common words are left in doubt, and sentences "
    "show which tag a word has in which context.",
    "second_tags": "Give ambiguous words their second tags: some words with one tag often stand "
    "where another belongs.",
    "raw_text": "Add raw text of the same kind to the corpus, as much again or more: many of its "
    "words are too rare to show how they are used.",
}
WITHOUT_MORE_TEXT: dict[Work, str] = {
    "words": "label more words",
    "sentences": "correct tagged sentences",
    "second_tags": "give ambiguous words their second tags",
}


@dataclass(frozen=True)
class Advice:
    """The kind of work that would help most, and a sentence that says so."""

    work: Work
    text: str


def advise(profile: CorpusProfile, labels: Labels, sample: pl.DataFrame) -> Advice:
    """`sample` is as for `expected_gains`."""
    if _lacks_first_words(profile, labels):
        return Advice("words", "Label more words: many of the commonest have no label yet.")
    return best_work(expected_gains(profile, labels, sample))


def _lacks_first_words(profile: CorpusProfile, labels: Labels) -> bool:
    """Until it has those, a tagger is sure of itself only since it knows of no other tags."""
    labelled = labels.labelled_words(profile.folding)
    asked = pl.concat([labelled, profile.folding.words(labels.unanswered)])
    is_open = ~profile.words[:_FIRST_ROUND].is_in(asked.implode()).to_numpy()
    if len(labelled) < _FIRST_ROUND and is_open.any():
        return True
    return not cover_commonest_words(~is_open, profile.counts)


def best_work(gains: dict[Work, float]) -> Advice:
    """The work with the greatest gain. More text may not be had, so it comes with another."""
    best, second, *_ = sorted(gains, key=lambda work: -gains[work])
    otherwise = f" If you have none, {WITHOUT_MORE_TEXT[second]}." if best == "raw_text" else ""
    return Advice(best, _ADVICE[best] + otherwise)


def expected_gains(
    profile: CorpusProfile, labels: Labels, sample: pl.DataFrame
) -> dict[Work, float]:
    """The rise in accuracy from half an hour of each kind of work, or from twice the text.

    `sample` has the form of each token, and the probability of the tag that it gets.
    """
    reached = doubt_reached(profile, labels, sample)
    return {work: _MENDED[work] * doubt for work, doubt in reached.items()}


def doubt_reached(
    profile: CorpusProfile, labels: Labels, sample: pl.DataFrame
) -> dict[Work, float]:
    """The expected errors, as a share of all tokens, that each kind of work bears on."""
    folding, doubt, word = profile.folding, pl.col("doubt"), pl.col("word")
    words = (
        sample.select(
            word=folding.words(sample["form"]), doubt=1 - pl.col("probability").cast(float)
        )
        .group_by("word", maintain_order=True)
        .agg(doubt.sum() / len(sample), share=pl.len() / len(sample))
    )
    listed = folding.words(labels.words["word"])
    is_open = ~word.is_in(labels.labelled_words(folding).implode())
    is_unasked = is_open & ~word.is_in(folding.words(labels.unanswered).implode())
    has_one_label = word.is_in(listed.filter(listed.is_unique()).implode())
    is_in_sentences = word.is_in(labels.token_labels(folding)["word"].implode())
    rows = places_in(profile.words, words["word"])
    counts = pl.Series(np.where(rows < 0, 1, profile.counts[rows]))
    # New text has about one token less of each word than the corpus, and unseen words instead.
    recurring = doubt * (1 - 1 / counts)
    chance_of_meeting = 1 - (-TOKENS * pl.col("share")).exp()
    of_listed = doubt.filter(has_one_label, ~is_in_sentences).top_k(SECOND_TAGS).sum()
    by_contexts = _OF_ALL_WORDS * doubt.sum() + _OF_LISTED_WORDS * of_listed
    reached = words.select(
        words=recurring.filter(is_unasked).top_k(WORDS).sum(),
        sentences=(recurring * chance_of_meeting).filter(is_open).sum() + by_contexts,
        second_tags=of_listed,
        raw_text=doubt.filter(counts <= _RARE_COUNT).sum(),
    )
    return {work: reached[work].item() for work in _MENDED}
