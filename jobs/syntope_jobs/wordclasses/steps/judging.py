"""`grammar --judge`: for each sentence, the paper's yes or no, and a graded score."""

from dataclasses import replace

import numpy as np
import polars as pl

from syntope_core.arrays import Bools, Floats, Int32s, Int64s
from syntope_core.corpus import words
from syntope_core.corpus.shards import Corpus
from syntope_core.corpus.vocabulary import UNKNOWN
from syntope_core.errors import InputError
from syntope_core.reading.report import ReadingReport
from syntope_core.units import Unit
from syntope_core.wordclasses import lexicon
from syntope_core.wordclasses.grammar import grading
from syntope_core.wordclasses.partition import Assignment, Partition
from syntope_core.wordclasses.sequences import Sequences
from syntope_core.wordclasses.windows import windows_per_sentence
from syntope_jobs.corpus import corpora
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.wordclasses import Grammar
from syntope_jobs.wordclasses.steps.pattern_queries import PatternQueries
from syntope_jobs.wordclasses.steps.scoring import write_classes_for_actors

# In nats, about log ½. A word that scores less is under half as likely in its place as by chance.
_OFFENDING = -0.7
_WIDTH_FOR_SENTENCES = 3  # when the unit is the sentence, the graded score uses trigrams


def find_sentences(spec: Grammar, job: Job) -> Corpus | None:
    """The files that --judge names, if any. The corpus's format and column do not apply to them."""
    if not spec.judge:
        return None
    found = corpora.find([spec.judge], spec, job)
    return replace(found, options=replace(found.options, format="auto", text_column=None))


def windows_for_grading(unit: Unit) -> list[Unit]:
    """The windows that must be counted for the graded score: every width from 2 to the unit's."""
    widest = unit.window or _WIDTH_FOR_SENTENCES
    return [Unit(width) for width in range(2, widest + 1)]


def judge(
    sentences: Corpus,
    partition: Partition,
    assignment: Assignment,
    unit: Unit,
    queries: PatternQueries,
    job: Job,
) -> Metrics:
    """Write the `judgements` table, and count the sentences that were judged and that passed.

    `assignment` is the partition laid over the vocabulary of the corpus that `queries` reads.
    """
    class_of_symbol, _ = assignment.with_boundary()
    classes_uri = write_classes_for_actors(class_of_symbol, job)
    boundary = int(class_of_symbol[-1])
    tallies = {
        window.window or 0: queries.tally(window, classes_uri)
        for window in windows_for_grading(unit)
    }
    verdicts = []
    report = ReadingReport()
    for shard in sentences.shards():
        encoded = words.encode(shard, queries.counts.text.folding)
        report.add(encoded.report)
        if not len(encoded.lengths):
            continue

        class_of_word, is_known = _classify(encoded.words, partition, assignment, queries)
        class_of_token = class_of_word[encoded.tokens]
        scores, token_scores = grading.grade(class_of_token, encoded.lengths, boundary, tallies)
        tokens = pl.DataFrame(
            {
                "sentence": np.repeat(np.arange(len(scores)), encoded.lengths),
                "form": pl.Series(encoded.written.dictionary_decode()),
                "unknown": ~is_known[encoded.tokens],
                "score": token_scores,
            }
        )
        is_attested = _is_attested(
            class_of_token, encoded.lengths, boundary, unit, queries, classes_uri
        )
        judgements = _judgements(tokens, scores, is_attested)
        job.tables.new_part("judgements").write(judgements.to_arrow())
        verdicts.append(judgements["grammatical"])

    report.tell(job.report)
    if not verdicts:
        raise InputError(f"--judge: there are no words in {sentences.sources[0].uri}")
    return {"judged": sum(map(len, verdicts)), "judged_grammatical": int(pl.concat(verdicts).sum())}


def _classify(
    vocabulary: pl.DataFrame, partition: Partition, assignment: Assignment, queries: PatternQueries
) -> tuple[Int32s, Bools]:
    """The class of each word of the judged sentences, as the corpus's patterns number the classes.

    Also returns whether the partition or the corpus knows each word. The class of a word that
    neither knows is guessed from its spelling. A partition with a class for UNKNOWN knows them all.
    """
    is_in_corpus = pl.col("word").is_in(queries.words.implode())
    if queries.counts.text.is_restricted:  # pool the same words that were pooled in the corpus
        word = pl.when(is_in_corpus).then("word").otherwise(pl.lit(UNKNOWN))
        vocabulary = vocabulary.with_columns(word=word)
    lexicon.check_size(partition)
    labels = partition.labels
    indices = partition.indices_of(vocabulary["word"]).copy()
    is_known = indices < len(labels)
    guesser = lexicon.Guesser.from_examples(lexicon.examples(partition, vocabulary), len(labels))
    indices[~is_known] = guesser.guess(vocabulary.filter(~is_known))

    n_classes = len(assignment.labels)
    unclassed = n_classes  # and the boundary is next, as in `Assignment.with_boundary`
    in_no_pattern = n_classes + 2  # for a class of the partition that the corpus never uses
    number_of_label = pl.Series(labels).replace_strict(
        assignment.labels, range(n_classes), default=in_no_pattern
    )
    is_pooled = ~is_known
    if partition.class_of_unlisted is None:
        is_pooled &= vocabulary.select(is_in_corpus).to_series().to_numpy()
    else:
        unclassed = number_of_label[labels.index(partition.class_of_unlisted)]
    by_partition = number_of_label.to_numpy()[indices]
    class_of_word = np.where(is_pooled, unclassed, by_partition).astype(np.int32)
    return class_of_word, is_known | is_pooled


def _is_attested(
    class_of_token: Int32s,
    lengths: Int64s,
    boundary: int,
    unit: Unit,
    queries: PatternQueries,
    classes_uri: str,
) -> Bools:
    """Definition 3, for each sentence: whether the corpus has its pattern.

    If the unit is a window, the corpus must have the pattern of each of the sentence's windows.
    """
    sequences = Sequences.cut(class_of_token, lengths, unit, boundary)
    patterns = pl.Series(sequences.to_arrow()["symbols"])
    is_in_corpus = queries.look_up(unit, patterns, classes_uri)["count"].to_numpy() > 0
    if not unit.window:
        return is_in_corpus
    n_windows = windows_per_sentence(lengths, unit.window)
    return np.logical_and.reduceat(is_in_corpus, np.cumsum(n_windows) - n_windows)


def _judgements(tokens: pl.DataFrame, scores: Floats, is_attested: Bools) -> pl.DataFrame:
    """A row for each sentence, from the (sentence, form, unknown, score) of each token."""
    form = pl.col("form")
    offends = pl.col("score") < _OFFENDING
    sentences = tokens.group_by("sentence", maintain_order=True).agg(
        text=form.str.join(" "),
        first_unknown=form.filter("unknown").first(),
        offenders=form.filter(offends).sort_by(pl.col("score").filter(offends)),
        word_scores="score",
    )
    reason = (
        pl.when(pl.col("first_unknown").is_not_null())
        .then(pl.format("{} has no class", "first_unknown"))
        .when(~pl.Series(is_attested))
        .then(pl.lit("its pattern is not in the corpus"))
    )
    return sentences.with_columns(
        sentence="text", score=scores, reason=reason, grammatical=reason.is_null()
    )
