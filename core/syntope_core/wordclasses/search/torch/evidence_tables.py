"""The evidence on a device: the twins of `cpu.spelling_prior` and `cpu.kind_likelihood`.

A device scores every class exactly and at once, so there is no separate estimate for the screen.
In both classes, `is_own` (words, S) has a 1 at each word's class, and the scores are (words, S).
S is the size of the alphabet, so that the words that wait have a column too.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from syntope_core.arrays import Int64s
from syntope_core.wordclasses.search.kinds import Kinds
from syntope_core.wordclasses.search.spelling import SMOOTHING, SpellingFeatures
from syntope_core.wordclasses.search.torch.counting import as_long, growth


class _CountsByClass:
    """A table with a column for each class, in which each word counts in R rows of its column."""

    def __init__(self, rows: Int64s, amounts: Int64s, classes: Tensor, n_symbols: int) -> None:
        """Word w adds `amounts[w]` to the rows `rows[w]`. Both are (V, R), and `classes` (V,)."""
        self.rows = as_long(rows, classes.device)
        self.amounts = torch.tensor(amounts, dtype=torch.float64, device=classes.device)
        self.table = self.amounts.new_zeros(int(rows.max()) + 1, n_symbols)
        self._add(self.rows, classes, self.amounts, sign=1)

    def move(self, words: Tensor, sources: Tensor, targets: Tensor) -> None:
        """Bring the table up to date after the words have moved from `sources` to `targets`."""
        rows, amounts = self.rows[words], self.amounts[words]
        self._add(rows, sources, amounts, sign=-1)
        self._add(rows, targets, amounts, sign=1)

    def left_out(self, words: Tensor, is_own: Tensor) -> tuple[Tensor, Tensor]:
        """Each word's rows (words, R, S) without the word itself, and its amounts (words, R, 1)."""
        amounts = self.amounts[words, :, None]
        return self.table[self.rows[words]].addcmul_(amounts, is_own[:, None], value=-1), amounts

    def _add(self, rows: Tensor, classes: Tensor, amounts: Tensor, sign: int) -> None:
        cells = torch.add(classes[:, None], rows, alpha=self.table.shape[1])
        self.table.view(-1).index_add_(0, cells.view(-1), amounts.view(-1), alpha=sign)


class TorchSpellingPrior:
    """How many word types each class has: in all, and with each value of each feature."""

    def __init__(
        self, features: SpellingFeatures, class_of_word: Tensor, n_symbols: int, weight: float
    ) -> None:
        # Row 0 has the sizes of the classes. Row 1 is for values that are not counted: it stays
        # empty, and so adds the same to every class.
        rows = np.column_stack([np.zeros(len(features.rows), np.int64), features.rows + 2])
        self.counts = _CountsByClass(rows, (rows != 1).astype(np.int64), class_of_word, n_symbols)
        # The prior is a weighted sum of terms log(count + offset). A class's size gives 1 + F.
        as_floats = self.counts.table.new_tensor
        self._size_offsets = as_floats([1, *(SMOOTHING * features.n_values)])[:, None]
        self._size_weights = as_floats(weight * np.array([1, *-features.weights]))
        self._feature_weights = as_floats(weight * features.weights)

    def scores(self, words: Tensor, is_own: Tensor) -> Tensor:
        """The log prior, up to a constant for each word."""
        types, _ = self.counts.left_out(words, is_own)
        of_sizes = self._size_weights @ (types[:, :1] + self._size_offsets).log_()
        return of_sizes.add_(self._feature_weights @ (types[:, 1:] + SMOOTHING).log_())


class TorchKindLikelihood:
    """How many tokens each class has of each kind, for all the divisions into kinds together."""

    def __init__(
        self, divisions: Sequence[Kinds], counts: Int64s, class_of_word: Tensor, n_symbols: int
    ) -> None:
        rows, amounts, weights = [], [], []
        first_row = 0
        for kinds in divisions:
            # A division has a row for the tokens of all its kinds, and then one for each kind.
            tokens = counts * (kinds.kind_of_word >= 0)  # a word without a kind counts for none
            rows += [np.full(len(counts), first_row), first_row + 1 + kinds.kind_of_word]
            amounts += [tokens, tokens]
            weights += [-kinds.weight, kinds.weight]
            first_row += 1 + kinds.n_kinds
        self.counts = _CountsByClass(
            np.column_stack(rows), np.column_stack(amounts), class_of_word, n_symbols
        )
        self._weights = self.counts.table.new_tensor(weights)

    def scores(self, words: Tensor, is_own: Tensor) -> Tensor:
        """What each word's tokens add to the log-likelihood of the kinds."""
        return self._weights @ growth(*self.counts.left_out(words, is_own))
