"""The `ask` job: choose the words that a person should label next, and sentences to correct."""

import polars as pl
from threadpoolctl import threadpool_limits

from syntope_core.corpus.examples import examples_as_cell
from syntope_core.corpus.vocabulary import UNKNOWN
from syntope_core.corpus.words import LONG_TOKEN
from syntope_core.tagging.asking.questions import choose_words
from syntope_core.tagging.learning.training import train
from syntope_jobs.corpus import corpora
from syntope_jobs.corpus.examples import examples_of_words
from syntope_jobs.corpus.text import read_text
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.tagging import Ask
from syntope_jobs.tagging.steps import morphology, profiling
from syntope_jobs.tagging.steps.labels import read_labels
from syntope_jobs.tagging.steps.sentences_to_correct import ask_for_corrections

_EXAMPLES = 3


def run(spec: Ask, job: Job) -> Metrics:
    """Write the table `questions`, and with --sentences also `sentences` and `second_tags`."""
    corpus = corpora.find(spec.corpus, spec, job)
    target = corpora.find(spec.target, spec, job) if spec.target else None
    checked = read_labels(spec, corpus, job, spec.analyses())
    job.start(spec, profiling.workload(corpus, spec, job))

    text, checked, of_corpus = profiling.read_for_tagger(corpus, checked, spec, job)
    profile = profiling.load_or_build(corpus, text, spec, job)
    written = [(profile.sample_forms, profile.sample_lengths)]
    texts = [text]
    candidates = pl.DataFrame({"word": profile.words, "count": profile.counts})
    if target:
        texts.insert(0, read_text(target, spec, job))
        written.insert(0, texts[0].first_sentences())
        candidates = texts[0].head.select("word", "count")
    candidates = candidates.filter(~pl.col("word").is_in([UNKNOWN, LONG_TOKEN]))

    with job.report.step("Choosing words", spec.words, "words") as advance, threadpool_limits(1):
        model = None
        if (checked.analyses or spec.sentences) and len(checked.learnt.tag_names()) > 1:
            model = train(profile, checked.learnt).model
        if checked.analyses:
            questions = morphology.choose_words(profile, checked, model, spec.words, candidates)
        else:
            questions = choose_words(profile, checked.learnt, spec.words, candidates)
        examples = examples_of_words(questions["word"], written, texts, _EXAMPLES)
        advance(spec.words)
    if len(questions) < spec.words:
        job.report.say(f"Only {len(questions):,} word(s) have not been labelled or asked yet")

    shown = [examples_as_cell(examples.get(word, [])) for word in questions["word"]]
    questions = questions.with_columns(examples=pl.Series(shown, dtype=pl.String))
    job.tables.new_part("questions", morphology.unasked_columns(checked)).write(
        questions.to_arrow()
    )
    if len(checked.conflicts):
        job.tables.new_part("conflicts").write(checked.conflicts.to_arrow())
    metrics = {
        "questions": len(questions),
        "labelled_words": len(checked.labels.labelled_words(text.folding)),
    }
    if spec.sentences:
        metrics |= ask_for_corrections(profile, checked, model, spec.sentences, target, job)
    return of_corpus | metrics
