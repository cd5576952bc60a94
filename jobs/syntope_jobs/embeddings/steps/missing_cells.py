"""`decompose --missing fit`: telling the user what the cells leave open."""

from syntope_core.arrays import Floats
from syntope_core.embeddings.cells.grid import HIGHER
from syntope_core.embeddings.interactions import spectra
from syntope_core.embeddings.interactions.plan import DecompositionPlan, ObservedDesign
from syntope_jobs.runs.job import Job

# With fewer degrees of freedom, one coordinate's residual variance is out by a third or more.
_LITTLE_FREEDOM = 20
# A direction counts as the data's own if it is this many times the norm of the fit's noise.
_CLEAR_OF_NOISE = 10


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


def log_predictions(plan: DecompositionPlan, job: Job) -> None:
    """Say which of the missing cells were predicted."""
    if predicted := len(plan.predicted_cells()):
        job.report.say(
            f"{predicted:,} missing cell(s) were predicted from the components up to "
            f"order {plan.max_order}"
        )
    if plan.design and len(lost := plan.design.undetermined_cells):
        job.report.say(
            f"{len(lost):,} missing cell(s) have no prediction, since the other cells do not "
            f"determine them; the first is {plan.layout.grid.describe(lost[0])}"
        )
