"""Writing a trained tagger, the tables that describe it, and those that question its labels."""

from dataclasses import dataclass

import polars as pl
from threadpoolctl import threadpool_limits

from syntope_core.tagging.asking.advice import Advice
from syntope_core.tagging.in_context.contextual import ContextualModel
from syntope_core.tagging.joined_labels import CheckedLabels
from syntope_core.tagging.labelled_sentences import positions_in
from syntope_core.tagging.labels import Labels
from syntope_core.tagging.learning import sharing
from syntope_core.tagging.learning.corrections import with_corrections
from syntope_core.tagging.learning.estimate import Estimate
from syntope_core.tagging.learning.profile import CorpusProfile
from syntope_core.tagging.learning.report import doubtful_labels, overruled_labels
from syntope_core.tagging.learning.training import Training
from syntope_core.tagging.model import TaggerModel
from syntope_core.tagging.morphology.analyser import Analyser
from syntope_core.tagging.tagger import PortableTagger
from syntope_core.tagging.tokenising import Tokenising
from syntope_jobs.corpus.text import Text
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.tagging.steps import taggers
from syntope_jobs.tagging.steps.label_checks import name_absent_words
from syntope_jobs.tagging.steps.morphology import learn_analysers, n_labels

_WORDS_OF_A_TAG = 10


@dataclass(frozen=True)
class Trained:
    """A tagger, and what is reported of it."""

    model: TaggerModel | ContextualModel
    training: Training  # from the labels alone, which it can therefore question
    plain: Training  # the same, once corrections or a teacher have taught it too
    estimate: Estimate
    advice: Advice
    sample: pl.DataFrame  # (form, tag) as the model tags the corpus's sample


def write_results(
    trained: Trained,
    profile: CorpusProfile,
    given: CheckedLabels,
    tokenisings: tuple[Tokenising, Tokenising],
    text: Text,
    job: Job,
) -> Metrics:
    listed = given.labels.word_labels(text.folding)["word"].unique(maintain_order=True)
    overruled = overruled_labels(trained.model, trained.sample, given.labels)
    doubtful = _with_places(doubtful_labels(trained.training), given)

    model = _write_tagger(trained, profile, given, tokenisings, job)
    _write_tags(model, profile, given.labels, job)
    job.tables.new_part("overruled").write(overruled.to_arrow())
    job.tables.new_part("doubtful_labels").write(doubtful.to_arrow())
    job.tables.new_part("conflicts").write(given.conflicts.to_arrow())
    name_absent_words(listed, text, job)
    return {
        "tags": len(model.tags),
        "labelled_words": len(listed),
        "labelled_tokens": given.labels.tags.count(),
        **{f"{column}_labels": n_labels(given.labels, column) for column in given.analyses},
        "corrected_tokens": given.n_corrections,
        **_report_estimate(trained.estimate, given, job),
        "next_work": trained.advice.work,
        "advice": trained.advice.text,
        "overruled_words": overruled["word"].n_unique(),
        "doubtful_labels": len(doubtful),
        "conflicts": len(given.conflicts),
    }


def _report_estimate(estimate: Estimate, labels: CheckedLabels, job: Job) -> Metrics:
    """The estimate's metrics. One that cannot be trusted is withheld, with the reason."""
    if labels.learns_from_corrections:
        estimate = estimate.doubted("the sentences are only partly tagged, so are no fair sample")
    for echo in estimate.left_out:
        job.report.say(f"{echo}, so the estimate of accuracy leaves it out")
    figures: Metrics = {
        "estimated_accuracy": estimate.accuracy,
        "estimated_accuracy_low": estimate.low,
        "estimated_accuracy_high": estimate.high,
        "estimated_from": estimate.source,
    }
    reason = "; and ".join(estimate.doubts) or None
    if reason:
        job.report.say(f"There is no estimate of accuracy: {reason}")
        figures = dict.fromkeys(figures)
    return figures | {"estimate_is_doubtful": bool(reason), "no_estimate_reason": reason}


def _write_tagger(
    trained: Trained,
    profile: CorpusProfile,
    labels: CheckedLabels,
    tokenisings: tuple[Tokenising, Tokenising],
    job: Job,
) -> TaggerModel | ContextualModel:
    """Write the run's own tagger, which is returned, and the one that may be handed on."""
    model, given, learnt = trained.model, labels.labels, labels.learnt
    word_labels = given.word_labels(profile.folding)
    public = sharing.public_words(sharing.word_counts(profile, learnt), word_labels)
    with job.report.step("Leaving out rare words", 1, "steps") as advance, threadpool_limits(1):
        shared = sharing.shareable(model, profile, learnt, public)
        shared = sharing.with_entries(shared, trained.plain.lexicon, labels.public_entries())
        advance(1)
    model = with_corrections(model, given, labels.are_whole)
    shared = with_corrections(shared, given, labels.are_whole)
    own = of_public = Analyser()
    if labels.analyses:
        with job.report.step("Analysing words", 1, "steps") as advance, threadpool_limits(1):
            own, of_public = learn_analysers(trained.plain.model, profile, labels, public)
            advance(1)
    full = PortableTagger(model, tokenisings[0], analyser=own)
    handed_on = PortableTagger(shared, tokenisings[1], analyser=of_public)
    taggers.write(full, handed_on, job)
    return model


def _write_tags(
    model: TaggerModel | ContextualModel, profile: CorpusProfile, labels: Labels, job: Job
) -> None:
    """Write `word_tags`, with each word's tag out of context, and `tags`, which sums that up."""
    word_tags = model.tag_words(profile.words).with_columns(
        word=profile.words, count=profile.counts
    )
    job.tables.new_part("word_tags").write(word_tags.to_arrow())

    in_corpus = word_tags.group_by("tag").agg(
        share=pl.sum("count") / int(profile.counts.sum()),
        words=pl.col("word").head(_WORDS_OF_A_TAG),
    )
    tags = (
        model.tags.to_frame("tag")
        .join(
            labels.word_labels(model.folding).group_by("tag").len("labelled_words"), "tag", "left"
        )
        .join(labels.tags.to_frame("tag").group_by("tag").len("labelled_tokens"), "tag", "left")
        .join(in_corpus, "tag", "left")
        .with_columns(pl.col("share", "^labelled_.*$").fill_null(0), pl.col("words").fill_null([]))
        .sort("share", "tag", descending=[True, False])
    )
    job.tables.new_part("tags").write(tags.to_arrow())


def _with_places(suspects: pl.DataFrame, checked: CheckedLabels) -> pl.DataFrame:
    """The doubtful labels, with the file, sentence and position of each that is a token's."""
    places = checked.places.filter(checked.are_learnt)
    return suspects.with_columns(
        file=places["file"].gather(suspects["sentence"]),
        sentence=places["sentence"].gather(suspects["sentence"]),
        position=pl.Series(positions_in(checked.learnt.lengths) + 1).gather(suspects["token"]),
    ).drop("token")
