"""`induce --vectors`: an `embed` run's word vectors as further evidence for the search."""

import numpy as np
import polars as pl

from syntope_core.arrays import Int32s
from syntope_core.embeddings.cells.vectors import Vectors
from syntope_core.errors import InputError
from syntope_core.store.manifest import Manifest
from syntope_core.wordclasses.search.kinds import Kinds
from syntope_jobs.corpus.text import Text
from syntope_jobs.embeddings.steps import cell_sources
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.wordclasses import Induce
from syntope_jobs.wordclasses import induce
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.runtime.executor import Pool, map_on_pool
from syntope_workers.wordvectors import induce as induce_tasks
from syntope_workers.wordvectors import probe as probe_tasks

_GRAINS = (1, 2, 4)  # clusters for each class. Several grains blur each one's arbitrary borders
_TRIES, _MOST_GROUPS = 3, 256
_WEIGHT = 0.3  # of all groupings together, for each token; chosen on EWT


def run(spec: Induce, job: Job) -> Metrics:
    found = _find_vectors(str(spec.vectors), job)
    return induce.run(spec, job, lambda text: WordVectors(found, text, job))


def _find_vectors(name: str, job: Job) -> Vectors:
    run = job.inputs.file_or_run(name, "vectors", "vectors")
    found = cell_sources.of_run(run, "input", job) if isinstance(run, Manifest) else None
    if not found or len(found.layout.grid.factors) > 1 or found.layout.templates != 1:
        raise InputError(f"--vectors: {name} is not an `embed` run of a corpus's words")
    return found


class WordVectors:
    """A run's last layer, laid over a vocabulary."""

    def __init__(self, found: Vectors, text: Text, job: Job) -> None:
        self._found, self._layer, self._job = found, list(found.layers)[-1], job
        theirs = text.folding.words(pl.Series(found.layout.grid.levels[0])).to_frame("word")
        firsts = theirs.with_row_index("row").unique("word", keep="first")
        joined = text.vocabulary.join(firsts, on="word", how="left", maintain_order="left")
        self._rows, self._counts = joined["row"], joined["count"]
        if (lacking := self._rows.null_count()) == len(joined):
            raise InputError(f"--vectors: {found.origin} has none of the corpus's words")
        if lacking:
            share = int(self._counts.filter(self._rows.is_null()).sum()) / text.tokens
            job.report.warn(
                f"{found.origin} has no vector for {lacking:,} word(s), {share:.1%} of tokens"
            )

    @property
    def n_numbers(self) -> int:
        return self._found.layout.grid.size * self._found.dimension

    def clusters(self, classes: int, seed: int, pool: Pool) -> list[pl.Series]:
        """Each word's cluster at each grain, and null if it has no vector."""
        sizes = [min(grain * classes, self._found.layout.grid.size) for grain in _GRAINS]
        calls = [ActorCall(probe_tasks.cluster, self._found, self._layer, n, seed) for n in sizes]
        grains = self._job.report.collect("Clustering", map_on_pool(pool, calls), len(sizes))
        return [pl.Series(grain).gather(self._rows) for grain in grains]

    def kinds(self, classes: Int32s, seed: int, pool: Pool) -> list[Kinds]:
        """Groups of words that are alike in whatever tells these classes apart."""
        known = self._rows.is_not_null().to_numpy()
        most = min(_MOST_GROUPS, int(known.sum()))
        sizes = [min(grain * (int(classes.max()) + 1), most) for grain in _GRAINS * _TRIES]
        words = self._rows.drop_nulls().to_numpy(), classes[known], self._counts.to_numpy()[known]
        call = ActorCall(induce_tasks.discriminate, self._found, self._layer, *words, sizes, seed)
        [groupings] = self._job.report.collect("Grouping", map_on_pool(pool, [call]), 1)
        of_word = np.full((len(sizes), len(known)), -1, np.int32)
        of_word[:, known] = groupings
        return [Kinds(groups, _WEIGHT / len(sizes)) for groups in of_word]
