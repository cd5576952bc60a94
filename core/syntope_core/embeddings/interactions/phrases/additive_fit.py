"""The fit of a vector for each word to some pairs, with each pair's exact leverage.

`ragged.least_squares` fits any terms, but gives no leverages. With two terms they are cheap.
"""

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.sparse.csgraph import connected_components

from syntope_core.arrays import Floats, Int64s, ranges_of
from syntope_core.embeddings.cells.vectors import Matrix

_COLUMNS_AT_ONCE = 16


class AdditiveFit:
    """The weighted least squares fit of a(first word) + b(second word) to some pairs.

    Given the vectors of the place with `few` words, those of the place with `many` are weighted
    means. That leaves one dense system, the Schur complement, with a row for each of the few.
    """

    def __init__(self, codes: Int64s, weights: Floats) -> None:
        places = (np.unique(words, return_inverse=True)[1] for words in codes.T)
        self._few, self._many = sorted(places, key=np.max)
        self._weights = weights
        pairs = np.arange(len(codes))
        self._sum_by_few = csr_array((weights, (self._few, pairs)))
        self._of_many = np.bincount(self._many, weights)
        shares = weights / self._of_many[self._many]
        self._mean_by_many = csr_array((shares, (self._many, pairs)))
        self._partners = csr_array((shares, (self._many, self._few)))  # (many, few)
        links = self._partners.T @ diags_array(self._of_many) @ self._partners
        system = np.diag(np.bincount(self._few, weights)) - links.toarray()
        # In each group of linked words, a vector can move from one place to the other. Pin it.
        pinned = np.unique(connected_components(links)[1], return_index=True)[1]
        system[pinned, pinned] += weights.mean()
        self._inverse = np.linalg.inv(system)

    def leverages(self) -> Floats:
        """(pairs,): the weight of each pair's own vector in its fitted one."""
        cross = np.zeros(len(self._weights))  # inverse[its few word] · partners[its many word]
        for words in ranges_of(len(self._inverse), 16 * _COLUMNS_AT_ONCE):
            own = (self._few >= words.start) & (self._few < words.stop)
            products = self._partners @ self._inverse[:, words.start : words.stop]
            cross[own] = products[self._many[own], self._few[own] - words.start]
        of_many = 1 / self._of_many + self._mean_by_many @ cross
        variances = self._inverse.diagonal()[self._few] - 2 * cross + of_many[self._many]
        leverages: Floats = self._weights * variances
        return leverages

    def squared_residuals(self, vectors: Matrix) -> Floats:
        """(pairs,): each vector's squared distance from its fitted one."""

        def within(values: Floats) -> Floats:
            centred: Floats = values - (self._mean_by_many @ values)[self._many]
            return centred

        squares = np.zeros(len(vectors))
        for columns in ranges_of(vectors.shape[1], _COLUMNS_AT_ONCE):
            centred = within(vectors[:, columns.start : columns.stop].astype(np.float64))
            of_few = self._inverse @ (self._sum_by_few @ centred)
            squares += np.square(centred - within(of_few[self._few])).sum(axis=1)
        return squares
