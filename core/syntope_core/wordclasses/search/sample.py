"""The sample on which a large corpus is searched, so that the search does not grow with the corpus.

Which classes there are, and which of them a frequent word is in, a few million tokens show as well
as a billion. So the exchange search sees a share of the windows, and only the words that this
leaves enough of. It is an ordinary search with one further word, *the rest*, which stands for all
the others and waits throughout. Afterwards, wide passes place the words that it had few of.

A corpus whose vocabulary has a tail is always searched in this way, if need be on all its windows.
The tail stays in *the rest* during the passes too.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from syntope_core.arrays import Int32s, Int64s
from syntope_core.corpus.vocabulary import Layout
from syntope_core.wordclasses.search import schedule
from syntope_core.wordclasses.search.alphabet import Alphabet
from syntope_core.wordclasses.search.checkpoint import Checkpoint
from syntope_core.wordclasses.search.kinds import Kinds
from syntope_core.wordclasses.search.problem import Pins, Problem
from syntope_core.wordclasses.search.schedule import Stage
from syntope_core.wordclasses.search.selection import Bands, Selection
from syntope_core.wordclasses.search.sharding import N_BLOCKS, Paging, Sharding


@dataclass(frozen=True)
class Sample:
    """How much of a corpus the exchange search sees."""

    share: float  # of the windows
    n_words: int  # the most frequent, which take part. This is also the id of *the rest*
    n_settled: int  # the most frequent, which keep the class that the sample gives them
    least_count: int  # of a word that takes part
    vocabulary: Layout

    @classmethod
    def for_corpus(cls, vocabulary: Layout, stages: list[Stage]) -> Self | None:
        """The sample for a search with these stages, or None if the corpus is searched whole."""
        n_classes = stages[-1].n_classes
        n_tokens = max(schedule.SEARCHED_TOKENS, schedule.SEARCHED_TOKENS_PER_CLASS * n_classes)
        share = n_tokens / vocabulary.n_tokens
        n_words = n_settled = stages[0].words.stop
        if share < 0.5:
            n_words, n_settled = (
                min(vocabulary.n_over(math.ceil(tokens / share) - 1), n_words)
                for tokens in (schedule.TOKENS_TO_TAKE_PART, schedule.TOKENS_TO_SETTLE)
            )
            n_words = max(n_words, stages[0].n_classes)
        elif vocabulary.n_tail_words:
            share = 1.0
        else:
            return None
        [least_count] = vocabulary.counts_of(np.array([n_words - 1])).tolist()
        return cls(share, n_words, n_settled, least_count, vocabulary)

    def divide(self, stages: list[Stage]) -> tuple[list[Stage], list[Stage]]:
        """A whole search's stages, as those on the sample and those of the wide passes after it."""
        searched = [stage for stage in stages if stage.words == stages[0].words]
        # If frequent words rested, the others would soon settle and end the stage too early.
        on_sample = [
            replace(stage, words=range(self.n_words), lets_words_rest=False) for stage in searched
        ]
        last = searched[-1]
        unsettled = range(self.n_settled, last.words.stop)
        passes = (0.0,) * schedule.WIDE_PASSES
        placing = Stage(
            last.objective, last.n_classes, unsettled, passes, schedule.FINAL_SPELLING_WEIGHT
        )
        return on_sample, [placing, *stages[len(searched) :]]

    def selection(self, head: Problem) -> Selection[Sharding]:
        """The sample's contexts."""
        bands = Bands.even(range(self.n_words + 1), self.share)
        return Selection.of(head, bands, self.n_words + 1, N_BLOCKS, self.vocabulary.n_words)

    def selection_for_passes(self, head: Problem) -> Selection[Sharding]:
        """The contexts of the words of the head that the sample does not settle."""
        n_head = len(head.counts)
        bands = self._bounded(range(self.n_settled, n_head))
        return Selection.of(head, bands, n_head + 1, 1, self.vocabulary.n_words)

    def selection_for_tail(self, seed: int) -> Selection[Paging]:
        starts = self.vocabulary.page_starts[1:]
        bands = self._bounded(range(starts[0], starts[-1]))
        return Selection(self.vocabulary.n_words, bands, Paging(starts), seed)

    def _bounded(self, words: range) -> Bands:
        return Bands.bounded(words, self.vocabulary.n_over, schedule.TOKENS_TO_SETTLE)

    def problem(self, head: Problem) -> Problem:
        """The problem on the sample."""
        counts = np.ceil(head.counts[: self.n_words] * self.share).astype(np.int64)
        return replace(_of_first_words(head, counts), share=self.share)

    def problem_for_passes(self, head: Problem) -> Problem:
        """The problem of the wide passes, which counts the tokens that judge each word."""
        return _of_first_words(head, self.selection_for_passes(head).bands.thinned(head.counts))

    def start(self, whole: Int32s, n_classes: int) -> Int32s:
        """Each word's class at the start, for the words of the sample."""
        return _with_the_rest(whole[: self.n_words], Alphabet(n_classes).waiting)

    def pins(self, whole: Pins) -> Pins:
        return Pins(np.append(whole.is_pinned[: self.n_words], False), whole.n_pinned_classes)

    def extended(self, found: Checkpoint, start: Int32s, n_classes: int) -> Checkpoint:
        """The sample's result for the head. Other words are where `start` had them, or wait."""
        with_waiting = np.append(found.merged_into, np.int32(Alphabet(n_classes).waiting))
        whole = Checkpoint.at_start(with_waiting[start], n_classes)
        whole.class_of_word[: self.n_words] = found.class_of_word[:-1]
        whole.runner_up[: self.n_words] = found.runner_up[:-1]
        whole.margin[: self.n_words] = found.margin[:-1]
        return replace(whole, stage=found.stage, trace=found.trace, merged_into=found.merged_into)


def _of_first_words(head: Problem, counts: Int64s) -> Problem:
    """The problem of as many words as have `counts`. *The rest* has no tokens, spelling or kind."""
    n_words = len(counts)
    features = head.features
    if features:
        features = replace(features, rows=_with_the_rest(features.rows[:n_words], -1))
    kinds = tuple(
        Kinds(_with_the_rest(kinds.kind_of_word[:n_words], -1), kinds.weight)
        for kinds in head.kinds
        if kinds.kind_of_word[:n_words].max() >= 0
    )
    return replace(head, counts=np.append(counts, 0), features=features, kinds=kinds)


def _with_the_rest(by_word: Int32s, value: int) -> Int32s:
    """Some words' rows, and then one that is filled with `value`."""
    return np.concatenate([by_word, np.full_like(by_word[:1], value)])
