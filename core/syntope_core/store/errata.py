"""Results of released versions that are known to be wrong, or that may be.

A stored run never changes, so its errata are worked out from its manifest whenever it is shown.
docs/store.md lists them for users.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from syntope_core.store.manifest import Manifest

_WORD_VECTORS = (
    "syntope 0.1.0 could give a corpus the cached word vectors of another corpus, so the results "
    "of this run may be wrong; repeat it"
)
_MISSING_CELLS = (
    "syntope 0.1.0 counted predicted cells as data, so the shares of this run are biased and the "
    "grid looks more additive than it is; repeat it"
)


class ErratumWarning(UserWarning):
    """A run's results may be wrong, because of a fault in the version that made it."""


def of_run(run: "Manifest") -> list[str]:
    """What to tell whoever looks at this run."""
    if _may_have_wrong_word_vectors(run):
        advice = ", after its `embed` run" if run.kind == "induce" else ""
        return [_WORD_VECTORS + advice]
    if _has_biased_shares(run):
        return [_MISSING_CELLS]
    return []


def of_input(run: "Manifest") -> list[str]:
    """What to tell a job that reads this run's vectors or classes. No job reads its shares."""
    if not _may_have_wrong_word_vectors(run):
        return []
    return [
        f"run {run.name or run.run} was made by syntope 0.1.0, which could give a corpus the "
        "cached word vectors of another corpus, so results that rest on it may be wrong; "
        "repeat that run, and then this one"
    ]


def caveats_of(run: "Manifest") -> list[str]:
    """A run's `caveats`. Version 0.1.0 did not record them apart from its other warnings."""
    if _has_results_of(run, "0.1.0"):
        return [warning for warning in run.warnings if "logit lens" in warning]
    return run.caveats


def _may_have_wrong_word_vectors(run: "Manifest") -> bool:
    if not _has_results_of(run, "0.1.0"):
        return False
    if run.kind == "embed":
        return "tokens" in run.metrics  # only a corpus has them, and not a grid
    if run.kind == "induce":
        return bool(run.spec.get("vectors"))
    return run.kind == "probe"


def _has_biased_shares(run: "Manifest") -> bool:
    has_missing_cells = run.kind == "decompose" and bool(run.metrics.get("missing_cells"))
    return has_missing_cells and _has_results_of(run, "0.1.0")


def _has_results_of(run: "Manifest", version: str) -> bool:
    """An unfinished run has no results, and gets those of the version that resumes it."""
    return run.status == "succeeded" and run.versions.get("syntope") == version
