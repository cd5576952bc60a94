"""Results of released versions that are known to be wrong, or that may be.

A stored run never changes, so its errata are worked out from its manifest whenever it is loaded,
and join its warnings. CHANGELOG.md lists them for users, under "Runs to repeat".
"""

from collections.abc import Callable
from typing import NamedTuple

from syntope_core.store.manifest import Manifest

_WITHOUT_SOFTMAX = ("encoder", "sentence-transformers")  # families of models
_REPEAT_BOTH = "so results that rest on it may be wrong; repeat that run, and then this one"


class _Erratum(NamedTuple):
    """A fault of some versions, and how a manifest shows that it may have struck the run."""

    versions: tuple[str, ...]
    applies: Callable[[Manifest], bool]
    fault: str
    spoils_later_jobs: bool  # whether it is in vectors or classes, which other jobs read
    advice: str = "the results of this run may be wrong; repeat it"


def _has_word_vectors(run: Manifest) -> bool:
    if run.kind == "embed":
        return "tokens" in run.metrics  # only a corpus has them, and not a grid
    return run.kind == "probe" or (run.kind == "induce" and bool(run.spec.get("vectors")))


def _lacked_start_token(run: Manifest) -> bool:
    """`induce` and `train` always gave a causal model that token."""
    return run.metrics.get("family") == "causal" and run.kind not in ("induce", "train")


_ERRATA = [
    _Erratum(
        ("0.1.0",),
        _has_word_vectors,
        "could give a corpus the cached word vectors of another corpus",
        spoils_later_jobs=True,
    ),
    _Erratum(
        ("0.1.0",),
        lambda run: run.kind == "decompose" and bool(run.metrics.get("missing_cells")),
        "counted predicted cells as data, and a grid then looks more additive than it is",
        spoils_later_jobs=False,
    ),
    _Erratum(
        ("0.1.0", "0.2.0"),
        _lacked_start_token,
        "gave a causal model no start token unless its tokenizer added one, and the first word's "
        "vector then swamps the others",
        spoils_later_jobs=True,
    ),
    _Erratum(
        ("0.1.0", "0.2.0"),
        lambda run: run.kind == "decompose" and bool(run.metrics.get("noise_share")),
        "counted the noise between replicates into the shares",
        spoils_later_jobs=False,
    ),
    _Erratum(
        ("0.1.0", "0.2.0"),
        lambda run: run.kind == "independence" and run.metrics.get("family") in _WITHOUT_SOFTMAX,
        "judged the cosines of a model with no softmax as if they were nats",
        spoils_later_jobs=False,
    ),
    _Erratum(
        ("0.2.0",),
        lambda run: "tagger" in run.tables,
        "put a corpus's rare words and numbers into a tagger's file",
        spoils_later_jobs=False,
        advice="repeat this run before you hand its tagger on",
    ),
]


def marked(run: Manifest, load: Callable[[str], Manifest | None]) -> Manifest:
    """The run with its errata, and those of the runs that it read, before its own warnings."""
    version = run.versions.get("syntope")
    if not any(version in erratum.versions for erratum in _ERRATA):
        return run
    warnings = [
        f"syntope {version} {erratum.fault}, so {erratum.advice}" for erratum in _errata_of(run)
    ]
    for source in filter(None, map(load, run.resolved.values())):
        warnings += warnings_about_input(source)
    return run.model_copy(update={"warnings": list(dict.fromkeys(warnings + run.warnings))})


def warnings_about_input(run: Manifest) -> list[str]:
    """The warnings for a job that reads this run's vectors or classes."""
    made = f"run {run.name or run.run} was made by syntope {run.versions.get('syntope')}"
    faults = [erratum.fault for erratum in _errata_of(run) if erratum.spoils_later_jobs]
    own = [f"{made}, which {fault}, {_REPEAT_BOTH}" for fault in faults]
    return own + [warning for warning in run.warnings if warning.endswith(_REPEAT_BOTH)]


def _errata_of(run: Manifest) -> list[_Erratum]:
    """An unfinished run has none, since it has no results yet."""
    version = run.versions.get("syntope") if run.status == "succeeded" else None
    return [each for each in _ERRATA if version in each.versions and each.applies(run)]
