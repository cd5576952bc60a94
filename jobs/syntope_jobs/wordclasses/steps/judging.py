"""`grammar --judge`: the paper's yes or no for each sentence, and a graded score."""

from dataclasses import replace

import numpy as np
import polars as pl

from syntope_core.arrays import Int32s, Int64s
from syntope_core.corpus import words
from syntope_core.corpus.shards import Corpus
from syntope_core.corpus.vocabulary import UNKNOWN
from syntope_core.errors import InputError
from syntope_core.units import Unit
from syntope_core.wordclasses.grammar import grading
from syntope_core.wordclasses.lexicon import Lexicon
from syntope_core.wordclasses.partition import Assignment, Partition
from syntope_core.wordclasses.sequences import Sequences
from syntope_jobs.corpus import corpora
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.wordclasses import Grammar
from syntope_jobs.wordclasses.steps.pattern_queries import Survey
from syntope_jobs.wordclasses.steps.scoring import write_classes_for_actors

_OFFENDING = -0.7  # nats: a word whose place is under half as likely as chance would make it


def find(spec: Grammar, job: Job) -> Corpus | None:
    if not spec.judge:
        return None
    found = corpora.find([spec.judge], spec, job)
    return replace(found, options=replace(found.options, format="auto", text_column=None))


def windows(unit: Unit) -> list[Unit]:
    return [Unit(n) for n in range(2, (unit.window or 3) + 1)]


def judge(
    sentences: Corpus,
    partition: Partition,
    assignment: Assignment,
    unit: Unit,
    survey: Survey,
    job: Job,
) -> Metrics:
    symbols = assignment.with_boundary()[0]
    classes_uri, boundary = write_classes_for_actors(symbols, job), int(symbols[-1])
    tallies = {window.window or 0: survey.tally(window, classes_uri) for window in windows(unit)}
    verdicts, is_restricted = [], survey.counts.is_restricted
    for shard in sentences.shards():
        encoded = words.encode(shard, survey.counts.folding)
        job.report.warn(
            *(f"{times:,} {change} in {shard[0].name}" for change, times in encoded.changes.items())
        )
        if not len(encoded.lengths):
            continue
        if is_restricted:  # as the corpus was read
            kept = pl.col("word").is_in(survey.words.implode())
            word = pl.when(kept).then("word").otherwise(pl.lit(UNKNOWN))
            encoded = replace(encoded, words=encoded.words.with_columns(word=word))
        job.report.warn(
            *(f"{piece.name} was read as raw prose" for piece in shard if piece.form.raw)
        )
        lexicon = Lexicon.for_vocabulary(partition, encoded.words)
        # A class that the corpus never uses gets a number that no pattern has.
        number = pl.Series(lexicon.labels).replace_strict(
            assignment.labels, range(len(assignment.labels)), default=boundary + 1
        )
        extra = ~lexicon.known & encoded.words["word"].is_in(survey.words.implode()).to_numpy()
        of_words = np.where(extra, boundary - 1, number.to_numpy()[lexicon.placed()]).astype(
            np.int32
        )
        classes = of_words[encoded.tokens]
        score, fit = grading.fit(classes, encoded.lengths, boundary, tallies)
        tokens = pl.DataFrame(
            {
                "sentence": np.repeat(np.arange(len(score)), encoded.lengths),
                "form": pl.Series(words.read(shard).forms),
                "unknown": ~(lexicon.known | extra)[encoded.tokens],
                "fit": fit,
            }
        )
        attested = _attested(classes, encoded.lengths, boundary, unit, survey, classes_uri)
        table = _table(tokens, score, attested)
        job.tables.new_part("judgements").write(table.to_arrow())
        verdicts.append(table["grammatical"])
    for source in sentences.sources:
        source.check_unchanged()
    if not verdicts:
        raise InputError(f"--judge: there are no words in {sentences.sources[0].uri}")
    return {"judged": sum(map(len, verdicts)), "judged_grammatical": int(pl.concat(verdicts).sum())}


def _attested(
    classes: Int32s, lengths: Int64s, boundary: int, unit: Unit, survey: Survey, classes_uri: str
) -> np.ndarray:
    """Definition 3, for each sentence: whether the corpus has the pattern of all its sequences."""
    patterns = pl.Series(Sequences.cut(classes, lengths, unit, boundary).to_arrow()["symbols"])
    seen = survey.look_up(unit, patterns, classes_uri)["count"].to_numpy() > 0
    each = np.maximum(lengths + 3 - unit.window, 1) if unit.window else np.ones_like(lengths)
    return np.logical_and.reduceat(seen, np.cumsum(each) - each)


def _table(tokens: pl.DataFrame, score: np.ndarray, attested: np.ndarray) -> pl.DataFrame:
    form, offends = pl.col("form"), pl.col("fit") < _OFFENDING
    sentences = tokens.group_by("sentence", maintain_order=True).agg(
        text=form.str.join(" "),
        unknown=form.filter("unknown").first(),
        offenders=form.filter(offends).sort_by(pl.col("fit").filter(offends)),
        word_scores="fit",
    )
    reason = (
        pl.when(pl.col("unknown").is_not_null())
        .then(pl.format("{} has no class", "unknown"))
        .when(~pl.Series(attested))
        .then(pl.lit("its pattern is not in the corpus"))
    )
    return sentences.with_columns(
        sentence="text", score=score, reason=reason, grammatical=reason.is_null()
    )
