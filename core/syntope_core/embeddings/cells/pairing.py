"""Which outputs go with which inputs, where each item may have outputs of its own."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from syntope_core.arrays import Floats, Int64s
from syntope_core.embeddings.cells.grid import Items, Layout, group_means
from syntope_core.errors import InputError, excerpt


@dataclass(frozen=True)
class Pairing:
    """The trials of an experiment. A *trial* is one input, with the outputs that may follow it."""

    trials: Layout  # on the grid of the inputs
    input_rows: Int64s  # [trials]
    outputs: Layout
    output_sets: list[Int64s]  # rows of the outputs: all of them, or those of each item
    set_of_trial: Int64s  # [trials]

    @classmethod
    def from_layouts(cls, inputs: Layout, outputs: Layout) -> Self:
        """Match the two sides' items by name. If only the outputs have any, all inputs get each."""
        rows = np.arange(inputs.rows)
        if outputs.items is None:
            return cls(inputs, rows, outputs, [np.arange(outputs.rows)], np.zeros_like(rows))
        names = outputs.items.names
        sets = [np.flatnonzero(outputs.items.of_row == item) for item in range(len(names))]
        for name, own in zip(names, sets, strict=True):
            outputs.select(own).require_whole(f"the item {excerpt(name)} needs every output")
        if inputs.items is None:
            set_of_trial, rows = np.divmod(np.arange(len(sets) * inputs.rows), inputs.rows)
            trials = replace(inputs.select(rows), items=Items(names, set_of_trial))
            return cls(trials, rows, outputs, sets, set_of_trial)
        set_of_name = {name: number for number, name in enumerate(names)}
        for name in inputs.items.names:
            if name not in set_of_name:
                raise InputError(f"the item {excerpt(name)} has inputs, but no outputs")
        set_of_item = np.array([set_of_name[name] for name in inputs.items.names])
        return cls(inputs, rows, outputs, sets, set_of_item[inputs.items.of_row])

    @property
    def differs_by_item(self) -> bool:
        return self.outputs.items is not None

    def by_cell(self, scores: Floats, output_set: int) -> Floats:
        """(…, cells of the outputs): the mean of the scores (…, rows of a set) in each cell."""
        positions = self.outputs.positions()[self.output_sets[output_set]]
        return group_means(scores.T, positions, self.outputs.grid.size).T
