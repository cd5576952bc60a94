"""The `probe` job: a model's layers against the syntax that classes induce."""

from statistics import fmean

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.arrays import Int32s
from syntope_core.embeddings.cells.grid import Grid, Layout
from syntope_core.embeddings.cells.stimuli import Listed
from syntope_core.errors import InputError
from syntope_core.units import Unit
from syntope_core.wordclasses import evaluation
from syntope_core.wordclasses.grammar import frames
from syntope_core.wordclasses.partition import Assignment, Partition
from syntope_jobs.corpus import corpora
from syntope_jobs.embeddings.steps.embedder import Embedder, check_model
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.wordvectors import Probe
from syntope_jobs.wordclasses.steps import partitions
from syntope_jobs.wordclasses.steps.counts import Counts
from syntope_jobs.wordclasses.steps.pattern_queries import Survey
from syntope_jobs.wordclasses.steps.scoring import score, write_classes_for_actors
from syntope_jobs.wordvectors.steps import mean_vectors
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.runtime.executor import map_on_pool
from syntope_workers.runtime.placement import Workload
from syntope_workers.wordvectors import probe as probe_tasks


def run(spec: Probe, job: Job) -> Metrics:
    check_model(spec, job)
    [found], spec = partitions.find([spec.partition], spec.corpus, spec, job)
    corpus, unit = corpora.find(spec.corpus, spec, job), Unit.parse(spec.unit)
    executor = job.start(spec, Workload(model_text_bytes=corpus.size))
    partition, counts = found.load(spec, job), Counts(corpus, spec, job)
    assignment = partition.over(counts.vocabulary["word"])
    counts.count([unit])

    with executor.pool(spec.device) as pool:
        embedder, survey = Embedder(spec, job, pool), Survey(counts, job, pool)
        framed = _frames(spec, assignment, unit, embedder, survey)
        words = mean_vectors.of_words(corpus, counts, len(counts.vocabulary), embedder, job)
        calls = [
            ActorCall(probe_tasks.cluster, words, layer, len(assignment.labels), spec.seed)
            for layer in words.layers
        ]
        clusters = job.report.collect("Clustering", map_on_pool(pool, calls), len(calls))
        named = {f"layer {n}": _assignment(c) for n, c in zip(words.layers, clusters, strict=True)}
        own, *scores = score({partition.name: assignment} | named, counts, unit, job, pool)

    rows: list[Metrics] = []
    for layer, found_classes, scored in zip(words.layers, clusters, scores, strict=True):
        shares = {
            name: fmean(frame[name] for frame in framed if frame["layer"] == layer)
            for name in ("additive_share", "scrambled_additive_share")
        }
        agreement = _agreement(found_classes, partition, counts.vocabulary)
        rows.append(scored | shares | {"layer": layer, "agreement": agreement})
    job.tables.new_part("layers").write(pa.Table.from_pylist(rows))
    job.tables.new_part("frames").write(pa.Table.from_pylist(framed))
    best = max(rows, key=lambda row: row["abstraction"])
    return (
        counts.metrics
        | {name: own[name] for name in ("classes", "x", "y", "abstraction")}
        | {"most_syntactic_layer": best["layer"], "layers": list(words.layers)}
        | shares
        | embedder.metrics
    )


def _assignment(clusters: Int32s) -> Assignment:
    present, classes = np.unique(clusters, return_inverse=True)
    return Assignment(classes.astype(np.int32), list(map(str, present)))


def _agreement(clusters: Int32s, partition: Partition, vocabulary: pl.DataFrame) -> float:
    """The V-measure over tokens, with the clusters in the place of gold tags."""
    confusion = evaluation.confusion(partition.table, vocabulary.with_columns(tag=clusters))
    return evaluation.agreement(confusion)["v_measure"]


def _frames(
    spec: Probe, assignment: Assignment, unit: Unit, embedder: Embedder, survey: Survey
) -> list[Metrics]:
    """A row for each layer and frame. Mean pooling treats every slot alike."""
    job, labels = survey.job, assignment.labels
    tally = survey.tally(unit, write_classes_for_actors(assignment.with_boundary()[0], job))
    counts = {tuple(pattern): count for pattern, count in tally.iter_rows()}
    spelt = (
        survey.words.to_frame()
        .with_columns(k=assignment.class_of_word)
        .filter(pl.col("word").str.contains(r"^\p{L}"), pl.col("k") < len(labels))
    )
    members = dict(spelt.group_by("k").agg(pl.col("word").head(4 * spec.words)).iter_rows())
    if not (chosen := frames.choose(counts, members, spec.frames, spec.words)):
        raise InputError("no pattern has several classes of two words each, so there are no frames")
    if used := sum(frame.scrambled in counts for frame in chosen):
        job.report.warn(
            f"every order of {used} frame(s) occurs, so their rarest stands in; see `frames`"
        )

    texts = [text for frame in chosen for text in frame.texts()]
    cells = embedder.inputs(
        Listed(Layout(Grid.numbered("text", [len(texts)])), "text", texts), "mean"
    )
    shapes = [tuple(map(len, frame.fillers)) for frame in chosen for _ in range(2)]
    calls = [ActorCall(probe_tasks.additive_shares, cells, layer, shapes) for layer in cells.layers]
    return [
        {
            "layer": layer,
            "pattern": [labels[k] for k in frame.pattern],
            "count": counts[frame.pattern],
            "scrambled": [labels[k] for k in frame.scrambled],
            "scrambled_count": counts.get(frame.scrambled, 0),
            "example": frame.texts()[0],
            "additive_share": shares[2 * n],
            "scrambled_additive_share": shares[2 * n + 1],
        }
        for layer, shares in zip(
            cells.layers,
            map_on_pool(survey.pool, calls),
            strict=True,
        )
        for n, frame in enumerate(chosen)
    ]
