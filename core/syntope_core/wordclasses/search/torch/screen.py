"""The twin of `cpu.screen`: every class for every word, from the word's neighbours alone.

S is the size of the alphabet. A word meets a class of neighbours in three ways, its *sides*: it
comes after them, it comes before them, or either, which is how a bag counts.
"""

import math

import torch
from torch import Tensor

from syntope_core.wordclasses.search.alphabet import Alphabet
from syntope_core.wordclasses.search.criteria import ScreenWeights
from syntope_core.wordclasses.search.entropy import QUANTA_PER_NAT
from syntope_core.wordclasses.search.torch.counting import growth, in_quanta, sum_by_index
from syntope_core.wordclasses.search.torch.patterns import Rows

_SCORES_AT_ONCE = 1 << 23  # neighbours × classes: 200 MB for the three sides


class TorchScreen:
    """The counts of pairs of classes, and the estimates that follow from them."""

    def __init__(self, alphabet: Alphabet, device: str) -> None:
        self._n_symbols = size = alphabet.size
        # [a, b] counts a before b.
        self.pairs = torch.zeros(size, size, dtype=torch.float64, device=device)

    def add(self, pairs: Tensor, counts: Tensor) -> None:
        """Add changes (n,) to the counts of pairs (n, 2)."""
        cells = torch.add(pairs[:, 1], pairs[:, 0], alpha=self._n_symbols)
        self.pairs.view(-1).index_add_(0, cells, counts.double())
        # [a, side, k] counts the pairs in which class k is on that side of a.
        self._sides = torch.stack([self.pairs, self.pairs.T, self.pairs + self.pairs.T], 1)
        # For each class: its uses at both places of a pair, and its pairs with itself.
        self._uses_and_diagonal = torch.stack([self._sides[:, 2].sum(0), self.pairs.diagonal()])

    def estimates(
        self, rows: Rows, class_of_symbol: Tensor, is_own: Tensor, weights: ScreenWeights
    ) -> Tensor:
        """(words, S), from the words' rows of two. `is_own` (words, S) marks each word's class."""
        beside, doubled = self._count_neighbours(rows, class_of_symbol, len(is_own))
        scores = self._gains_within_class(beside[:, 2], doubled, is_own, weights)
        quanta = self._gains_across_classes(beside, is_own, weights)
        return scores.add_(quanta, alpha=1 / QUANTA_PER_NAT)

    def _count_neighbours(
        self, rows: Rows, class_of_symbol: Tensor, n_words: int
    ) -> tuple[Tensor, Tensor]:
        """How often each word is on each side of each class, and how often it follows itself.

        The shapes are (words, 3, S) and (words, 1).
        """
        itself = self._n_symbols  # one more column, for the word as its own neighbour
        fields = rows.with_holes(class_of_symbol, itself)
        word_and_side = torch.add(fields[:, 0] == itself, rows.owners, alpha=2)
        cells = fields.amin(1).add_(word_and_side, alpha=itself + 1)
        found = sum_by_index(cells, rows.counts.double(), n_words * 2 * (itself + 1))
        found = found.view(n_words, 2, itself + 1)
        found = torch.cat([found, found.sum(1, keepdim=True)], 1)
        return found[:, :, :itself], found[:, 2, itself:]

    def _gains_within_class(
        self, neighbours: Tensor, doubled: Tensor, is_own: Tensor, weights: ScreenWeights
    ) -> Tensor:
        """(words, S): the term for single classes, and that for pairs within the word's new class.

        The latter all land on one cell of the diagonal. Such a pair is its own reverse, so as a bag
        it counts double at half the weight, which comes to log 2 more for each pair.
        """
        uses = neighbours.sum(1, keepdim=True).add_(doubled, alpha=2)
        arriving = torch.stack([uses.expand_as(neighbours), neighbours + doubled], 1)
        before = torch.addcmul(self._uses_and_diagonal, arriving, is_own[:, None], value=-1)
        of_uses, of_diagonal = growth(before, arriving).unbind(1)
        scores = (weights.classes * of_uses).add_(of_diagonal, alpha=weights.pairs + weights.bags)
        if weights.bags:
            scores.add_(arriving[:, 1], alpha=weights.bags * math.log(2))
        return scores

    def _gains_across_classes(
        self, beside: Tensor, is_own: Tensor, weights: ScreenWeights
    ) -> Tensor:
        """(words, S) in quanta: the terms for the word's pairs with every other class."""
        n_sides = 3 if weights.bags else 2
        # The same pairs as the neighbours see them: after the word is before it.
        mirrored = torch.stack([beside[:, 1], beside[:, 0], beside[:, 2]][:n_sides], 1)
        quanta = torch.zeros_like(is_own, dtype=torch.int64)
        # A word has neighbours in few of the classes, and only those are computed.
        for batch in beside[:, 2].nonzero().split(_SCORES_AT_ONCE // self._n_symbols):
            words, others = batch.T
            n = beside[words, :n_sides, others, None]  # (batch, sides, 1)
            own_column = is_own[words, None]  # (batch, 1, S)
            # The word is taken out of its own class's column and, where the neighbours are of
            # its own class, out of their row too.
            before = self._sides[others, :n_sides].addcmul_(n, own_column, value=-1)
            before.addcmul_(mirrored[words], is_own[words, others, None, None], value=-1)
            by_side = growth(before, n)
            gains = by_side[:, :2].sum(1).mul_(weights.pairs)
            if weights.bags:
                gains.add_(by_side[:, 2], alpha=weights.bags)
            gains.scatter_(1, others[:, None], 0)  # the diagonal has its own term
            quanta.index_add_(0, words, in_quanta(gains))
        return quanta
