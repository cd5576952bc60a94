"""The `probe` job: compare each layer of a model with the syntax that a partition induces.

It asks two questions of a layer. Do clusters of its word vectors make abstract classes? And are its
vectors more additive over grammatical phrases than over the same words out of order?
"""

from statistics import fmean

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.arrays import Int32s
from syntope_core.embeddings.cells.grid import Grid, Layout
from syntope_core.embeddings.cells.stimuli import Listed
from syntope_core.errors import InputError
from syntope_core.limits import WIDEST_SEARCH_WINDOW
from syntope_core.units import Unit
from syntope_core.wordclasses import evaluation
from syntope_core.wordclasses.grammar import frames
from syntope_core.wordclasses.partition import Assignment, Partition
from syntope_jobs.corpus import corpora
from syntope_jobs.corpus.text import all_words
from syntope_jobs.embeddings.steps import mean_vectors
from syntope_jobs.embeddings.steps.embedder import Embedder
from syntope_jobs.models.model import find_model
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.probe import Probe
from syntope_jobs.wordclasses.steps import partitions
from syntope_jobs.wordclasses.steps.counts import read_counts
from syntope_jobs.wordclasses.steps.pattern_queries import PatternQueries
from syntope_jobs.wordclasses.steps.scoring import score, write_classes_for_actors
from syntope_workers.embeddings import probe as probe_tasks
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.runtime.placement import Workload


def run(spec: Probe, job: Job) -> Metrics:
    """Write the `layers` and `frames` tables, and the scores of every layer's clusters."""
    find_model(spec, job)
    [source], spec = partitions.find([spec.partition], spec.corpus, spec, job)
    corpus = corpora.find(spec.corpus, spec, job)
    unit = Unit.parse(spec.unit)
    executor = job.start(spec, Workload(model_text_bytes=corpus.size))

    partition = source.load(spec, job)
    counts = read_counts(corpus, spec, job, all_words)
    assignment = partition.over(counts.text.vocabulary["word"])
    counts.count([unit])

    with executor.pool(job.device) as pool:
        embedder = Embedder(spec, job, pool)
        queries = PatternQueries(counts, job, pool)
        frame_rows = _measure_frames(spec, assignment, unit, embedder, queries)

        word_vectors = mean_vectors.mean_word_vectors(
            corpus, counts.text, len(counts.text.vocabulary), embedder, job
        )
        layers = list(word_vectors.layers)
        calls = [
            ActorCall(probe_tasks.cluster, word_vectors, layer, len(assignment.labels), spec.seed)
            for layer in layers
        ]
        clusterings = job.report.collect("Clustering", pool.map(calls), len(calls))
        assignments = {partition.name: assignment}
        for layer, cluster_of_word in zip(layers, clusterings, strict=True):
            assignments[f"layer {layer}"] = _as_assignment(cluster_of_word)
        partition_scores, *layer_scores = score(assignments, counts, unit, job, pool)

    layer_rows: list[Metrics] = []
    for layer, cluster_of_word, scores in zip(layers, clusterings, layer_scores, strict=True):
        agreement = _agreement(cluster_of_word, partition, counts.text.vocabulary)
        shares = _mean_shares(frame_rows, layer)
        layer_rows.append(scores | shares | {"layer": layer, "agreement": agreement})
    job.tables.new_part("layers").write(pa.Table.from_pylist(layer_rows))
    job.tables.new_part("frames").write(pa.Table.from_pylist(frame_rows))

    most_abstract = max(layer_rows, key=lambda row: row["abstraction"])
    return (
        counts.text.metrics
        | {name: partition_scores[name] for name in ("classes", "x", "y", "abstraction")}
        | {"most_syntactic_layer": most_abstract["layer"], "layers": layers}
        | _mean_shares(frame_rows, layers[-1])
        | embedder.metrics
    )


def _as_assignment(cluster_of_word: Int32s) -> Assignment:
    """The clusters that hold a word, as classes that are labelled with their numbers."""
    clusters, class_of_word = np.unique(cluster_of_word, return_inverse=True)
    return Assignment(class_of_word.astype(np.int32), list(map(str, clusters)))


def _agreement(cluster_of_word: Int32s, partition: Partition, vocabulary: pl.DataFrame) -> float:
    """The V-measure of the partition over tokens, with the clusters in the place of gold tags."""
    confusion = evaluation.confusion(partition.table, vocabulary.with_columns(tag=cluster_of_word))
    return evaluation.agreement(confusion)["v_measure"]


def _mean_shares(frame_rows: list[Metrics], layer: int | None) -> Metrics:
    """One layer's additive shares, in order and scrambled, as means over the frames."""
    return {
        name: fmean(row[name] for row in frame_rows if row["layer"] == layer)
        for name in ("additive_share", "scrambled_additive_share")
    }


def _measure_frames(
    spec: Probe, assignment: Assignment, unit: Unit, embedder: Embedder, queries: PatternQueries
) -> list[Metrics]:
    """The rows of the `frames` table: how additive each layer is over each frame's two grids."""
    job = queries.job
    class_of_symbol, _ = assignment.with_boundary()
    tally = queries.tally(unit, write_classes_for_actors(class_of_symbol, job))
    pattern_counts = {tuple(pattern): count for pattern, count in tally.iter_rows()}
    # A class may fill several slots of a frame, and each slot needs words of its own.
    members = _frequent_members(assignment, queries.words, WIDEST_SEARCH_WINDOW * spec.words)
    members = _told_apart(members, embedder)
    chosen = frames.choose(pattern_counts, members, spec.frames, spec.words)
    if not chosen:
        raise InputError("no pattern has several classes of two words each, so there are no frames")
    n_attested = sum(frame.scrambled in pattern_counts for frame in chosen)
    if n_attested:
        job.report.say(
            f"every order of {n_attested} frame(s) occurs, so their rarest stands in; see `frames`"
        )

    # All the grids are embedded as one list. Mean pooling treats every slot of a frame alike.
    texts = [text for frame in chosen for text in frame.texts()]
    vectors = embedder.inputs(_as_list(texts), "mean")
    shapes = []
    for frame in chosen:
        shape = tuple(map(len, frame.fillers))
        shapes += [shape, shape]  # in order, and then scrambled
    calls = [
        ActorCall(probe_tasks.additive_shares, vectors, layer, shapes) for layer in vectors.layers
    ]

    rows: list[Metrics] = []
    for layer, shares in zip(vectors.layers, queries.pool.map(calls), strict=True):
        for frame, in_order, scrambled in zip(chosen, shares[::2], shares[1::2], strict=True):
            rows.append(
                {
                    "layer": layer,
                    "pattern": [assignment.labels[k] for k in frame.pattern],
                    "count": pattern_counts[frame.pattern],
                    "scrambled": [assignment.labels[k] for k in frame.scrambled],
                    "scrambled_count": pattern_counts.get(frame.scrambled, 0),
                    "example": frame.texts()[0],
                    "additive_share": in_order,
                    "scrambled_additive_share": scrambled,
                }
            )
    return rows


def _frequent_members(assignment: Assignment, words: pl.Series, most: int) -> dict[int, list[str]]:
    """The `most` most frequent words of each class, among those that start with a letter."""
    classed = words.to_frame().with_columns(k=assignment.class_of_word)
    usable = classed.filter(
        pl.col("word").str.contains(r"^\p{L}"), pl.col("k") < len(assignment.labels)
    )
    return dict(usable.group_by("k").agg(pl.col("word").head(most)).iter_rows())


def _told_apart(members: dict[int, list[str]], embedder: Embedder) -> dict[int, list[str]]:
    """Without the words that the model cannot read, or reads as it does an earlier one."""
    words = [word for k in sorted(members) for word in members[k]]
    if not words:
        return members
    embedder.description()
    found = embedder.tokenised(_as_list(words)).with_columns(word=pl.Series(words))
    usable = set(found.filter(~pl.col("unknown"), pl.col("tokens").is_first_distinct())["word"])
    return {k: [word for word in own if word in usable] for k, own in members.items()}


def _as_list(texts: list[str]) -> Listed:
    return Listed(Layout(Grid.numbered("text", [len(texts)])), "text", texts)
