"""`induce --model`: classes for tokens in context, fitted on a sample and given to every token."""

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from syntope_core.tagging.in_context.contextual import ContextualModel
from syntope_core.tagging.in_context.gaussian import LinearScores
from syntope_core.tagging.in_context.remembering import RememberingModel
from syntope_core.tagging.in_context.token_sample import TokenSample
from syntope_core.tagging.privacy import is_public
from syntope_core.tagging.spelling import keys_of
from syntope_core.tagging.tagger import PortableTagger
from syntope_core.tagging.tokenising import Tokenising
from syntope_core.units import Unit
from syntope_core.wordclasses import word_uses
from syntope_core.wordclasses.class_tables import with_capitals
from syntope_core.wordclasses.partition import Assignment
from syntope_jobs.corpus import corpora
from syntope_jobs.corpus.text import Text, all_words
from syntope_jobs.models.model import find_model, require_known_script
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.wordclasses import Induce
from syntope_jobs.tagging.steps import inductions, sample_vectors, taggers
from syntope_jobs.tagging.steps.corpus_uses import CorpusUses, classify_corpus
from syntope_jobs.tagging.steps.model_passes import choose_model
from syntope_jobs.tagging.steps.outcomes import count_outcomes
from syntope_jobs.wordclasses import induce
from syntope_jobs.wordclasses.steps import gold
from syntope_jobs.wordclasses.steps.counts import read_counts
from syntope_jobs.wordclasses.steps.descriptions import write_descriptions_from_uses
from syntope_jobs.wordclasses.steps.scoring import score
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.runtime.placement import Workload
from syntope_workers.tagging import in_context as tasks
from syntope_workers.tagging.tagger import ActorTagger

# Every shard's call carries the remembered sentences. In a larger corpus they save too little.
_MOST_SAMPLES_TO_REMEMBER = 10


def run(spec: Induce, job: Job) -> Metrics:
    """Write the tagger, each word's classes, and the tables of a word's commonest class."""
    find_model(spec, job)
    corpus = corpora.find(spec.corpus, spec, job)
    unit = Unit.parse(spec.unit)
    gold_files = None
    if spec.gold:
        gold_files = gold.find(spec.gold, spec, job, spec.gold_tokens == "surface")
    job.start(spec, Workload(text_bytes=corpus.size, model_text_bytes=corpus.size))
    if isinstance(spec.classes, list):
        return induce.one_run_for_each(spec, spec.classes, job)

    model = choose_model(spec, job)
    if gold_files:  # only so that a broken gold file does not cost the model's passes
        gold.count_tags(gold_files, spec.gold_column, spec, job)
    counts = read_counts(corpus, spec, job, all_words)
    text = counts.text
    counts.count([unit, Unit(inductions.WINDOW)])
    prepared = sample_vectors.prepare(model, corpus, counts, spec, job)

    with job.executor.pool(model.device) as pool:
        sample, metrics = sample_vectors.load_or_build(prepared, text, pool, job)
        require_known_script(model.request.name, float(sample.is_unread.mean()))
        call = ActorCall(tasks.find_classes, prepared.uri, spec.classes, spec.seed)
        [scores] = job.report.collect("Finding classes", pool.map([call]), 1)
        with threadpool_limits(1):  # so that sums are taken in one order, on any number of cores
            classes, tokenising = _as_tagger(scores, sample, text, spec)
            remembering = classes
            if text.n_tokens < _MOST_SAMPLES_TO_REMEMBER * len(sample.forms):
                remembering = RememberingModel.from_sample(classes, sample, scores)
        del sample
        tagger = ActorTagger(PortableTagger(remembering, tokenising), model.request)
        uses = classify_corpus(corpus, text, tagger, pool, job)

        # Classes are numbered by their size in the whole corpus, which is only known now.
        order = np.argsort(-uses.tokens, kind="stable")
        number_of_class = np.argsort(order).astype(np.int32)
        if gold_files:
            outcomes = count_outcomes(gold_files, tagger, spec.gold_column, pool, job)
            numbers = pl.Series(number_of_class).gather(outcomes["predicted"].cast(pl.Int32))
            by_class = outcomes.with_columns(numbers.cast(pl.String).alias("class"), tag="gold")
            metrics |= gold.judge_tokens(by_class, job)
        assignment = _write_tables(uses.renumbered(number_of_class), text, job)
        metrics |= score({spec.name or job.id: assignment}, counts, unit, job, pool)[0]

    _write_tagger(classes.renumbered(order), tokenising, text, job)
    n_filled = int(np.count_nonzero(uses.tokens))
    if n_filled < spec.classes:
        job.report.say(
            f"only {n_filled:,} of the {spec.classes:,} classes have any token: the model tells "
            "no more kinds of token apart in this corpus"
        )
    return (
        text.metrics
        | metrics
        | {
            "classes": n_filled,
            "distinct_sequences": counts.identity(unit).patterns.total(),
            "other_class_share": uses.share_outside_commonest_class(),
        }
    )


def _as_tagger(
    scores: LinearScores, sample: TokenSample, text: Text, spec: Induce
) -> tuple[ContextualModel, Tokenising]:
    known = text.head
    model = ContextualModel(
        pl.Series(map(str, range(len(scores.bias)))),
        text.folding,
        np.union1d(keys_of(known["word"]), sample.word_keys),
        sample.source,
        sample.trial,
        sample.vector_weights(*scores),
    )
    no_words = pl.Series(dtype=pl.String)
    counts = known["count"].to_numpy()
    return model, Tokenising.from_vocabulary(known["word"], counts, model.folding, no_words)


def _write_tagger(model: ContextualModel, tokenising: Tokenising, text: Text, job: Job) -> None:
    """Write the run's own tagger, and one without the rare words, which may be handed on."""
    known = text.head
    public = known["word"].filter(is_public(known["word"], known["count"].to_numpy()))
    shared = PortableTagger(model.only_words(keys_of(public)), tokenising.only_words(public))
    taggers.write(PortableTagger(model, tokenising), shared, job)


def _write_tables(uses: CorpusUses, text: Text, job: Job) -> Assignment:
    """Returns each word's commonest class."""
    word_classes = word_uses.word_classes_table(uses.counts, uses.examples, text.vocabulary["word"])
    job.tables.write_long("word_classes", word_classes, job.executor)
    commonest = word_uses.commonest_classes(word_classes)
    classes_table = with_capitals(
        text.vocabulary.join(commonest, "word", "left", maintain_order="left")
    )
    job.tables.write_long("classes", classes_table, job.executor)
    write_descriptions_from_uses(word_classes, job)

    n_filled = int(np.count_nonzero(uses.tokens))
    symbols = [*range(n_filled), len(uses.tokens)]  # empty classes come last, and then the boundary
    induce.write_hierarchy(
        uses.pairs[np.ix_(symbols, symbols)],
        uses.tokens[:n_filled].astype(float),
        np.arange(n_filled, dtype=np.int32),
        job,
    )
    numbers, class_of_word = np.unique(classes_table["class"].to_numpy(), return_inverse=True)
    return Assignment(class_of_word.astype(np.int32), list(map(str, numbers)))
