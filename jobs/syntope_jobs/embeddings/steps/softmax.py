"""The u(x) and v(y) that `independence` tests, whatever form its inputs and outputs have.

Outputs of several tokens have no v(y), and those that differ by item or by prompt have no single
one. Their scores then serve as u, with a coordinate for each output, and v is the identity. Every
statement is about ⟨u, v⟩ alone, so it means the same.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from syntope_core.arrays import Floats
from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.grid import Layout
from syntope_core.embeddings.cells.pairing import Pairing
from syntope_core.embeddings.cells.vectors import Vectors
from syntope_core.errors import InputError
from syntope_jobs.embeddings.steps import cell_sources, probabilities
from syntope_jobs.embeddings.steps.cell_sources import Cells, are_texts
from syntope_jobs.embeddings.steps.embedder import Embedder
from syntope_jobs.embeddings.steps.scorer import Scorer
from syntope_jobs.runs.job import Job
from syntope_jobs.specs.embeddings import Independence
from syntope_workers.embeddings import scoring as scoring_tasks
from syntope_workers.runtime.calls import ActorCall

_MOST_SCORED_OUTPUTS = 2048  # the identity has the square of so many numbers
# A log-probability takes a pass of the model's whole head, which the logits ⟨u, v⟩ do not.
_MOST_NORMALISED = 1000  # inputs times layers


@dataclass(frozen=True)
class Softmax:
    """Some u and v whose inner products are a model's logits, at each of some layers."""

    u: Vectors
    v: Vectors
    layers: Sequence[int | None]
    dimension: int | None  # None if the vectors are only made of scores
    output_tokens: list[str] | None

    @property
    def is_replicated(self) -> bool:
        return self.u.layout.replicated or self.v.layout.replicated


def find(
    spec: Independence,
    inputs: Cells,
    outputs: Cells,
    pairing: Pairing,
    embedder: Embedder,
    job: Job,
) -> Softmax:
    """Also writes the table `probabilities`, unless the embedder is that of a control."""
    scorer = None
    if are_texts(inputs) and are_texts(outputs) and embedder.description().predicts_tokens:
        scorer = Scorer(embedder, inputs, outputs, pairing, spec.first_token, job)
    kind = scorer.why_no_vectors if scorer else None
    needs_scores = pairing.differs_by_item or bool(kind)
    if needs_scores:
        _check_scored_outputs(spec, pairing, kind or "differ by item")

    layers: Sequence[int | None]
    if scorer and needs_scores:
        layers = embedder.scored_layers()
    else:
        v, _ = embedder.outputs(outputs, spec.first_token, inputs)
        u = embedder.inputs(inputs, softmax=True)
        vectors.require_one_space(u, v)
        layers = cell_sources.layers_of(u, spec.layers) if u is inputs else list(u.layers)

    n_rows = len(layers) * pairing.trials.rows * pairing.outputs.grid.size
    is_tabled = not embedder.is_control and probabilities.has_room(n_rows, job)
    scores: Sequence[Floats] = []
    if not needs_scores and len(layers) * pairing.trials.rows > _MOST_NORMALISED:
        scorer = None
    if scorer and (needs_scores or is_tabled):
        scores = list(scorer.scores([layer for layer in layers if layer is not None]))
    elif needs_scores or is_tabled:
        calls = (ActorCall(scoring_tasks.logits, u, v, layer, pairing) for layer in layers)
        scores = list(embedder.pool.map(calls))
    if is_tabled:
        trials = np.arange(pairing.trials.rows)
        table = probabilities.ProbabilityTable(pairing, trials, inputs, outputs)
        for layer, found in zip(layers, scores, strict=True):
            table.write(found, are_logits=scorer is None, layer=layer, edit=None, job=job)

    tokens = scorer.pieces if scorer else embedder.output_tokens
    if not needs_scores:
        return Softmax(u, v, layers, u.dimension, tokens)
    return Softmax(*_made_of(scores, layers, pairing, embedder.scratch), layers, None, tokens)


def _check_scored_outputs(spec: Independence, pairing: Pairing, kind: str) -> None:
    if spec.impose:
        raise InputError(f"--impose edits each output's v(y), and outputs that {kind} have none")
    if pairing.outputs.grid.size > _MOST_SCORED_OUTPUTS:
        raise InputError(f"the limit is {_MOST_SCORED_OUTPUTS:,} outputs where some {kind}")


def _made_of(
    scores: Sequence[Floats], layers: Sequence[int | None], pairing: Pairing, folder: str
) -> tuple[Vectors, Vectors]:
    grid = pairing.outputs.grid
    blocks = {
        layer: [vectors.save(f"{folder}/scores-{layer}.npy", found, 0)]
        for layer, found in zip(layers, scores, strict=True)
    }
    identity = vectors.save(f"{folder}/identity.npy", np.eye(grid.size, dtype=np.float32), 0)
    return (
        Vectors("the scores", pairing.trials, grid.size, blocks),
        Vectors("the outputs", Layout(grid), grid.size, {None: [identity]}),
    )
