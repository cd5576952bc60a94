"""`Evidence` on a device: the twins of `cpu.spelling_prior` and `cpu.kind_likelihood`."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from syntope_core.wordclasses.search.kinds import Kinds
from syntope_core.wordclasses.search.spelling import SMOOTHING, SpellingFeatures
from syntope_core.wordclasses.search.torch.counting import add_to_cells, growth


@dataclass(frozen=True)
class _ScoresOfAllClasses:
    """`EvidenceScores` that are exact for every class, which a device computes all at once."""

    table: Tensor  # (words, K)

    def add_estimates(self, scores: Tensor) -> None:
        scores += self.table

    def exact(self, candidates: Tensor) -> Tensor:
        return self.table.gather(1, candidates)


class TorchSpellingPrior:
    """How many word types of each class have each value of each feature."""

    def __init__(
        self, features: SpellingFeatures, class_of_word: Tensor, n_classes: int, weight: float
    ) -> None:
        self._features = features
        self._weight = weight
        self._rows = torch.tensor(features.rows, device=class_of_word.device)
        # The last row is for words without a value, whose row is −1. The last column is for the
        # words that wait.
        self._counts = class_of_word.new_zeros(int(features.rows.max()) + 2, n_classes + 1)
        self._class_sizes = class_of_word.new_zeros(n_classes + 1)
        all_words = torch.arange(len(class_of_word), device=class_of_word.device)
        self._count(all_words, class_of_word, 1)

    def move(self, words: Tensor, sources: Tensor, targets: Tensor) -> None:
        self._count(words, sources, -1)
        self._count(words, targets, 1)

    def score(self, words: Tensor, current: Tensor) -> _ScoresOfAllClasses:
        is_own = one_hot(current, len(self._class_sizes))
        sizes = (self._class_sizes - is_own).double()
        log_prior = torch.log(sizes + 1)
        features = zip(
            self._rows[words].long().T,
            self._features.weights.tolist(),
            self._features.n_values.tolist(),
            strict=True,
        )
        for rows, feature_weight, n_values in features:
            alike = (self._counts[rows] - is_own).double()
            log_alike = torch.log(alike + SMOOTHING).masked_fill(rows[:, None] < 0, 0)
            log_prior += feature_weight * (log_alike - torch.log(sizes + SMOOTHING * n_values))
        return _ScoresOfAllClasses(self._weight * log_prior[:, :-1])

    def _count(self, words: Tensor, classes: Tensor, sign: int) -> None:
        """Add words to their classes (sign 1), or take them out (sign −1)."""
        signs = torch.full_like(classes, sign)
        self._class_sizes.index_add_(0, classes, signs)
        for rows in self._rows[words].long().T:
            add_to_cells(self._counts, rows, classes, signs)


class TorchKindLikelihood:
    """How many tokens of each kind each class has."""

    def __init__(self, kinds: Kinds, counts: Tensor, class_of_word: Tensor, n_classes: int) -> None:
        self._weight = kinds.weight
        self._kind_of_word = class_of_word.new_tensor(kinds.kind_of_word)
        self._counts = counts * (self._kind_of_word >= 0)  # a word without a kind counts for none
        # The last column is for the words that wait.
        self._tokens = class_of_word.new_zeros(kinds.n_kinds, n_classes + 1)
        add_to_cells(self._tokens, self._kind_of_word, class_of_word, self._counts)

    def move(self, words: Tensor, sources: Tensor, targets: Tensor) -> None:
        add_to_cells(self._tokens, self._kind_of_word[words], sources, -self._counts[words])
        add_to_cells(self._tokens, self._kind_of_word[words], targets, self._counts[words])

    def score(self, words: Tensor, current: Tensor) -> _ScoresOfAllClasses:
        n = self._counts[words, None]
        own_tokens = n * one_hot(current, self._tokens.shape[1])
        alike = self._tokens[self._kind_of_word[words]] - own_tokens
        totals = self._tokens.sum(0) - own_tokens
        return _ScoresOfAllClasses(self._weight * (growth(alike, n) - growth(totals, n))[:, :-1])
