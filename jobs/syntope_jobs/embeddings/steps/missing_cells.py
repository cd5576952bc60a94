"""`decompose --missing fit`: the order to fit, and telling the user what the cells leave open."""

from dataclasses import replace

from syntope_core.arrays import Floats
from syntope_core.embeddings.cells.grid import HIGHER
from syntope_core.embeddings.interactions import spectra
from syntope_core.embeddings.interactions.plan import DecompositionPlan, ObservedDesign
from syntope_core.errors import InputError
from syntope_jobs.runs.job import Job
from syntope_workers.embeddings import decompose as decompose_tasks
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.runtime.executor import Pool, call_on_pool

# With fewer degrees of freedom, one coordinate's residual variance is out by a third or more.
_LITTLE_FREEDOM = 20
# A direction counts as the data's own if it is this many times the norm of the fit's noise.
_CLEAR_OF_NOISE = 10


def with_design(
    plan: DecompositionPlan, order_is_given: bool, job: Job, pool: Pool
) -> DecompositionPlan:
    """The plan for a grid with missing cells. An order that is not given may be raised."""
    layout, order = plan.layout, plan.max_order
    if not order_is_given:
        order = max(order, call_on_pool(pool, ActorCall(decompose_tasks.default_order, layout)))
    # At order 1 there is no lower one to advise, so the run gives whatever is determined.
    if order > 1 or plan.reconstruct or len(layout.grid.factors) == 1:
        _require_determined(replace(plan, max_order=order), pool)
    design = call_on_pool(pool, ActorCall(decompose_tasks.assess, layout, order, plan.reconstruct))
    plan = replace(plan, max_order=order, design=design)
    _log(plan, design, job)
    return plan


def estimate_of(plan: DecompositionPlan) -> str | None:
    """What the shares are estimates of, if cells are missing. Results carry this with them."""
    if plan.design is None:
        return None
    n_missing, freedom = len(plan.layout.missing()), plan.design.residual_freedom
    n_observed = plan.layout.grid.size - n_missing
    if not freedom:
        return f"nothing, since the fit passes through all {n_observed:,} observed cells"
    what = (
        f"the shares among the {n_observed:,} observed cells alone"
        if any(plan.withheld)
        else f"the whole grid's shares, if its {n_missing:,} missing cell(s) are as "
        f"compositional as the {n_observed:,} observed"
    )
    if freedom < _LITTLE_FREEDOM:
        return f"{what}; it is rough, with only {freedom:.0f} degree(s) of freedom"
    return what


def trusted_spectra(
    singular_values: list[Floats | None],
    energies: Floats,
    plan: DecompositionPlan,
    design: ObservedDesign,
) -> list[Floats | None]:
    """Each fitted component's singular values, or None where the fit's noise could have made some.

    Noise moves no singular value by more than its own norm (Weyl's inequality).
    """
    grid = plan.layout.grid
    variance = energies[-1] / grid.degrees_of_freedom(HIGHER, plan.max_order)
    trusted: list[Floats | None] = []
    for subset, values, excess in zip(plan.subsets, singular_values, design.excess, strict=True):
        if values is None or subset in plan.withheld:
            trusted.append(None)
            continue
        noise = (variance * excess * grid.subgrid(subset).size / grid.size) ** 0.5
        counted = sorted(values, reverse=True)[: spectra.rank(values)]
        is_clear = all(value > _CLEAR_OF_NOISE * noise for value in counted)
        trusted.append(values if is_clear else None)
    return trusted


def _require_determined(plan: DecompositionPlan, pool: Pool) -> None:
    """Refuse a fit that cannot predict every missing cell."""
    layout = plan.layout
    lost = call_on_pool(pool, ActorCall(decompose_tasks.undetermined, layout, plan.max_order))
    if len(lost):
        remedy = "lower --max-order" if plan.max_order > 1 else "leave out --reconstruct"
        raise InputError(
            f"the other cells do not determine {layout.grid.describe(lost[0])} with components up "
            f"to order {plan.max_order}; add cells, or {remedy}"
        )


def _log(plan: DecompositionPlan, design: ObservedDesign, job: Job) -> None:
    """Say which of the missing cells were predicted."""
    if predicted := len(plan.predicted_cells()):
        job.report.say(
            f"{predicted:,} missing cell(s) were predicted from the components up to "
            f"order {plan.max_order}"
        )
    if len(lost := design.undetermined_cells):
        job.report.say(
            f"{len(lost):,} missing cell(s) have no prediction, since the other cells do not "
            f"determine them; the first is {plan.layout.grid.describe(lost[0])}"
        )
