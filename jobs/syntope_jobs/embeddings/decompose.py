"""The `decompose` job: Proposition 1."""

from collections.abc import Sequence
from dataclasses import replace

from syntope_core.embeddings.cells.grid import Layout
from syntope_core.embeddings.cells.vectors import Vectors
from syntope_core.embeddings.interactions import terms
from syntope_core.embeddings.interactions.ragged.rows import RowStatistics
from syntope_core.embeddings.interactions.ragged.selection import up_to_order
from syntope_core.errors import InputError
from syntope_jobs.embeddings import decompose_tokens
from syntope_jobs.embeddings.steps import (
    cell_sources,
    decompose_options,
    held_out,
    moments,
    ragged,
    ragged_plan,
    token_options,
    whole_grid,
)
from syntope_jobs.embeddings.steps.bags import bag_vectors
from syntope_jobs.embeddings.steps.cell_sources import Cells
from syntope_jobs.embeddings.steps.controls import each_layer
from syntope_jobs.embeddings.steps.embedder import Embedder, check_model
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.decompose import Decompose
from syntope_workers.embeddings.holdout import CellTexts

_Source = tuple[Vectors, Vectors | None]  # of the model or its control, and any to project onto


def run(spec: Decompose, job: Job) -> Metrics:
    """Decompose a grid at each layer. The metrics are those of the last layer."""
    if embedded := decompose_tokens.earlier_run(spec, job):
        return decompose_tokens.decompose_run(spec, embedded, job)
    named = spec.factors or (terms.factors_named(spec.terms) if spec.terms else [])
    if token_options.is_asked_for(of_tokens := spec.model_copy(update={"factors": named}), job):
        return decompose_tokens.decompose(of_tokens, job)
    if len(spec.source) > 1:
        raise InputError("decompose takes one grid at a time, or with --factors a treebank's files")
    token_options.refuse_options(spec)
    formula = " + ".join([spec.terms, *spec.nuisance]) if spec.terms else ""
    cells = cell_sources.find(spec, spec.source[0], "input", "f", job, formula)
    outputs = [cell_sources.find(spec, spec.project, "output", "y", job)] if spec.project else []
    check_model(spec, job, cells, *outputs)
    cell_sources.require_item(spec, cells)
    layout = cells.layout
    _check(spec, layout)
    plan = None if _is_ragged(spec, layout) else whole_grid.plan_of(spec, layout)
    _check_control(spec, cells, outputs)
    if isinstance(cells, Vectors):
        cell_sources.layers_of(cells, spec.layers)

    workload = cell_sources.workload(
        cells, *outputs, resamples=spec.resamples, permutations=spec.permutations or 0
    )
    with job.start(spec, workload).pool(job.device) as pool:
        embedder = Embedder(spec, job, pool)
        source = _embedded(cells, outputs, spec, embedder)
        other = _control(cells, outputs, spec, embedder, job)
    layers: Sequence[int | None] = list(source[0].layers)
    if isinstance(cells, Vectors):
        layers = cell_sources.layers_of(cells, spec.layers)
    if spec.components:
        moments.write_of_rows(source[0], layers, job)

    # Templates are items too, but a whole grid's held-out cells are means over its templates.
    has_items = layout.replicated and (layout.items if plan else layout.groups())
    by_cell = layout.by_item() if has_items else layout
    found, control = _statistics(source, by_cell), other and _statistics(other, by_cell)
    texts = _texts(cells, found) if spec.holdout or spec.folds else None
    cell_sources.write_factors(layout.grid, "input", job)
    if not plan:
        return ragged.decompose(spec, found, control, layers, job, texts) | embedder.metrics

    scores: list[Metrics] = [{} for _ in layers]
    metrics: Metrics = {}
    if texts:
        design = ragged_plan.cells_of(spec, found)
        fitted = up_to_order(design, len(design.axes) if spec.terms else spec.max_order or 1)
        holdout = held_out.choose(spec, design, fitted, _has_folds(spec, layout), texts, job)
        sources = each_layer(spec, found, control, layers)
        scores, metrics = held_out.judge(holdout, texts, sources, len(layers), job)
    last = whole_grid.decompose(spec, plan, found, control, layers, scores, job)
    return last | metrics | embedder.metrics


def _check(spec: Decompose, layout: Layout) -> None:
    """Refuse options that do not suit the grid."""
    factors = layout.grid.factors
    if spec.missing == "error" and not spec.terms:
        layout.require_whole("add it, predict it with --missing fit, or choose --terms to fit")
    if spec.terms:  # so that a term of the items is told from one that is misspelt
        terms.parse(spec.terms, [*factors, *filter(None, [spec.item])], spec.item)
    decompose_options.check(spec, factors)
    if spec.holdout and not _has_folds(spec, layout) and (spec.max_order or 1) >= len(factors):
        raise InputError(
            "--holdout needs more factors than --max-order, since such a fit gives each cell a "
            f"parameter of its own, and this grid has {len(factors)}"
        )
    if layout.items and len(layout.items.names) > 1 and not layout.replicated:
        raise InputError(
            "each cell has only one item, so the factors' effects cannot be told from the "
            "differences among the items; add items, or name no column as the items"
        )


def _is_ragged(spec: Decompose, layout: Layout) -> bool:
    """Whether cells are missing or terms are left out, so that the components need a fit."""
    factors = layout.grid.factors
    lacks_terms = spec.terms and len(terms.parse(spec.terms, factors)) < 2 ** len(factors) - 1
    return bool(layout.n_missing or lacks_terms)


def _has_folds(spec: Decompose, layout: Layout) -> bool:
    return bool(spec.folds or spec.terms or (layout.items and layout.replicated))


def _statistics(source: _Source, by_cell: Layout) -> RowStatistics:
    rows, onto = source
    return RowStatistics(replace(rows, texts=()), by_cell, onto)


def _texts(cells: Cells, found: RowStatistics) -> CellTexts:
    is_from_table = isinstance(cells, Vectors) and cells.texts
    return held_out.texts_of_cells(
        found.cell_of_row, cell_sources.texts_of(cells), not is_from_table
    )


def _embedded(cells: Cells, outputs: list[Cells], spec: Decompose, embedder: Embedder) -> _Source:
    reads_first = spec.pooling == "first" and cell_sources.are_texts(cells)
    if reads_first and embedder.description().family == "causal":
        raise InputError(
            "--pooling first: a causal model's first token sees none of the rest, so any grid "
            "would look additive; use last or mean"
        )
    onto = [embedder.outputs(v, spec.first_token, cells)[0] for v in outputs]
    return embedder.inputs(cells, spec.pooling, bool(onto), spec.site), next(iter(onto), None)


def _check_control(spec: Decompose, cells: Cells, outputs: list[Cells]) -> None:
    if spec.control == "random-weights":
        if any(isinstance(side, Vectors) for side in (cells, *outputs)):
            raise InputError("--control random-weights runs a model; give the grid and --model")
    elif spec.control:
        if outputs:
            raise InputError(f"--project: the control {spec.control} has no output vectors")
        if spec.control == "subwords" and not cell_sources.are_texts(cells):
            raise InputError("--control subwords needs a tokenizer; give the texts and --model")
        if not (texts := cell_sources.texts_of(cells)) or not all(texts):
            raise InputError("--control trigrams needs a text in every row")


def _control(
    cells: Cells, outputs: list[Cells], spec: Decompose, embedder: Embedder, job: Job
) -> _Source | None:
    """The vectors that --control asks for. A bag holds only the span, if that is what is pooled."""
    if not spec.control:
        return None
    if spec.control == "random-weights":
        return _embedded(cells, outputs, spec, embedder.with_random_weights())
    texts = [text or "" for text in cell_sources.texts_of(cells)]
    if cell_sources.are_texts(cells) and (factor := spec.pooling.partition(":")[2]):
        spans = cells.batch(range(len(texts)), cells.layout.grid.axis(factor)).spans or ()
        texts = [text[start:end] for text, (start, end) in zip(texts, spans, strict=True)]
    request = embedder.request if spec.control == "subwords" else None
    return bag_vectors(texts, cells.layout, request, job, embedder.pool), None
