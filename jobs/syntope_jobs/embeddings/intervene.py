"""The `intervene` job: edit a component of a model's states, and see how its outputs change."""

from dataclasses import dataclass

import numpy as np
import polars as pl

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

_MOST_EDIT_NUMBERS = 250_000_000  # 1 GB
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
        control = None
        if spec.control:
            control = _carry_out(experiment, spec, embedder.with_random_weights(), job)

    last = _write_effects(outcome, control, experiment, spec, job)
    _write_probabilities(outcome, experiment, spec, job)
    cell_sources.write_factors(experiment.prompts.layout.grid, "input", job)
    cell_sources.write_factors(experiment.outputs.layout.grid, "output", job)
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
    plan = plan_edit(spec, prompts)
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


def _mean_effects(
    outcome: _Outcome,
    control: _Outcome | None,
    experiment: _Experiment,
    group_of_trial: Int64s,
    spec: Intervene,
) -> pl.DataFrame:
    """A row for each layer and `group` of the tested trials."""
    items = experiment.pairing.trials.groups()
    item_of_trial = items.of_row_by_name[experiment.trials] if items else None
    groups = effects.TrialGroups(group_of_trial, item_of_trial, spec.resamples, spec.seed)
    layers = []
    for index, layer in enumerate(outcome.layers):
        columns = groups.summary(outcome.original, outcome.edited[index], experiment.is_right)
        if control:
            other = groups.summary(control.original, control.edited[index], experiment.is_right)
            columns |= {f"control_{name}": other[name] for name in _OF_A_CONTROL}
        layers.append(pl.DataFrame(columns).with_row_index("group").with_columns(layer=layer))
    return pl.concat(layers).fill_nan(None)


def _write_effects(
    outcome: _Outcome, control: _Outcome | None, experiment: _Experiment, spec: Intervene, job: Job
) -> Metrics:
    """Write the effects over all trials and by condition, and return the last layer's over all.

    Effects of opposite signs cancel over all trials, as when a swap exchanges two conditions.
    """
    trials = experiment.pairing.trials
    positions, condition_of_trial, counts = np.unique(
        trials.positions()[experiment.trials], return_inverse=True, return_counts=True
    )
    by_condition = _mean_effects(outcome, control, experiment, condition_of_trial, spec)
    groups = by_condition.drop_in_place("group").to_numpy()
    labels = {"input": trials.grid.cells(positions[groups]), "trials": counts[groups]}
    job.tables.new_part("conditions").write(labels | by_condition.to_dict())

    overall = _mean_effects(outcome, control, experiment, np.zeros_like(experiment.trials), spec)
    overall = overall.drop("group").insert_column(0, pl.Series("edit_norm", outcome.norms))
    job.tables.new_part("interventions").write(overall.to_dict())
    return overall.drop("layer").row(-1, named=True)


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
