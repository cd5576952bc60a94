"""The `intervene` job: edit a component of a model's states, and see how its outputs change."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from syntope_core.arrays import Bools, Floats, Int64s
from syntope_core.embeddings.cells.pairing import Pairing
from syntope_core.embeddings.cells.stimuli import Listed, Stimuli
from syntope_core.embeddings.interactions import effects
from syntope_core.embeddings.interactions.edits import EditPlan
from syntope_core.errors import InputError
from syntope_core.models.request import Edits
from syntope_jobs.embeddings.steps import cell_sources, probabilities
from syntope_jobs.embeddings.steps.edit_plan import plan_edit
from syntope_jobs.embeddings.steps.embedder import Embedder, check_model
from syntope_jobs.embeddings.steps.scorer import Scorer
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.embeddings import Intervene
from syntope_workers.embeddings import scoring as scoring_tasks
from syntope_workers.runtime.calls import ActorCall

Row = dict[str, Any]
_MOST_EDIT_NUMBERS = 250_000_000  # 1 GB
_HIGHEST_VALUE = {"kl_divergence": np.inf, "accuracy": 1.0}  # of the effects with an interval
_OF_A_CONTROL = ("kl_divergence", "accuracy_before", "accuracy")


@dataclass(frozen=True)
class _Experiment:
    """All that the model and its control have in common."""

    prompts: Stimuli
    outputs: Stimuli
    pairing: Pairing
    plan: EditPlan
    trials: Int64s  # those that are tested
    is_right: Bools  # (tested trials, outputs)


@dataclass(frozen=True)
class _Outcome:
    """One model's scores for the tested trials' outputs."""

    layers: list[int]
    original: Floats  # (trials, outputs)
    edited: Floats  # (layers, 1 + random edits, trials, outputs)
    norms: list[float]  # by layer: the mean size of the edit


def run(spec: Intervene, job: Job) -> Metrics:
    """Try the edit at each layer by itself. The metrics are those of the last layer."""
    experiment = _prepare(spec, job)
    workload = cell_sources.workload(experiment.prompts)
    with job.start(spec, workload).pool(job.device) as pool:
        embedder = Embedder(spec, job, pool)
        outcome = _carry_out(experiment, spec, embedder, job)
        rows = _rows(outcome, experiment, spec)
        if spec.control:
            control = _carry_out(experiment, spec, embedder.with_random_weights(), job)
            for row, other in zip(rows, _rows(control, experiment, spec), strict=True):
                row |= {f"control_{name}": other[name] for name in _OF_A_CONTROL}

    job.tables.new_part("interventions").write(pa.Table.from_pylist(rows))
    _write_probabilities(outcome, experiment, spec, job)
    cell_sources.write_factors(experiment.prompts.layout.grid, "input", job)
    cell_sources.write_factors(experiment.outputs.layout.grid, "output", job)
    last = {name: value for name, value in rows[-1].items() if name != "layer"}
    design = {"trials": len(experiment.trials), "folds": len(experiment.plan.fitting_rows)}
    return last | design | {"layers": outcome.layers} | embedder.metrics


def _prepare(spec: Intervene, job: Job) -> _Experiment:
    """Read and check the two grids."""
    prompts = cell_sources.find(spec, spec.inputs, "input", "x", job)
    outputs = cell_sources.find(spec, spec.outputs, "output", "y", job)
    if not cell_sources.are_texts(prompts) or not cell_sources.are_texts(outputs):
        raise InputError("intervene runs the model, so its inputs and outputs must be texts")
    check_model(spec, job, prompts, outputs)
    cell_sources.require_item(spec, prompts, outputs)
    outputs.layout.require_whole("every output needs a text")
    if outputs.layout.grid.size < 2:
        raise InputError("a softmax needs at least two outputs")
    pairing = Pairing.from_layouts(prompts.layout, outputs.layout)
    plan = plan_edit(spec, prompts.layout)
    if spec.span_factor:
        prompts.batch(range(prompts.layout.rows), prompts.layout.grid.axis(spec.span_factor))
    trials = np.flatnonzero(plan.fold_of_row[pairing.input_rows] >= 0)
    correct = spec.right_outputs or (prompts.expected if isinstance(prompts, Listed) else {})
    grid = outputs.layout.grid
    is_right = np.zeros((len(trials), grid.size), bool)
    if key := effects.answer_key(prompts.layout.grid, grid, correct):
        is_right = key.right_outputs(pairing.trials, grid)[trials]
        names = prompts.layout.grid.factors[key.input_axis], grid.factors[key.output_axis]
        job.report.say("accuracy is that of the outputs' {1}, given the inputs' {0}".format(*names))
    else:
        job.report.say(
            "no output is known to be the right one, so there is no accuracy; say which with "
            "--correct [FACTOR:]INPUT_VALUE=OUTPUT_VALUE…"
        )
    return _Experiment(prompts, outputs, pairing, plan, trials, is_right)


def _carry_out(experiment: _Experiment, spec: Intervene, embedder: Embedder, job: Job) -> _Outcome:
    """Read the states, fit each layer's edit to them, and score the outputs under every edit."""
    prompts, plan = experiment.prompts, experiment.plan
    family = embedder.description().family
    if family != "causal":
        raise InputError(
            f"intervene needs a causal language model, and this one's family is {family}"
        )
    scorer = Scorer(
        embedder, prompts, experiment.outputs, experiment.pairing, spec.first_token, job
    )
    layers = _layers_to_edit(spec, prompts, embedder)
    _check_size(experiment, layers, embedder, scorer)
    states = embedder.embed(prompts, embedder.description(), layers, spec.at, False, spec.site)
    calls = (ActorCall(scoring_tasks.edit_vectors, states, n, plan, spec.seed) for n in layers)
    # (layers, 1 + random edits, places, d)
    vectors = np.stack(job.report.collect("Fitting", embedder.pool.map(calls), len(layers)))
    layer_of_edit = np.repeat(layers, 1 + plan.n_random).tolist()

    def edits_of(rows: Int64s) -> Edits:
        return Edits(spec.site, layer_of_edit, np.concatenate(vectors[:, :, plan.places(rows)]))

    axis = prompts.layout.grid.axis(spec.span_factor) if spec.span_factor else None
    scores = scorer.edited_scores(experiment.trials, len(layer_of_edit), edits_of, axis)
    places = plan.places(experiment.pairing.input_rows[experiment.trials])
    norms = np.linalg.norm(vectors[:, 0], axis=-1)[:, places].mean(axis=1).tolist()
    edited = scores[1:].reshape(*vectors.shape[:2], *scores.shape[1:])
    return _Outcome(list(layers), scores[0], edited, norms)


def _layers_to_edit(spec: Intervene, prompts: Stimuli, embedder: Embedder) -> tuple[int, ...]:
    """The layers that --layers names, of those from which an edit can reach the outputs.

    No attention comes after the last layer, so there only the last token matters.
    """
    description = embedder.description()
    layers = embedder.chosen_layers(description, spec.site)
    if not spec.span_factor or description.depth not in layers:
        return layers
    batch = prompts.batch(range(prompts.layout.rows), prompts.layout.grid.axis(spec.span_factor))
    spans = zip(batch.items, batch.spans or (), strict=True)
    if not any(text[end:].strip(" ") for text, (_, end) in spans):
        return layers
    earlier = [layer for layer in range(description.depth) if layer or spec.site == "residual"]
    if spec.layers not in ([], ["all"]) or not earlier:
        raise InputError(
            f"--at {spec.at}: an edit at the last layer, {description.depth}, reaches no later "
            "token; choose earlier --layers"
        )
    return tuple(earlier if spec.layers else earlier[-1:])


def _check_size(
    experiment: _Experiment, layers: tuple[int, ...], embedder: Embedder, scorer: Scorer
) -> None:
    """Refuse more edits or scores than the driver holds, before the model reads the prompts."""
    description, plan = embedder.description(), experiment.plan
    n_edits = len(layers) * (1 + plan.n_random)
    scorer.require_room(1 + n_edits, len(experiment.trials))
    n_places = len(plan.fitting_rows) * plan.layout.grid.subgrid(plan.component).size
    if (size := n_edits * n_places * description.widths[layers[0]]) > _MOST_EDIT_NUMBERS:
        raise InputError(
            f"these edits have {size:,} numbers, and the limit is {_MOST_EDIT_NUMBERS:,}; "
            "use fewer layers, folds or random directions"
        )


def _rows(outcome: _Outcome, experiment: _Experiment, spec: Intervene) -> list[Row]:
    """The rows of `interventions`: each layer's mean effects."""

    def mean(values: Floats) -> float | None:
        known = values[~np.isnan(values)]
        return float(known.mean()) if len(known) else None

    items = experiment.pairing.trials.groups()
    before = effects.effects(outcome.original, outcome.original, experiment.is_right)
    rows = []
    for layer, edited, norm in zip(outcome.layers, outcome.edited, outcome.norms, strict=True):
        row: Row = {"layer": layer, "edit_norm": norm, "accuracy_before": mean(before.accuracy)}
        found = effects.effects(outcome.original, edited, experiment.is_right)
        for name, values in found._asdict().items():
            row |= {name: mean(values[0]), f"random_{name}": mean(values[1:])}
            if items and name in _HIGHEST_VALUE:
                of_trial = items.of_row[experiment.trials]
                bounds = effects.interval_of_mean(values[0], of_trial, spec.resamples, spec.seed)
                if bounds:
                    row[f"{name}_low"] = max(bounds[0], 0.0)
                    row[f"{name}_high"] = min(bounds[1], _HIGHEST_VALUE[name])
        rows.append(row)
    return rows


def _write_probabilities(
    outcome: _Outcome, experiment: _Experiment, spec: Intervene, job: Job
) -> None:
    """The original scores, and each layer's under the edit and under the first random one."""
    if not probabilities.has_room(outcome.original.size + outcome.edited[:, :2].size, job):
        return
    table = probabilities.ProbabilityTable(
        experiment.pairing, experiment.trials, experiment.prompts, experiment.outputs
    )
    table.write(outcome.original, are_logits=False, layer=None, edit="none", job=job)
    for layer, edited in zip(outcome.layers, outcome.edited, strict=True):
        for edit, scores in zip((spec.edit, "random"), edited, strict=False):
            table.write(scores, are_logits=False, layer=layer, edit=edit, job=job)
