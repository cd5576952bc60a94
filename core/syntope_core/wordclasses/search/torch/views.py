"""The twin of `cpu.views`: the keys under which all of a criterion's views count a pattern."""

import math
from collections import Counter
from collections.abc import Collection
from itertools import product

import numpy as np
import torch
from torch import Tensor

from syntope_core.arrays import Floats
from syntope_core.wordclasses.search.criteria import Criterion
from syntope_core.wordclasses.search.torch.counting import as_long


class ViewKeys:
    """Gives a pattern one key for each run of positions of some views.

    A key has its view's number, by the order of the criterion's views, above its fields. So the
    views can share one table, and one sort.
    """

    def __init__(
        self, criterion: Criterion, names: Collection[str], bits: int, device: str
    ) -> None:
        window = criterion.window
        self.field_bits = bits * window
        self._has_bags = any(criterion.views[name].unordered for name in names)
        # For each run, what each of a pattern's fields counts for in its key. The fields come in
        # their own order and then, for bags, in sorted order.
        place_values, tags = [], []
        for number, (name, view) in enumerate(criterion.views.items()):
            for run in view.runs if name in names else ():
                values = np.zeros(2 * window if self._has_bags else window, np.int64)
                first_field = window if view.unordered else 0  # a bag is of the whole window
                values[first_field + np.array(run)] = 1 << bits * np.arange(view.width)
                place_values.append(values)
                tags.append(number << self.field_bits)
        self.n_runs = len(tags)
        self._place_values = as_long(np.array(place_values), device)
        self._tags = as_long(tags, device)

    def __call__(self, patterns: Tensor) -> Tensor:
        """The keys (…, runs) of patterns (…, N)."""
        if self._has_bags:
            patterns = torch.cat([patterns, patterns.sort(-1).values], -1)
        return (patterns[..., None, :] * self._place_values).sum(-1).add_(self._tags)


def count_equal_pairs(patterns: Tensor) -> Tensor:
    """(…): how many ordered pairs of positions have the same class, in patterns (…, N)."""
    return (patterns[..., None] == patterns[..., None, :]).sum((-2, -1))


def log_mu_by_equal_pairs(window: int) -> Floats:
    """(N² + 1,): a pattern's log μ, which `count_equal_pairs` determines for N up to 5."""
    log_mu = np.zeros(window**2 + 1)
    for pattern in product(range(window), repeat=window):
        uses = Counter(pattern).values()
        log_mu[sum(n * n for n in uses)] = math.log(math.prod(map(math.factorial, uses)))
    return log_mu
