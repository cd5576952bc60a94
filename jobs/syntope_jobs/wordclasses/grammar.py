"""The `grammar` job: the syntax that a partition induces, and whether a minimal one exists.

This follows Definitions 1 to 3 and Lemma 12 of Bailly, Leblond and Gábor (2023).
"""

from collections.abc import Iterator

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.arrays import Int32s
from syntope_core.io import parquet
from syntope_core.units import Unit
from syntope_core.wordclasses.grammar.syntax import Syntax
from syntope_core.wordclasses.information import Information
from syntope_core.wordclasses.lexicon import check_size
from syntope_core.wordclasses.partition import UNCLASSED, Assignment, Partition
from syntope_jobs.corpus import corpora
from syntope_jobs.corpus.text import all_words
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.wordclasses import Grammar
from syntope_jobs.wordclasses.steps import judging, partitions
from syntope_jobs.wordclasses.steps.counts import read_counts
from syntope_jobs.wordclasses.steps.pattern_queries import SENTENCE, PatternQueries
from syntope_jobs.wordclasses.steps.scoring import (
    count_patterns,
    report_unclassed,
    write_classes_for_actors,
)

_N_EXAMPLES = 100  # rows of the `examples` table
_ROUNDING = 1e-9  # in nats: two amounts of information that differ by less are equal


def run(spec: Grammar, job: Job) -> Metrics:
    """Describe the syntax of the given partition, or else that of the canonical minimal one."""
    names = [spec.partition] if spec.partition else []
    sources, spec = partitions.find(names, spec.corpus, spec, job)
    corpus = corpora.find(spec.corpus, spec, job)
    unit = Unit.parse(spec.unit)
    to_judge = judging.find_sentences(spec, job)
    if to_judge and sources:
        preview = sources[0].preview(spec, job)
        if preview:
            check_size(preview)
    executor = job.start(spec)

    given = sources[0].load(spec, job) if sources else None
    counts = read_counts(corpus, spec, job, all_words)
    counts.count([SENTENCE, *judging.windows_for_grading(unit)] if to_judge else [SENTENCE])
    words = counts.text.vocabulary["word"]

    with executor.pool(job.device) as pool:
        queries = PatternQueries(counts, job, pool)
        canonical = queries.canonical_partition()
        canonical_table = counts.text.vocabulary.select(
            "word", "count", pl.Series("class", canonical)
        )
        partition = given or Partition.from_classes_table("canonical", canonical_table)
        if to_judge:
            check_size(partition)
        assignment = partition.over(words)
        by_name = count_patterns({partition.name: assignment}, counts, SENTENCE, job, pool)
        statistics = by_name[partition.name]
        information = Information.from_statistics(statistics, counts.identity(SENTENCE))
        canonical_information = queries.information(canonical) if given else information

        syntax = Syntax.from_patterns(
            _written_patterns(assignment, job),
            class_sizes=np.bincount(assignment.class_of_word),
            n_frequent=max(_N_EXAMPLES, spec.samples),
            seed=spec.seed,
        )
        _write_examples(syntax, assignment, queries, job)
        _write_samples(syntax, assignment, queries, spec, job)
        verdicts: Metrics = {}
        if to_judge:
            verdicts = judging.judge(to_judge, partition, assignment, unit, queries, job)

    metrics: Metrics = {
        "minimal": _factorises(canonical_information),
        "pattern_coverage": 1 - information.once_seen_share,
        "classes": len(assignment.labels),
        "patterns": statistics.patterns.total(),
        "factorises": _factorises(information),
        "partition_is_minimal": _is_minimal(information),
        "grammatical_sentences": syntax.size,
        "log10_grammatical_sentences": syntax.log10_size,
    }
    if metrics["minimal"]:
        job.tables.new_part("classes").write(canonical_table.to_arrow())
    else:
        metrics["why_not_minimal"] = _why_not_minimal(canonical, words, canonical_information)
        if not given:
            job.report.say(
                "there is no minimal factorisation; give a --partition for a useful grammar"
            )
    report_unclassed(partition.name, assignment, job)
    place = {"x": information.x, "y": information.y, "abstraction": information.abstraction}
    return counts.text.metrics | metrics | place | verdicts


def _factorises(information: Information) -> bool:
    """Lemma 1: a partition factorises the corpus if it keeps all the structural information."""
    return information.structural_information_max - information.structural_information < _ROUNDING


def _is_minimal(information: Information) -> bool:
    """Lemma 2: a partition is minimal if it keeps no contextual information."""
    return information.contextual_information < _ROUNDING


def _why_not_minimal(canonical: Int32s, words: pl.Series, information: Information) -> str:
    """Tell the user why the canonical minimal partition does not factorise the corpus."""
    largest_class = words.filter(canonical == np.bincount(canonical).argmax())
    lost = information.structural_information_max - information.structural_information
    return (
        f"one pattern for each length forces {len(largest_class):,} words, such as "
        f"{' '.join(largest_class[:4])}, into one class, which loses {lost:.3g} nats of word order"
    )


def _written_patterns(assignment: Assignment, job: Job) -> Iterator[pl.DataFrame]:
    """Read back each part of this run's `patterns` table, with class numbers for the labels."""
    labels = pl.Enum([*assignment.labels, UNCLASSED])
    number = pl.element().cast(labels).to_physical().cast(pl.Int32)
    for uri in job.tables.uris("patterns"):
        yield pl.DataFrame(parquet.read(uri)).select(pl.col("pattern").list.eval(number), "count")


def _write_examples(
    syntax: Syntax, assignment: Assignment, queries: PatternQueries, job: Job
) -> None:
    """Write the most frequent patterns, each with a sentence of the corpus that has it."""
    class_of_symbol, labels = assignment.with_boundary()
    classes_uri = write_classes_for_actors(class_of_symbol, job)
    found = queries.look_up(SENTENCE, syntax.frequent["pattern"].head(_N_EXAMPLES), classes_uri)
    job.tables.new_part("examples").write(
        {
            "pattern": _spell(found["pattern"], pl.Series(labels)),
            "count": found["count"],
            "sentence": _spell(found["example"], queries.words).list.join(" "),
        }
    )


def _write_samples(
    syntax: Syntax, assignment: Assignment, queries: PatternQueries, spec: Grammar, job: Job
) -> None:
    """Write grammatical sentences that the corpus does not have."""
    word_counts = queries.counts.text.vocabulary["count"].to_numpy()
    n_draws = 20 * spec.samples + 200  # many draws repeat each other or are in the corpus
    drawn = syntax.sample(assignment.class_of_word, word_counts, n_draws, spec.seed)
    is_new = queries.look_up(SENTENCE, drawn, classes_uri=None)["count"] == 0
    sentences = drawn.filter(is_new).head(spec.samples)
    class_of_symbol, labels = assignment.with_boundary()
    job.tables.new_part("samples").write(
        {
            "sentence": _spell(sentences, queries.words).list.join(" "),
            "pattern": _spell(sentences, pl.Series(labels).gather(class_of_symbol)),
        }
    )


def _spell(rows: pl.Series, names: pl.Series) -> pl.Series:
    """Turn lists of numbers into lists of `names[number]`."""
    lists = rows.rechunk().to_arrow()
    offsets = lists.offsets.to_numpy()
    spelt = names.to_arrow().take(lists.flatten())
    return pl.Series(pa.LargeListArray.from_arrays(offsets - offsets[0], spelt))
