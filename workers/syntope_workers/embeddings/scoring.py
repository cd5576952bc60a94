"""Actor calls that score outputs after prompts, and that work out and try edits."""

from collections.abc import Sequence

import numpy as np

from syntope_core.arrays import Float32s, Floats
from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.pairing import Pairing
from syntope_core.embeddings.cells.vectors import Vectors
from syntope_core.embeddings.interactions import edits
from syntope_core.models.request import Batch, Edits, ModelRequest, Outputs
from syntope_workers.models.loading import loaded_model
from syntope_workers.runtime.calls import ActorCache


def score(
    actor: ActorCache,
    request: ModelRequest,
    prompts: Batch,
    outputs: Sequence[Outputs],
    variants: Sequence[int] | Edits,
) -> list[Floats]:
    """Each prompt's scores, at each of some layers or under each of some edits."""
    from syntope_core.models import scoring

    model = loaded_model(actor, request)
    if isinstance(variants, Edits):
        return scoring.score_edited(model, prompts, outputs, variants)
    return scoring.score(model, prompts, outputs, variants)


def logits(
    actor: ActorCache, u: Vectors, v: Vectors, layer: int | None, pairing: Pairing
) -> Floats:
    """(trials, cells of the outputs): ⟨u(x), v(y)⟩, with each trial's own outputs."""
    inputs, outputs = (_read(side, layer) for side in (u, v))
    found = np.empty((pairing.trials.rows, pairing.outputs.grid.size))
    for number, rows in enumerate(pairing.output_sets):
        trials = pairing.set_of_trial == number
        found[trials] = inputs[pairing.input_rows[trials]] @ pairing.by_cell(
            outputs[rows].T, number
        )
    return found


def edit_vectors(
    actor: ActorCache, states: Vectors, layer: int, plan: edits.EditPlan, seed: int
) -> Float32s:
    """One layer's edit, and the random ones that go beside it."""
    return edits.edit_vectors(_read(states, layer), plan, np.random.default_rng([seed, layer]))


def _read(source: Vectors, layer: int | None) -> Floats:
    return vectors.read(source.at(layer), source.layout, source.origin).astype(np.float64)
