"""The `grammar` job: Definitions 1 to 3 and Lemma 12 of the Syntax paper."""

from collections.abc import Iterator
from dataclasses import asdict

import numpy as np
import polars as pl

from syntope_core.arrays import Int32s
from syntope_core.io import parquet
from syntope_core.units import Unit
from syntope_core.wordclasses.grammar import minimal
from syntope_core.wordclasses.grammar.syntax import Syntax
from syntope_core.wordclasses.information import Information
from syntope_core.wordclasses.lexicon import check_size
from syntope_core.wordclasses.partition import UNCLASSED, Assignment, Partition
from syntope_jobs.corpus import corpora
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.wordclasses import Grammar
from syntope_jobs.wordclasses.steps import judging, partitions
from syntope_jobs.wordclasses.steps.counts import Counts
from syntope_jobs.wordclasses.steps.pattern_queries import SENTENCE, Survey, named
from syntope_jobs.wordclasses.steps.scoring import (
    statistics_of,
    warn_of_unclassed,
    write_classes_for_actors,
)
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.wordclasses import grammar as grammar_tasks

_EXAMPLES = 100
_SLACK = 1e-9  # nats: what rounding can leave of an equality


def run(spec: Grammar, job: Job) -> Metrics:
    given, spec = partitions.find(
        [spec.partition] if spec.partition else [], spec.corpus, spec, job
    )
    corpus, unit = corpora.find(spec.corpus, spec, job), Unit.parse(spec.unit)
    judged = judging.find(spec, job)
    if judged and given and (preview := given[0].preview(spec, job)):
        check_size(preview)
    executor = job.start(spec)
    loaded, counts = [partition.load(spec, job) for partition in given], Counts(corpus, spec, job)
    counts.count([SENTENCE, *(judging.windows(unit) if judged else [])])
    words = counts.vocabulary["word"]

    with executor.pool(spec.device) as pool:
        survey = Survey(counts, job, pool)
        links = survey.each_part(
            SENTENCE, lambda part: ActorCall(grammar_tasks.link_slots, part, len(words))
        )
        finest = minimal.partition(np.hstack(links), len(words))
        table = counts.vocabulary.select("word", "count", pl.Series("class", finest))
        partition = (
            loaded[0] if loaded else Partition.from_classes_table("canonical", table.drop("count"))
        )
        if judged:
            check_size(partition)
        assignment = partition.over(words)
        [statistics] = statistics_of(
            {partition.name: assignment}, counts, SENTENCE, job, pool
        ).values()
        own = Information.from_statistics(statistics, counts.identity(SENTENCE))
        canonical = survey.information(finest) if loaded else own

        sizes = np.bincount(assignment.class_of_word)
        syntax = Syntax.from_patterns(
            _patterns(assignment, job), sizes, max(_EXAMPLES, spec.samples), spec.seed
        )
        _write_examples(syntax, assignment, survey, job)
        _write_samples(syntax, assignment, survey, spec, job)
        verdicts = judging.judge(judged, partition, assignment, unit, survey, job) if judged else {}

    metrics: Metrics = {
        "minimal": _factorises(canonical),
        "pattern_coverage": 1 - own.once_seen_share,
        "classes": len(assignment.labels),
        "patterns": statistics.patterns.total(),
        "factorises": _factorises(own),
        "partition_is_minimal": own.contextual_information < _SLACK,
        "grammatical_sentences": syntax.size,
        "log10_grammatical_sentences": syntax.log10_size,
    }
    if metrics["minimal"]:
        job.tables.new_part("classes").write(table.to_arrow())
    else:
        metrics["why_not_minimal"] = _why_not(finest, words, canonical)
        if not loaded:
            job.report.warn(
                "there is no minimal factorisation; give a --partition for a useful grammar"
            )
    warn_of_unclassed(partition.name, assignment, job)
    place = {name: asdict(own)[name] for name in ("x", "y", "abstraction")}
    return counts.metrics | metrics | place | verdicts


def _factorises(information: Information) -> bool:
    """Lemma 1."""
    return information.structural_information_max - information.structural_information < _SLACK


def _why_not(finest: Int32s, words: pl.Series, canonical: Information) -> str:
    largest = words.filter(finest == np.bincount(finest).argmax())
    lost = canonical.structural_information_max - canonical.structural_information
    return (
        f"one pattern for each length forces {len(largest):,} words, such as "
        f"{' '.join(largest[:4])}, into one class, which loses {lost:.3g} nats of word order"
    )


def _patterns(assignment: Assignment, job: Job) -> Iterator[pl.DataFrame]:
    """The patterns that were just written, as class numbers."""
    number = (
        pl.element().cast(pl.Enum([*assignment.labels, UNCLASSED])).to_physical().cast(pl.Int32)
    )
    for uri in job.tables.uris("patterns"):
        yield pl.DataFrame(parquet.read(uri)).select(pl.col("pattern").list.eval(number), "count")


def _write_examples(syntax: Syntax, assignment: Assignment, survey: Survey, job: Job) -> None:
    classes, labels = assignment.with_boundary()
    found = survey.look_up(
        SENTENCE, syntax.frequent["pattern"].head(_EXAMPLES), write_classes_for_actors(classes, job)
    )
    job.tables.new_part("examples").write(
        {
            "pattern": named(found["pattern"], pl.Series(labels)),
            "count": found["count"],
            "sentence": named(found["example"], survey.words).list.join(" "),
        }
    )


def _write_samples(
    syntax: Syntax, assignment: Assignment, survey: Survey, spec: Grammar, job: Job
) -> None:
    counts = survey.counts.vocabulary["count"].to_numpy()
    drawn = syntax.sample(assignment.class_of_word, counts, 20 * spec.samples + 200, spec.seed)
    new = drawn.filter(survey.look_up(SENTENCE, drawn, None)["count"] == 0).head(spec.samples)
    classes, labels = assignment.with_boundary()
    patterns = named(new, pl.Series(labels).gather(classes))
    job.tables.new_part("samples").write(
        {"sentence": named(new, survey.words).list.join(" "), "pattern": patterns}
    )
