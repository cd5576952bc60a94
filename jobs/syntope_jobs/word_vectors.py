"""An `embed` run's word vectors as evidence for a search."""

import polars as pl

from syntope_core.cells.vectors import Vectors
from syntope_core.corpus.words import Folding
from syntope_core.errors import InputError
from syntope_core.store.manifest import Manifest
from syntope_jobs import cell_sources
from syntope_jobs.job import Job
from syntope_jobs.specs.corpus import Induce
from syntope_workers import probing
from syntope_workers.executor import deal

_GRAINS = (1, 2, 4)  # clusters for each class. Several grains blur each one's arbitrary borders


def find(name: str, job: Job) -> Vectors:
    run = job.inputs.file_or_run(name, "vectors", "vectors")
    found = cell_sources.of_run(run, "input", job) if isinstance(run, Manifest) else None
    if not found or len(found.layout.grid.factors) > 1 or found.layout.templates != 1:
        raise InputError(f"--vectors: {name} is not an `embed` run of a corpus's words")
    return found


def clusters(
    found: Vectors, words: pl.Series, classes: int, folding: Folding, spec: Induce, job: Job
) -> list[pl.Series]:
    """Each word's cluster at each grain of the run's last layer, and null if it has no vector."""
    theirs, layer = folding.words(pl.Series(found.layout.grid.levels[0])), list(found.layers)[-1]
    if not (known := words.is_in(theirs.implode())).any():
        raise InputError(f"--vectors: {found.origin} has none of the corpus's words")
    if not known.all():
        job.warn(f"{found.origin} has no vector for {(~known).sum():,} word(s)")
    calls = [(found, layer, min(grain * classes, len(theirs)), spec.seed) for grain in _GRAINS]
    with job.executor.pool(spec.device) as pool:
        grains = job.gather("Clustering", deal(pool, probing.cluster, enumerate(calls)), len(calls))
    table = pl.DataFrame(grains).with_columns(word=theirs).unique("word", keep="first")
    joined = words.to_frame("word").join(table, on="word", how="left", maintain_order="left")
    return joined.drop("word").get_columns()
