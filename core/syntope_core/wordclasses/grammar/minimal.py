"""The canonical minimal partition of Lemma 12.

A minimal partition has one pattern for each length of sentence, so all the words that stand in
one slot (length, position) share a class. The finest such partition is the connected components
of words and slots. If it does not factorise the corpus, then by Lemma 10 no minimal one does.
"""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from syntope_core.arrays import Int32s, Int64s
from syntope_core.wordclasses.sequences import Sequences


def links(sentences: Sequences, words: int) -> Int64s:
    """(2, ·): few links that join all that these sentences join. Slots are numbered after words."""
    symbols, offsets = sentences.flat()
    lengths = np.repeat(sentences.lengths, sentences.lengths)
    positions = np.arange(len(symbols)) - np.repeat(offsets[:-1], sentences.lengths)
    nodes, components = _components(
        np.stack([symbols, words + lengths * (lengths - 1) // 2 + positions])
    )
    return np.stack([nodes, nodes[np.unique(components, return_index=True)[1]][components]])


def partition(all_links: Int64s, words: int) -> Int32s:
    """Each word's class, numbered from that of the most frequent word."""
    return _components(all_links)[1][:words].astype(np.int32)


def _components(edges: Int64s) -> tuple[Int64s, Int32s]:
    nodes, ends = np.unique(edges, return_inverse=True)
    graph = coo_array((np.ones(edges.shape[1], bool), tuple(ends)), (len(nodes), len(nodes)))
    return nodes, connected_components(graph, directed=False)[1]
