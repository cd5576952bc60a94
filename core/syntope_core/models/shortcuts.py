"""Faster ways to run a model than one text at a time, each checked against that plain pass.

Whether a shortcut is sound depends on the architecture and on the size of the input: a sliding
window, a local mask or a rescaling of positions acts only beyond some length. So a shortcut is
checked on the very batch that it is used on, whenever no batch as large has passed before.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from syntope_core.models import prefixes
from syntope_core.models.failures import ModelRunFailed, UnreadableModel
from syntope_core.models.tokens import PaddedBatch

States = list[Tensor]  # (B, T, d) for each layer

# The relative error that a token's state may have. Pythia's rounding comes near it in float32.
_TOLERANCE = 1e-3


class Shortcut(Enum):
    """A way to run several texts faster than one at a time."""

    PREFIXES = "each shared prefix is run once"
    PADDING = "texts of unequal lengths are run together"
    BATCHING = "texts of one length are run together"


@dataclass(frozen=True)
class ForwardPasses:
    """The ways in which a model gives some layers' states."""

    readout: Hashable  # which states those are
    dtype: torch.dtype
    run_batch: Callable[[PaddedBatch], States]
    run_forest: Callable[[prefixes.PrefixForest], States] | None


class Shortcuts:
    """The record of which shortcuts one model has passed, at which sizes, and which it failed."""

    def __init__(self) -> None:
        self.failed: set[Shortcut] = set()
        self._passed: dict[Hashable, list[tuple[int, ...]]] = defaultdict(list)

    def states(self, batch: PaddedBatch, passes: ForwardPasses) -> States:
        """The states of a plain pass over each text, by the fastest way that gives them."""
        lengths = batch.lengths
        if len(lengths) == 1:
            return passes.run_batch(batch)

        run_forest = None if Shortcut.PREFIXES in self.failed else passes.run_forest
        if run_forest and (forest := prefixes.forest(batch)):
            size, witnesses = forest.extremes(batch.mask.sum(1))
            run = partial(run_forest, forest)
            if states := self._checked(Shortcut.PREFIXES, run, batch, passes, size, witnesses):
                return states

        padded = lengths.min() < batch.mask.shape[1]
        shortcut = Shortcut.PADDING if padded else Shortcut.BATCHING
        if shortcut not in self.failed:
            # The text with the most padding, and of those the last: a mixture of experts that
            # runs out of capacity drops the last tokens.
            witness = len(lengths) - 1 - int(lengths[::-1].argmin())
            run = partial(passes.run_batch, batch)
            if states := self._checked(shortcut, run, batch, passes, (len(lengths),), [witness]):
                return states

        if padded:
            groups = [np.flatnonzero(lengths == n).tolist() for n in np.unique(lengths)]
        else:
            groups = [[row] for row in range(len(lengths))]
        return _joined(groups, [self.states(batch.select(rows), passes) for rows in groups])

    def _checked(
        self,
        shortcut: Shortcut,
        run: Callable[[], States],
        batch: PaddedBatch,
        passes: ForwardPasses,
        size: tuple[int, ...],
        witnesses: Sequence[int],
    ) -> States | None:
        """A shortcut's states, or None if a witness gets other states when it is run alone."""
        shortest, longest = int(batch.lengths.min()), batch.mask.shape[1]
        passed = self._passed[shortcut, passes.readout, shortest, longest]
        try:
            states = run()
        except (UnreadableModel, ModelRunFailed):
            self.failed.add(shortcut)
            return None
        if any(all(a <= b for a, b in zip(size, other, strict=True)) for other in passed):
            return states

        # In half precision, rounding alone is larger. Giving up batches costs far more than
        # giving up shared prefixes, so batches get the more room.
        steps = 4 if shortcut is Shortcut.PREFIXES else 16
        tolerance = max(_TOLERANCE, steps * torch.finfo(passes.dtype).eps)
        for row in witnesses:
            alone = passes.run_batch(batch.select([row]))
            for fast, plain in zip(states, alone, strict=True):
                if not agree(fast[row, : plain.shape[1]], plain[0], tolerance):
                    self.failed.add(shortcut)
                    return None
        passed.append(size)
        return states


def agree(found: Tensor, wanted: Tensor, tolerance: float) -> bool:
    """Whether each vector is within a relative error of the wanted one.

    Each is judged alone, because one token's norm can dwarf all the others'.
    """
    error = (found.float() - wanted.float()).norm(dim=-1)
    return bool((error <= tolerance * wanted.float().norm(dim=-1)).all())


def _joined(groups: list[list[int]], parts: list[States]) -> States:
    """One padded batch from the states of groups of its rows."""
    order = torch.tensor([row for rows in groups for row in rows]).argsort().tolist()
    joined = []
    for layer in zip(*parts, strict=True):
        texts = [text for part in layer for text in part]
        joined.append(pad_sequence([texts[place] for place in order], batch_first=True))
    return joined
