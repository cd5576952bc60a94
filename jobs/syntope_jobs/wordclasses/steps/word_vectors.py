"""`induce --vectors`: an `embed` run's word vectors as further evidence for the search."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from syntope_core.arrays import Int32s
from syntope_core.errors import InputError
from syntope_core.io import parquet
from syntope_core.store.manifest import Manifest
from syntope_core.wordclasses.search.kinds import Kinds
from syntope_jobs.corpus.text import Text
from syntope_jobs.runs.job import Job
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.runtime.executor import Pool
from syntope_workers.wordclasses import word_vectors as tasks
from syntope_workers.wordclasses.word_vectors import StoredVectors

# Words are clustered at each of these sizes, so that no clustering's arbitrary borders decide.
_CLUSTERS_PER_CLASS = (1, 2, 4)
_GROUPINGS_PER_SIZE = 3  # from different starts
_MOST_GROUPS = 256
_TOTAL_WEIGHT = 0.3  # of all groupings together, for each token; chosen on the English Web Treebank


def find(name: str, job: Job) -> tuple[StoredVectors, pl.Series]:
    """The last layer of the named run, and its words. It must have one vector for each."""
    refusal = InputError(f"--vectors: {name} is not an `embed` run of a corpus's words")
    run = job.inputs.file_or_run(name, "vectors", "vectors")
    if not isinstance(run, Manifest):
        raise refusal
    rows_of_part = {
        uri: pl.DataFrame(parquet.read(uri, ["layer", "template"]))
        for uri in job.store.parts(run, "vectors")
    }
    *_, last_layer = dict.fromkeys(rows["layer"][0] for rows in rows_of_part.values())
    parts = [uri for uri, rows in rows_of_part.items() if rows["layer"][0] == last_layer]
    templates = pl.concat([rows_of_part[uri]["template"] for uri in parts])
    words = job.store.table(run, "factors").filter(side="input")
    if words["factor"].n_unique() > 1 or templates.has_nulls() or len(templates) != len(words):
        raise refusal
    dimension = len(parquet.read(parts[0], ["vector"])["vector"][0])
    return StoredVectors(f"run {run.name or run.run}", parts, dimension), words["value"]


@dataclass(frozen=True)
class VocabularyVectors:
    """A run's vectors, laid over the head of a vocabulary."""

    vectors: StoredVectors
    n_vectors: int
    row_of_word: pl.Series  # null for a word without a vector
    counts: pl.Series  # of each word
    job: Job

    @classmethod
    def for_text(cls, vectors: StoredVectors, words: pl.Series, text: Text, job: Job) -> Self:
        """Match the run's words with the text's, and count those that have no vector."""
        embedded = text.folding.words(words).to_frame("word")
        rows = embedded.with_row_index("row").unique("word", keep="first")
        joined = text.head.join(rows, on="word", how="left", maintain_order="left")
        lacking = joined.filter(pl.col("row").is_null())
        if len(lacking) == len(joined):
            raise InputError(f"--vectors: {vectors.origin} has none of the corpus's words")
        if len(lacking):
            share = int(lacking["count"].sum()) / text.n_tokens
            job.report.say(
                f"{vectors.origin} has no vector for {len(lacking):,} word(s), "
                f"{share:.1%} of tokens"
            )
        if text.layout.n_tail_words:
            job.report.say(f"Vectors are used only for the {len(joined):,} most frequent words")
        return cls(vectors, len(words), joined["row"], joined["count"], job)

    @property
    def n_numbers(self) -> int:
        """Words × dimensions, for the memory plan."""
        return self.n_vectors * self.vectors.dimension

    def clusters(self, n_classes: int, seed: int, pool: Pool) -> list[pl.Series]:
        """Each word's cluster in several clusterings, and null if the word has no vector."""
        sizes = [min(factor * n_classes, self.n_vectors) for factor in _CLUSTERS_PER_CLASS]
        calls = [ActorCall(tasks.cluster, self.vectors, n, seed) for n in sizes]
        clusterings = self.job.report.collect("Clustering", pool.map(calls), len(calls))
        return [
            pl.Series(cluster_of_row).gather(self.row_of_word) for cluster_of_row in clusterings
        ]

    def kinds(self, class_of_word: Int32s, seed: int, pool: Pool) -> list[Kinds]:
        """Groups of words that are alike in whatever tells these classes apart."""
        has_vector = self.row_of_word.is_not_null().to_numpy()
        n_classes = int(class_of_word.max()) + 1
        most_groups = min(_MOST_GROUPS, int(has_vector.sum()))
        group_counts = [
            min(factor * n_classes, most_groups)
            for _ in range(_GROUPINGS_PER_SIZE)
            for factor in _CLUSTERS_PER_CLASS
        ]
        call = ActorCall(
            tasks.group_by_discriminants,
            self.vectors,
            self.row_of_word.drop_nulls().to_numpy(),
            class_of_word[has_vector],
            self.counts.to_numpy()[has_vector],
            group_counts,
            seed,
        )
        [groupings] = self.job.report.collect("Grouping", pool.map([call]), 1)
        kinds = np.full((len(groupings), len(has_vector)), -1, np.int32)
        kinds[:, has_vector] = groupings
        return [Kinds(kind_of_word, _TOTAL_WEIGHT / len(kinds)) for kind_of_word in kinds]
