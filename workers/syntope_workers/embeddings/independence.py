"""The actor call that holds one layer's u and v, and applies Theorem 3 to them."""

from dataclasses import dataclass

import numpy as np

from syntope_core.arrays import Floats
from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.vectors import Vectors
from syntope_core.embeddings.interactions import spectra
from syntope_core.embeddings.interactions.plan import noiseless
from syntope_core.embeddings.interactions.statements import Variables
from syntope_core.store.parts import Part
from syntope_workers.embeddings import vector_tables
from syntope_workers.runtime.calls import ActorCache


@dataclass(frozen=True)
class Edit:
    a: Variables
    b: Variables
    parts: tuple[Part, Part]  # for the new u and v


@dataclass(frozen=True)
class Findings:
    energies: Floats  # [I, J]
    plausible: Floats  # (resamples, I, J): bootstrap draws, less their noise
    spans: dict[int, int]  # the dimension of the span in Propositions 4 and 5
    first_order: dict[tuple[int, int], Floats]
    divergence: float | None  # of the edit


def examine(
    actor: ActorCache,
    inputs: Vectors,
    outputs: Vectors,
    layer: int | None,
    resamples: int,
    seed: int,
    align: bool,
    edit: Edit | None,
) -> Findings:
    import torch

    from syntope_core.embeddings.interactions import independence
    from syntope_core.embeddings.interactions.replicates import Replicates

    def load(side: Vectors) -> Replicates:
        rows = vectors.read(side.at(layer), side.layout, side.origin)
        return Replicates(torch.tensor(rows, dtype=torch.float64, device=actor.device), side.layout)

    us, vs = load(inputs), load(outputs)
    u, v = us.mean(), vs.mean()
    flat_u, flat_v = (w.flatten(0, -2).cpu().numpy() for w in (u, v))
    spans = {
        4: spectra.rank(np.linalg.svdvals(flat_u)),
        5: len(spectra.span_of_differences(flat_v)),
    }

    divergence = None
    if edit:
        edited = independence.imposed(u, v, edit.a, edit.b)
        divergence = independence.divergence(u, v, *edited)
        for side, w, part in zip((inputs, outputs), edited, edit.parts, strict=True):
            grid, matrix = side.layout.grid, w.flatten(0, -2).cpu().numpy()
            part.write(vector_tables.columns(grid, layer, np.arange(grid.size), matrix))

    # Only the span of v reaches the logits, and it is often far smaller than d.
    basis = torch.linalg.qr(vs.rows.T).Q
    us, vs = (Replicates(side.rows @ basis, side.layout) for side in (us, vs))
    subsets, rng = (
        (inputs.layout.grid.subsets(), outputs.layout.grid.subsets()),
        np.random.default_rng(seed),
    )
    draws = ((us.resampled(rng), vs.resampled(rng)) for _ in range(resamples))
    energies = independence.pair_energies(us.mean(), vs.mean(), *subsets)
    drawn = np.array([independence.pair_energies(*draw, *subsets) for draw in draws])
    replicates = max(inputs.layout.replicates, outputs.layout.replicates)
    return Findings(
        energies,
        noiseless(energies, drawn, replicates) if resamples else drawn,
        spans,
        independence.first_order_logits(u, v) if align else {},
        divergence,
    )
