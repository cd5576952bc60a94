"""How far several runs agree on their classes."""

from collections.abc import Sequence

from syntope.results import RunResults


def agreements(runs: Sequence[RunResults]) -> list[float | None]:
    """The V-measure of each run's classes against the first run's, over the first run's tokens."""
    # Imported here, since every command imports this module and only `compare` needs SciPy.
    from syntope_core.wordclasses import evaluation

    if "classes" not in runs[0].tables:
        return [None] * len(runs)
    first = runs[0].table("classes").select("word", "count", tag="class")

    def agreement(run: RunResults) -> float:
        confusion = evaluation.confusion(run.table("classes").select("word", "class"), first)
        return evaluation.agreement(confusion)["v_measure"]

    return [agreement(run) if "classes" in run.tables else None for run in runs]
