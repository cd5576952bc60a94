"""Results of released versions that are known to be wrong, or that may be.

A stored run never changes, so its errata are worked out from its manifest whenever it is shown.
docs/store.md lists them for users.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from syntope_core.store.manifest import Manifest

_WRONG_WORD_VECTORS = (
    "syntope 0.1.0 could give a corpus the cached word vectors of another corpus, so the results "
    "of this run may be wrong; repeat it"
)
_BIASED_SHARES = (
    "syntope 0.1.0 counted predicted cells as data, so the shares of this run are biased and the "
    "grid looks more additive than it is; repeat it"
)


class ErratumWarning(UserWarning):
    """A run's results may be wrong, because of a fault in the version that made it."""


def warnings_about(run: "Manifest") -> list[str]:
    """The warnings for anyone who looks at this run's results."""
    if _may_have_wrong_word_vectors(run):
        advice = ", after its `embed` run" if run.kind == "induce" else ""
        return [_WRONG_WORD_VECTORS + advice]
    if _has_biased_shares(run):
        return [_BIASED_SHARES]
    return []


def warnings_about_input(run: "Manifest") -> list[str]:
    """The warnings for a job that reads this run's vectors or classes.

    Biased shares need no warning here, since no job reads another's shares.
    """
    if not _may_have_wrong_word_vectors(run):
        return []
    return [
        f"run {run.name or run.run} was made by syntope 0.1.0, which could give a corpus the "
        "cached word vectors of another corpus, so results that rest on it may be wrong; "
        "repeat that run, and then this one"
    ]


def caveats_of(run: "Manifest") -> list[str]:
    """The warnings of a run that also hold for any job that reads its vectors.

    Version 0.1.0 did not record caveats apart from other warnings, so its one caveat is recognised
    by its words. Stored runs never change, and so neither can that wording.
    """
    if _has_results_of(run, "0.1.0"):
        return [warning for warning in run.warnings if "logit lens" in warning]
    return run.caveats


def _may_have_wrong_word_vectors(run: "Manifest") -> bool:
    """Whether this is a run of version 0.1.0 that made or used a corpus's word vectors."""
    if not _has_results_of(run, "0.1.0"):
        return False
    if run.kind == "embed":
        return "tokens" in run.metrics  # only a corpus has them, and not a grid
    if run.kind == "induce":
        return bool(run.spec.get("vectors"))
    return run.kind == "probe"


def _has_biased_shares(run: "Manifest") -> bool:
    """Whether this is a `decompose` run of version 0.1.0 on a grid with missing cells."""
    has_missing_cells = run.kind == "decompose" and bool(run.metrics.get("missing_cells"))
    return has_missing_cells and _has_results_of(run, "0.1.0")


def _has_results_of(run: "Manifest", version: str) -> bool:
    """Whether `version` made the run's results. An unfinished run has no results yet."""
    return run.status == "succeeded" and run.versions.get("syntope") == version
