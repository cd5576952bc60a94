"""The `independence` job: Theorem 3, and its special cases in Propositions 4 to 6."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.vectors import Vectors
from syntope_core.embeddings.interactions.findings import LayerFindings
from syntope_core.embeddings.interactions.plan import interval
from syntope_core.embeddings.interactions.statements import SoftmaxFactors, Statement
from syntope_core.errors import InputError
from syntope_core.limits import MOST_FACTORS
from syntope_jobs.embeddings.steps import cell_sources
from syntope_jobs.embeddings.steps.embedder import Embedder, check_model
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.embeddings import Independence
from syntope_workers.embeddings import independence as independence_tasks
from syntope_workers.embeddings.independence import IndependenceEdit
from syntope_workers.runtime import memory
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.runtime.executor import map_on_pool

Row = dict[str, Any]


def run(spec: Independence, job: Job) -> Metrics:
    """Judge each statement at each layer. The metrics are those of the last layer."""
    inputs = cell_sources.find(spec, spec.inputs, "input", "x", job)
    outputs = cell_sources.find(spec, spec.outputs, "output", "y", job)
    check_model(spec, job, inputs, outputs)
    if isinstance(inputs, Vectors) and inputs.softmax_mismatch:
        raise InputError(inputs.softmax_mismatch)
    for side in (inputs, outputs):
        side.layout.require_whole("Theorem 3 is about whole grids")
    sides = SoftmaxFactors(inputs.layout.grid, outputs.layout.grid)
    statements = _statements(spec, sides)

    workload = cell_sources.workload(inputs, outputs, resamples=spec.resamples)
    with job.start(spec, workload).pool(job.device) as pool:
        embedder = Embedder(spec, job, pool)
        v, tokens = embedder.outputs(outputs, spec.first_token)
        u = embedder.inputs(inputs, softmax=True)
        vectors.require_one_space(u, v)
        numbers = (u.layout.rows + v.layout.rows) * u.dimension
        plan = memory.plan_layers(job.executor.memory, numbers)
        layers = cell_sources.layers_of(u, spec.layers) if u is inputs else list(u.layers)
        resamples = spec.resamples if u.layout.replicated or v.layout.replicated else 0
        calls = [
            ActorCall(
                independence_tasks.examine,
                u,
                v,
                layer,
                resamples,
                spec.seed,
                spec.proposition == 6,
                _edit(spec, sides, job),
            )
            for layer in layers
        ]
    with job.executor.pool(job.device, plan, len(calls)) as pool:
        findings = job.report.collect("Testing", map_on_pool(pool, calls), len(calls))

    for layer, found in zip(layers, findings, strict=True):
        verdicts = [_verdict(s, found, sides, spec.tolerance, u.dimension) for s in statements]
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

    metrics: Metrics = {"statements": len(verdicts), "dimension": u.dimension}
    if spec.a or spec.proposition == 6:
        metrics = {
            name: verdicts[0][name] for name in ("violation", "rms_logit", "holds")
        } | metrics
    if spec.impose:
        metrics["kl_divergence"] = findings[-1].divergence
    metrics["layers"] = [layer for layer in layers if layer is not None]
    return metrics | embedder.metrics | ({"output_tokens": tokens["token"]} if tokens else {})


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


def _edit(spec: Independence, sides: SoftmaxFactors, job: Job) -> IndependenceEdit | None:
    if not spec.impose:
        return None
    parts = job.tables.new_part("vectors"), job.tables.new_part("output_vectors")
    return IndependenceEdit(sides.variables(spec.a), sides.variables(spec.b), parts)


def _verdict(
    statement: Statement,
    found: LayerFindings,
    sides: SoftmaxFactors,
    tolerance: float,
    dimension: int,
) -> Row:
    """A row of the `statements` table: how far one statement is from holding."""
    logits = sides.inputs.size * sides.outputs.size
    measured = statement.measure(found.energies, logits)
    violation, rms = measured.tolist()
    span = found.spans.get(statement.proposition or 0)
    row = {
        "statement": statement.text,
        "a": statement.a,
        "b": statement.b,
        "violation": violation,
        "rms_logit": rms,
        "holds": bool(rms <= tolerance),
        "proposition": statement.proposition,
        "span": span,
        "spans_space": None if span is None else span == dimension,
        "kl_divergence": found.divergence,
    }
    if len(found.plausible):
        low, high = interval(measured, statement.measure(found.plausible, logits))
        row |= {"violation_low": low[0], "violation_high": min(high[0], 1.0)}
        row |= {"rms_logit_low": low[1], "rms_logit_high": high[1]}
    return row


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
