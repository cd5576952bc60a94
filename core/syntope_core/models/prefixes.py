"""Running a causal model once over each prefix that a batch's texts share.

A token's state depends only on the tokens before it. So the batch is laid out as a tree of its
prefixes, where each node has its true position and attends only to its ancestors.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from syntope_core.models.tokens import PaddedBatch

# Attention grows with the square of a tree's size, so a tree takes only so many tokens.
_TOKENS_IN_A_TREE = 1024
_LONGEST = 128  # a tree would hold too few longer texts to save much
_WORTHWHILE = 0.8  # with more nodes than this for each token, a forest saves too little


@dataclass(frozen=True)
class PrefixForest:
    """A batch of texts as trees of their prefixes."""

    ids: Tensor  # (trees, nodes)
    positions: Tensor  # (trees, nodes)
    sees: Tensor  # (trees, nodes, nodes): whether the first node attends to the second
    nodes: Tensor  # (B, T): each token's node, counted through all the trees

    def mask(self, dtype: torch.dtype) -> Tensor:
        """(trees, 1, nodes, nodes): the additive attention mask that hides all but ancestors."""
        hidden = torch.zeros_like(self.sees, dtype=dtype).masked_fill(
            ~self.sees, torch.finfo(dtype).min
        )
        return hidden[:, None]

    def unfold(self, state: Tensor) -> Tensor:
        """Each text's states (B, T, d), from the nodes' states (trees, nodes, d)."""
        return state.flatten(0, 1)[self.nodes]

    def extremes(self, lengths: Tensor) -> tuple[tuple[int, ...], list[int]]:
        """How far the layout strays from plain texts, and the texts that would show a fault.

        A model may go by a token's place in the tree, and not by its position and our mask. That
        tells most on the text whose nodes lie furthest apart, and on the one whose nodes lie
        furthest from their positions. A sliding window, which our mask lifts, tells on the longest
        text, and positions that are rescaled for the longest text tell on the shortest.
        """
        places = self.nodes % self.ids.shape[1]
        last = places.gather(1, lengths[:, None].clamp(min=1) - 1)[:, 0]
        reach, shift = last - places[:, 0], last - (lengths - 1)
        tie_break = reach / self.ids.shape[1]  # below 1, so that one text often serves for all
        measures = (reach, shift, lengths, -lengths)
        witnesses = {int((measure + tie_break).argmax()) for measure in measures}
        return (int(reach.max()), int(shift.max())), sorted(witnesses)


def forest(batch: PaddedBatch) -> PrefixForest | None:
    """Lay a batch out as trees of prefixes. None if its texts are long or share too little."""
    ids = torch.where(batch.mask, batch.ids, -1).cpu().numpy()
    texts, length = ids.shape
    if length > _LONGEST:
        return None
    order = np.lexsort(ids.T[::-1])
    ids, tree = ids[order], np.arange(texts) // (_TOKENS_IN_A_TREE // length)
    # In sorted texts, a token is a new node from where its text parts from the one above.
    is_new = np.logical_or.accumulate(np.diff(ids, axis=0, prepend=-2) != 0, axis=1)
    is_new |= (np.diff(tree, prepend=-1) != 0)[:, None]
    is_new &= ids >= 0
    sizes = np.bincount(tree, is_new.sum(axis=1)).astype(int)
    if len(sizes) * sizes.max() > _WORTHWHILE * ids.size:
        return None

    numbers = is_new.cumsum().reshape(ids.shape) - 1
    shared = np.maximum.accumulate(np.where(is_new, numbers, 0), axis=0)
    node = np.where(ids >= 0, shared - (sizes.cumsum() - sizes)[tree, None], 0)
    tokens, positions = np.zeros((2, len(sizes), sizes.max()), np.int64)
    text, place = np.nonzero(is_new)
    tokens[tree[text], node[text, place]] = ids[text, place]
    positions[tree[text], node[text, place]] = place
    sees = np.tile(np.eye(sizes.max(), dtype=bool), (len(sizes), 1, 1))
    new, before = np.nonzero(np.arange(length) <= place[:, None])
    sees[tree[text[new]], node[text[new], place[new]], node[text[new], before]] = True
    nodes = (node + tree[:, None] * sizes.max())[np.argsort(order)]
    return PrefixForest(
        *(torch.from_numpy(a).to(batch.ids.device) for a in (tokens, positions, sees, nodes))
    )
