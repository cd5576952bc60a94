"""How much more noise a term can have because its tokens share sentences.

A cell's scatter measures the noise as if all tokens were independent. That is right for a term
whose values mix within sentences, and too little for one that is the same throughout each.
"""

from collections.abc import Iterable

import numpy as np

from syntope_core.arrays import Floats, Int64s
from syntope_core.embeddings.cells.grid import Subset
from syntope_core.embeddings.interactions.ragged import noise
from syntope_core.embeddings.interactions.ragged.design import Design
from syntope_core.embeddings.interactions.ragged.least_squares import table_size
from syntope_core.embeddings.interactions.terms import with_margins

# Sentences make only a part of a token's variance, so a lower bound than this does no harm.
_LEAST_EFFECT = 1.2


def design_effects(
    cells: Design, terms: Iterable[Subset], shards: Iterable[tuple[Int64s, Int64s]]
) -> dict[Subset, float]:
    """The terms that cluster in sentences, each with a bound on Kish's design effect.

    That is the noise in its contrasts if all the noise were the sentences', over that of
    independent tokens. A shard has the sentence and the cell of each of its tokens.
    """
    of_cell, weights = noise.weights(cells.counts), {}
    for term in terms:
        if cells.grid.degrees_of_freedom(term):
            groups = cells.groups(term).of_cell
            weights[term] = of_cell / np.bincount(groups, of_cell)[groups] / cells.counts
    squares = dict.fromkeys(weights, 0.0)
    for sentence, cell in shards:
        for term, of_token in weights.items():
            squares[term] += _squares(cells, term, sentence, cell, of_token[cell])
    effects = {}
    for term, of_token in weights.items():
        in_contrasts = cells.grid.degrees_of_freedom(term) / table_size(term, cells.grid.shape)
        effects[term] = float(squares[term] / (in_contrasts * cells.counts @ of_token**2))
    return {term: effect for term, effect in effects.items() if effect > _LEAST_EFFECT}


def _squares(cells: Design, term: Subset, sentence: Int64s, cell: Int64s, weights: Floats) -> float:
    """The squared size of each sentence's part in a term, by inclusion and exclusion of margins."""
    total = 0.0
    for margin in with_margins([term]):
        keys = sentence
        for axis in margin:
            keys = keys * cells.grid.shape[axis] + cells.codes[cell, axis]
            keys = np.unique(keys, return_inverse=True)[1]
        scale = np.prod([-1 / cells.grid.shape[axis] for axis in term if axis not in margin])
        total += scale * np.square(np.bincount(keys, weights)).sum()
    return total
