"""The canonical minimal partition of Lemma 12 in Bailly, Leblond and Gábor (2023).

A minimal partition has one pattern for each length of sentence. So all the words that stand in the
same slot, a position in sentences of one length, must share a class. Take the graph that joins each
word to its slots: its connected components are the finest such partition. If that partition does
not factorise the corpus, then by Lemma 10 no minimal partition does.

The graph's nodes are the word ids, followed by the slots.
"""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from syntope_core.arrays import Int32s, Int64s
from syntope_core.wordclasses.sequences import Sequences


def word_slot_edges(sentences: Sequences, n_words: int) -> Int64s:
    """Edges (2, nodes) that connect all the words and slots that these sentences connect.

    There is one edge for each node, to the first node of its component, and not one for each token.
    That keeps the result small enough to send to the driver.
    """
    words, offsets = sentences.flat()
    lengths = np.repeat(sentences.lengths, sentences.lengths)
    positions = np.arange(len(words)) - np.repeat(offsets[:-1], sentences.lengths)
    # The lengths below n have 1 + 2 + … + (n − 1) slots between them.
    slots = n_words + lengths * (lengths - 1) // 2 + positions
    nodes, component_of_node = _components(np.stack([words, slots]))
    first_of_component = np.unique(component_of_node, return_index=True)[1]
    return np.stack([nodes, nodes[first_of_component[component_of_node]]])


def canonical_partition(edges: Int64s, n_words: int) -> Int32s:
    """Each word's class, from the whole corpus's edges. The most frequent word is in class 0."""
    _, component_of_node = _components(edges)
    return component_of_node[:n_words].astype(np.int32)


def _components(edges: Int64s) -> tuple[Int64s, Int32s]:
    """The nodes that occur in `edges` (2, edges), sorted, and each one's connected component."""
    nodes, ends = np.unique(edges, return_inverse=True)
    graph = coo_array((np.ones(edges.shape[1], bool), tuple(ends)), (len(nodes), len(nodes)))
    return nodes, connected_components(graph, directed=False)[1]
