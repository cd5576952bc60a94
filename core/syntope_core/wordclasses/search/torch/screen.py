"""Every class for every word on a device: the twins of the screen, spelling and kinds."""

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from syntope_core.wordclasses.search.cpu.count_table import QUANTA
from syntope_core.wordclasses.search.cpu.screen import Weights
from syntope_core.wordclasses.search.keys import Alphabet
from syntope_core.wordclasses.search.kinds import Kinds
from syntope_core.wordclasses.search.spelling import SMOOTHING, Features
from syntope_core.wordclasses.search.torch.moves import add_by, growth

_SCORES_AT_ONCE = 1 << 23  # neighbours × classes


def _count(table: Tensor, rows: Tensor, columns: Tensor, amounts: Tensor) -> None:
    table.index_put_((rows, columns), amounts, accumulate=True)


class Screen:
    def __init__(self, alphabet: Alphabet, device: str) -> None:
        self._classes = alphabet.classes
        self.pairs = torch.zeros(alphabet.size, alphabet.size, dtype=torch.int64, device=device)

    def add(self, pairs: Tensor, counts: Tensor) -> None:
        _count(self.pairs, pairs[:, 0], pairs[:, 1], counts)

    def gains(
        self, owners: Tensor, frames: Tensor, counts: Tensor, current: Tensor, weights: Weights
    ) -> Tensor:
        """(words, K), from frames of two. A hole is larger than any class."""
        size, classes = len(self.pairs), self._classes
        beside = self.pairs.new_zeros(len(current), size + 1, 2)  # after, and before, each class
        place = owners, frames.amin(1).clamp(max=size), (frames[:, 0] >= size).long()
        beside.index_put_(place, counts, accumulate=True)
        doubled, beside = beside[:, size, 1, None], beside[:, :size]
        is_own, both = one_hot(current, size)[:, :classes], beside.sum(2)

        uses = both.sum(1, keepdim=True) + 2 * doubled
        places = (self.pairs.sum(0) + self.pairs.sum(1))[:classes]
        scores = weights.places * growth(places - is_own * uses, uses)
        within = both[:, :classes] + doubled  # the word's pairs that land on the diagonal
        twins = self.pairs.diagonal()[:classes] - is_own * within
        scores += weights.pairs * growth(twins, within)
        scores += weights.bags / 2 * growth(2 * twins, 2 * within)

        totals = torch.zeros_like(within)
        sides = torch.stack([self.pairs, self.pairs.T], 2)[:, :classes]
        for some in both.nonzero().split(_SCORES_AT_ONCE // classes):
            words, others = some.T
            n = beside[words, others, None]
            as_neighbour = (others == current[words])[:, None, None] * beside[words, :classes].flip(
                2
            )
            table = sides[others] - is_own[words, :, None] * n - as_neighbour
            gains = weights.pairs * growth(table, n).sum(2)
            if weights.bags:
                gains += weights.bags * growth(table.sum(2), n.sum(2))
            add_by(totals, words, gains.masked_fill(one_hot(others, size)[:, :classes] > 0, 0))
        return scores + totals.double() / QUANTA


class Spelling:
    def __init__(self, features: Features, classes: Tensor, class_count: int) -> None:
        self._features, self._class_count = features, class_count
        self._rows = torch.tensor(features.rows, device=classes.device)
        # The last row is for words without a value, and the last column for those that wait.
        self._counts = classes.new_zeros(int(features.rows.max()) + 2, class_count + 1)
        self._types = classes.new_zeros(class_count + 1)
        self._add(torch.arange(len(classes), device=classes.device), classes, 1)

    def move(self, words: Tensor, sources: Tensor, targets: Tensor) -> None:
        self._add(words, sources, -1)
        self._add(words, targets, 1)

    def log_prior(self, words: Tensor, current: Tensor) -> Tensor:
        is_own = one_hot(current, self._class_count + 1)
        members = (self._types - is_own).double()
        prior = torch.log(members + 1)
        features = self._features.weights.tolist(), self._features.values.tolist()
        for rows, weight, values in zip(self._rows[words].long().T, *features, strict=True):
            alike = (self._counts[rows] - is_own).double()
            known = torch.log(alike + SMOOTHING).masked_fill(rows[:, None] < 0, 0)
            prior += weight * (known - torch.log(members + SMOOTHING * values))
        return prior[:, :-1]

    def _add(self, words: Tensor, classes: Tensor, sign: int) -> None:
        signs = torch.full_like(classes, sign)
        self._types.index_add_(0, classes, signs)
        for rows in self._rows[words].long().T:
            _count(self._counts, rows, classes, signs)


class KindsByClass:
    def __init__(self, kinds: Kinds, counts: Tensor, classes: Tensor, class_count: int) -> None:
        self._weight, self._kinds = kinds.weight, classes.new_tensor(kinds.of_word)
        self._counts = counts * (self._kinds >= 0)
        self._table = classes.new_zeros(int(kinds.of_word.max()) + 1, class_count + 1)
        _count(self._table, self._kinds, classes, self._counts)

    def move(self, words: Tensor, sources: Tensor, targets: Tensor) -> None:
        _count(self._table, self._kinds[words], sources, -self._counts[words])
        _count(self._table, self._kinds[words], targets, self._counts[words])

    def gains(self, words: Tensor, current: Tensor) -> Tensor:
        n = self._counts[words, None]
        own = n * one_hot(current, self._table.shape[1])
        same, every = self._table[self._kinds[words]] - own, self._table.sum(0) - own
        return self._weight * (growth(same, n) - growth(every, n))[:, :-1]
