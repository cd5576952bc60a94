"""The twin of `cpu.screen`: every class for every word, from the word's neighbours alone."""

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from syntope_core.wordclasses.search.alphabet import Alphabet
from syntope_core.wordclasses.search.criteria import ScreenWeights
from syntope_core.wordclasses.search.entropy import QUANTA_PER_NAT
from syntope_core.wordclasses.search.torch.counting import add_to_cells, growth, in_quanta
from syntope_core.wordclasses.search.torch.patterns import WordFrames

_SCORES_AT_ONCE = 1 << 23  # neighbours × classes: 128 MB for both sides


class TorchScreen:
    """The counts of pairs of classes, and the estimates that follow from them."""

    def __init__(self, alphabet: Alphabet, device: str) -> None:
        self._n_classes = alphabet.n_classes
        # [a, b] counts a before b.
        self.pairs = torch.zeros(alphabet.size, alphabet.size, dtype=torch.int64, device=device)

    def add(self, pairs: Tensor, counts: Tensor) -> None:
        """Add changes (n,) to the counts of pairs (n, 2)."""
        add_to_cells(self.pairs, pairs[:, 0], pairs[:, 1], counts)

    def estimates(self, frames: WordFrames, current: Tensor, weights: ScreenWeights) -> Tensor:
        """(words, K), from the words' frames of two and their `current` classes (words,)."""
        n_symbols = len(self.pairs)
        n_classes = self._n_classes
        # How often each word comes after each class, and before it. A frame's smaller field is
        # the neighbour, unless both are holes: the last row stands for the word itself.
        beside = self.pairs.new_zeros(len(current), n_symbols + 1, 2)
        neighbours = frames.fields.amin(1).clamp(max=n_symbols)
        word_is_first = (frames.fields[:, 0] >= n_symbols).long()
        beside.index_put_(
            (frames.owners, neighbours, word_is_first), frames.counts, accumulate=True
        )
        doubled = beside[:, n_symbols, 1, None]  # (words, 1): how often a word follows itself
        beside = beside[:, :n_symbols]
        both_sides = beside.sum(2)
        is_own = one_hot(current, n_symbols)[:, :n_classes]

        # The term for single classes.
        uses = both_sides.sum(1, keepdim=True) + 2 * doubled
        class_counts = (self.pairs.sum(0) + self.pairs.sum(1))[:n_classes]
        scores = weights.classes * growth(class_counts - is_own * uses, uses)

        # The word's pairs with the class that it joins all land on one cell of the diagonal.
        arriving = both_sides[:, :n_classes] + doubled
        diagonal = self.pairs.diagonal()[:n_classes] - is_own * arriving
        scores += weights.pairs * growth(diagonal, arriving)
        scores += weights.bags / 2 * growth(2 * diagonal, 2 * arriving)

        # The word's pairs with every other class of neighbours.
        quanta = torch.zeros_like(arriving)
        sides = torch.stack([self.pairs, self.pairs.T], 2)[:, :n_classes]
        for batch in both_sides.nonzero().split(_SCORES_AT_ONCE // n_classes):
            words, others = batch.T
            n = beside[words, others, None]  # (batch, 1, 2)
            # The word is taken out of its own class's column and, where the neighbours are of
            # its own class, out of their row too.
            in_own_row = (others == current[words])[:, None, None]
            as_neighbour = in_own_row * beside[words, :n_classes].flip(2)
            before = sides[others] - is_own[words, :, None] * n - as_neighbour  # (batch, K, 2)
            gains = weights.pairs * growth(before, n).sum(2)
            if weights.bags:
                gains += weights.bags * growth(before.sum(2), n.sum(2))
            is_on_diagonal = one_hot(others, n_symbols)[:, :n_classes] > 0
            quanta.index_add_(0, words, in_quanta(gains.masked_fill(is_on_diagonal, 0)))
        return scores + quanta.double() / QUANTA_PER_NAT
