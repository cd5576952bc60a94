"""The actor call that holds one layer's u and v, and applies Theorem 3 to them."""

from dataclasses import dataclass

import numpy as np

from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.vectors import Vectors
from syntope_core.embeddings.interactions.statements import LayerFindings, Variables
from syntope_core.store.parts import Part
from syntope_workers.embeddings import vector_tables
from syntope_workers.runtime.calls import ActorCache


@dataclass(frozen=True)
class IndependenceEdit:
    """The statement A ⫫ B that --impose makes true, and where the edited vectors go."""

    a: Variables
    b: Variables
    parts: tuple[Part, Part]  # for the new u and v


def examine(
    actor: ActorCache,
    inputs: Vectors,
    outputs: Vectors,
    layer: int | None,
    resamples: int,
    seed: int,
    align: bool,
    edit: IndependenceEdit | None,
) -> LayerFindings:
    """Measure one layer's pair energies, and with `align` its first-order logits too."""
    import torch

    from syntope_core.embeddings.interactions import independence
    from syntope_core.embeddings.interactions.replicates import Replicates

    def load(side: Vectors) -> Replicates:
        rows = vectors.read(side.at(layer), side.layout, side.origin)
        return Replicates(torch.tensor(rows, dtype=torch.float64, device=actor.device), side.layout)

    u_rows, v_rows = load(inputs), load(outputs)
    u, v = u_rows.mean(), v_rows.mean()
    divergence = None
    if edit:
        edited = independence.imposed(u, v, edit.a, edit.b)
        divergence = independence.divergence(u, v, *edited)
        for side, w, part in zip((inputs, outputs), edited, edit.parts, strict=True):
            grid = side.layout.grid
            matrix = w.flatten(0, -2).cpu().numpy()
            part.write(vector_tables.columns(grid, layer, np.arange(grid.size), matrix))
    energies, plausible = independence.bootstrapped_pair_energies(u_rows, v_rows, resamples, seed)
    first_order = independence.first_order_logits(u, v) if align else {}
    return LayerFindings(energies, plausible, independence.spans(u, v), first_order, divergence)
