"""How far runs agree."""

from collections.abc import Sequence

from syntope.store import Run
from syntope_core.wordclasses import evaluation


def agreements(runs: Sequence[Run]) -> list[float | None]:
    """The V-measure of each run's classes against the first's, over the first's tokens."""
    if "classes" not in runs[0].tables:
        return [None] * len(runs)
    first = runs[0].table("classes").select("word", "count", tag="class")

    def agreement(run: Run) -> float:
        confusion = evaluation.confusion(run.table("classes").select("word", "class"), first)
        return evaluation.agreement(confusion)["v_measure"]

    return [agreement(run) if "classes" in run.tables else None for run in runs]
