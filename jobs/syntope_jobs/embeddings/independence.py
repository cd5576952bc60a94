"""The `independence` job: Theorem 3, and its special cases in Propositions 4 to 6."""

import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from syntope_core.embeddings.cells.pairing import Pairing
from syntope_core.embeddings.cells.vectors import Vectors
from syntope_core.embeddings.interactions.items import sampling_freedom
from syntope_core.embeddings.interactions.plan import interval, student_factor
from syntope_core.embeddings.interactions.statements import LayerFindings, SoftmaxFactors, Statement
from syntope_core.errors import InputError
from syntope_core.limits import MOST_FACTORS
from syntope_core.store.manifest import Manifest
from syntope_jobs.embeddings.steps import cell_sources, memory, softmax
from syntope_jobs.embeddings.steps.embedder import Embedder, check_model
from syntope_jobs.embeddings.steps.softmax import Softmax
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.embeddings import Independence
from syntope_workers.embeddings import independence as independence_tasks
from syntope_workers.embeddings.independence import IndependenceEdit
from syntope_workers.runtime.calls import ActorCall

Row = dict[str, Any]
_OF_A_CONTROL = ("violation", "rms_logit", "verdict")
_VERDICTS = {True: "holds", False: "fails", None: "undecided"}
_WITHOUT_A_SOFTMAX = ("encoder", "sentence-transformers")
_IS_METRIC = re.compile("violation|rms_logit|holds|verdict|control_")  # of a statement's columns


def run(spec: Independence, job: Job) -> Metrics:
    """Judge each statement at each layer. The metrics are those of the last layer."""
    inputs = cell_sources.find(spec, spec.inputs, "input", "x", job)
    outputs = cell_sources.find(spec, spec.outputs, "output", "y", job)
    check_model(spec, job, inputs, outputs)
    if isinstance(inputs, Vectors) and inputs.softmax_mismatch:
        raise InputError(inputs.softmax_mismatch)
    cell_sources.require_item(spec, inputs, outputs)
    if spec.control and any(isinstance(side, Vectors) for side in (inputs, outputs)):
        raise InputError("--control random-weights runs a model; give the grids and --model")
    for side in (inputs, outputs):
        side.layout.require_whole("Theorem 3 is about whole grids")
    sides = SoftmaxFactors(inputs.layout.grid, outputs.layout.grid)
    statements = _statements(spec, sides)
    pairing = Pairing.from_layouts(inputs.layout, outputs.layout)

    workload = cell_sources.workload(inputs, outputs, resamples=spec.resamples)
    with job.start(spec, workload).pool(job.device) as pool:
        embedder = Embedder(spec, job, pool)
        model = softmax.find(spec, inputs, outputs, pairing, embedder, job)
        control = None
        if spec.control:
            control = softmax.find(
                spec, inputs, outputs, pairing, embedder.with_random_weights(), job
            )
    findings = _examine(model, spec, sides if spec.impose else None, job)
    of_control = _examine(control, spec, None, job) if control else []
    tolerance = _tolerance(spec, embedder, job)

    for number, (layer, found) in enumerate(zip(model.layers, findings, strict=True)):
        verdicts = [_verdict(s, found, sides, tolerance, model) for s in statements]
        if control:
            for row, statement in zip(verdicts, statements, strict=True):
                other = _verdict(statement, of_control[number], sides, tolerance, control)
                row |= {f"control_{name}": other[name] for name in _OF_A_CONTROL}
        verdicts.sort(key=lambda verdict: -verdict["rms_logit"])
        tables = {"statements": verdicts, "pairs": list(_pairs(found, sides, statements))}
        if spec.proposition == 6:
            tables["alignment"] = list(_alignment(found, sides))
        for table, rows in tables.items():
            job.tables.new_part(table).write(
                pa.Table.from_pylist([{"layer": layer} | row for row in rows])
            )
    cell_sources.write_factors(sides.inputs, "input", job)
    cell_sources.write_factors(sides.outputs, "output", job)

    metrics: Metrics = {"statements": len(verdicts), "dimension": model.dimension}
    if spec.a or spec.proposition == 6:
        metrics = {name: v for name, v in verdicts[0].items() if _IS_METRIC.match(name)} | metrics
    if spec.impose:
        metrics["kl_divergence"] = findings[-1].divergence
    metrics["layers"] = [layer for layer in model.layers if layer is not None]
    tokens = {"output_tokens": model.output_tokens} if model.output_tokens else {}
    return metrics | embedder.metrics | tokens


def _tolerance(spec: Independence, embedder: Embedder, job: Job) -> float | None:
    """--tolerance, which is in nats. None if the vectors come from a model with no softmax."""
    sources = [job.inputs.file_or_run(n, "vectors", "source") for n in (spec.inputs, spec.outputs)]
    of_models = [embedder.metrics, *(run.metrics for run in sources if isinstance(run, Manifest))]
    for metrics in of_models:
        if metrics.get("family") in _WITHOUT_A_SOFTMAX:
            embedder.metrics["family"] = metrics["family"]  # for a job that reads what is imposed
            job.report.say("the model has no softmax, so there are no nats to base a verdict on")
            return None
    return spec.tolerance


def _examine(
    model: Softmax, spec: Independence, to_edit: SoftmaxFactors | None, job: Job
) -> list[LayerFindings]:
    """Measure each layer on an actor that has room for all of it."""
    u, v = model.u, model.v
    plan = memory.plan_layers(job.executor.memory, (u.layout.rows + v.layout.rows) * u.dimension)
    calls = [
        ActorCall(
            independence_tasks.examine,
            u,
            v,
            layer,
            spec.resamples if model.is_replicated else 0,
            spec.seed,
            spec.proposition == 6,
            _edit(spec, to_edit, job) if to_edit else None,
        )
        for layer in model.layers
    ]
    with job.executor.pool(job.device, plan, len(calls)) as pool:
        return job.report.collect("Testing", pool.map(calls), len(calls))


def _statements(spec: Independence, sides: SoftmaxFactors) -> list[Statement]:
    """The statements that the options ask about; by default, one for every two factors."""
    factors = len(sides.names())
    if factors > MOST_FACTORS:
        raise InputError(
            f"the inputs and outputs have {factors} factors, and the limit is {MOST_FACTORS} "
            "together; merge some into one"
        )
    if sides.outputs.size < 2:
        raise InputError("a softmax needs at least two outputs")
    if spec.proposition == 6:
        return [sides.disentangled()]
    statements = [sides.independent(spec.a, spec.b)] if spec.a else list(sides.pairwise())
    kept = [s for s in statements if spec.proposition in (None, s.proposition)]
    if kept:
        return kept
    side = "outputs" if spec.proposition == 4 else "inputs"
    raise InputError(f"Proposition {spec.proposition} needs A and B both among the {side}' factors")


def _edit(spec: Independence, sides: SoftmaxFactors, job: Job) -> IndependenceEdit:
    parts = job.tables.new_part("vectors"), job.tables.new_part("output_vectors")
    return IndependenceEdit(sides.variables(spec.a), sides.variables(spec.b), parts)


def _verdict(
    statement: Statement,
    found: LayerFindings,
    sides: SoftmaxFactors,
    tolerance: float | None,
    model: Softmax,
) -> Row:
    """A row of the `statements` table: how far one statement is from holding.

    With no `tolerance` there is no verdict.
    """
    logits = sides.inputs.size * sides.outputs.size
    measured = statement.measure(found.energies, logits)
    violation, rms = measured.tolist()
    span = found.spans.get(statement.proposition or 0) if model.dimension else None
    row = {
        "statement": statement.text,
        "a": statement.a,
        "b": statement.b,
        "violation": violation,
        "rms_logit": rms,
        "proposition": statement.proposition,
        "span": span,
        "spans_space": None if span is None else span == model.dimension,
        "kl_divergence": found.divergence,
    }
    least, most = (0.0, math.inf) if model.is_replicated else (rms, rms)
    if len(found.plausible):
        # All the noise may be that of the side with the fewer replicates.
        freedom = min(sampling_freedom(s.layout) for s in (model.u, model.v) if s.layout.replicated)
        corrected = statement.measure(found.plausible.mean(axis=0), logits)
        errors = statement.measure(found.plausible, logits) - corrected
        widened = corrected + student_factor(freedom) * errors
        low, high = interval(measured, widened.clip(0))
        least, most = float(low[1]), float(high[1])
        row |= {"violation_low": float(low[0]), "violation_high": min(float(high[0]), 1.0)}
        row |= {"rms_logit_low": float(low[1]), "rms_logit_high": float(high[1])}
        row["rms_logit_corrected"] = min(float(corrected[1]), rms)
    holds = None
    if tolerance is not None and not least <= tolerance < most:
        holds = most <= tolerance
    return row | {"holds": holds, "verdict": None if tolerance is None else _VERDICTS[holds]}


def _pairs(
    found: LayerFindings, sides: SoftmaxFactors, statements: list[Statement]
) -> Iterator[Row]:
    """The rows of the `pairs` table: the size of each ⟨u_I, v_J⟩."""
    total, logits = found.energies[:, 1:].sum() or 1.0, sides.inputs.size * sides.outputs.size
    u_components, v_components = (
        list(map(grid.name, grid.subsets())) for grid in (sides.inputs, sides.outputs)
    )
    for (i, j), energy in np.ndenumerate(found.energies):
        yield {
            "input": u_components[i],
            "output": v_components[j],
            "energy": energy,
            "share": energy / total if j else None,
            "rms_logit": math.sqrt(energy / logits),
            "forbidden": bool(statements[0].forbidden[i, j]) if len(statements) == 1 else None,
        }


def _alignment(found: LayerFindings, sides: SoftmaxFactors) -> Iterator[Row]:
    """The rows of the `alignment` table, as in Example 11.

    `duality` is 1 where each input value's component raises only the output value of the same name.
    """
    energies = {pair: float(np.mean(logits**2)) for pair, logits in found.first_order.items()}
    for (i, j), logits in found.first_order.items():
        input_values, output_values = list(sides.inputs.levels[i]), list(sides.outputs.levels[j])
        if set(input_values) == set(output_values):
            logits = logits[:, [output_values.index(value) for value in input_values]]
        size = np.linalg.norm(logits) * math.sqrt(len(input_values) - 1)
        paired = sides.partners()[i] == j
        yield {
            "input": sides.inputs.factors[i],
            "output": sides.outputs.factors[j],
            "paired": paired,
            "share": energies[i, j] / (sum(energies.values()) or 1),
            "duality": logits.trace() / size
            if paired and size and len(input_values) == len(output_values)
            else None,
        }
