"""The `train` job: make a tagger from a corpus and labels, and report on the labels."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from syntope_core.arrays import offsets_of
from syntope_core.corpus.shards import Corpus
from syntope_core.errors import InputError, excerpt
from syntope_core.tagging.contextual import ContextualModel
from syntope_core.tagging.echoes import estimate_without_echoes, plain_learner
from syntope_core.tagging.estimate import Estimate
from syntope_core.tagging.label_reading.joining import CheckedLabels
from syntope_core.tagging.labels import Labels
from syntope_core.tagging.model import TaggerModel
from syntope_core.tagging.profile import CorpusProfile
from syntope_core.tagging.report import doubtful_labels, overruled_labels
from syntope_core.tagging.tagger import PortableTagger
from syntope_core.tagging.tokenising import Tokenising
from syntope_core.tagging.training import Training, train
from syntope_jobs.corpus import corpora
from syntope_jobs.corpus.text import Text, read_text
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.tagging import Train
from syntope_jobs.tagging.steps import profiling
from syntope_jobs.tagging.steps.labels import read_labels

_WORDS_OF_A_TAG = 10
_WORDS_IN_A_WARNING = 5


@dataclass(frozen=True)
class Trained:
    """A tagger, and what is reported of it."""

    model: TaggerModel | ContextualModel
    training: Training  # of the plain tagger
    estimate: Estimate
    sample: pl.DataFrame  # (form, tag) as the model tags the corpus's sample


def run(spec: Train, job: Job) -> Metrics:
    """The job's driver. With --model, `wordvectors.train` takes the same steps, and one more."""
    corpus, checked = find_inputs(spec, job)
    job.start(spec, profiling.workload(corpus, spec, job))

    text = read_text(corpus, spec, job)
    profile = profiling.load_or_build(corpus, text, spec, job)
    return write_results(learn(profile, checked, job), profile, checked, text, spec, job)


def find_inputs(spec: Train, job: Job) -> tuple[Corpus, CheckedLabels]:
    corpus = corpora.find(spec.corpus, spec, job)
    checked = read_labels(spec, job)
    _require_two_tags(checked, spec)
    return corpus, checked


def learn(profile: CorpusProfile, checked: CheckedLabels, job: Job) -> Trained:
    # On one thread, sums are taken in one order, so the tagger is the same on any number of cores.
    with job.report.step("Training", 1, "steps") as advance, threadpool_limits(1):
        training = train(profile, checked.labels)
        estimate = estimate_without_echoes(
            training.labels, checked.places["file"], plain_learner(profile, training)
        )
        model = training.model
        given, _ = model.tag(profile.sample_forms, profile.sample_lengths)
        advance(1)
    sample = pl.DataFrame({"form": profile.sample_forms, "tag": model.tags.gather(given)})
    return Trained(model, training, estimate, sample)


def write_results(
    trained: Trained,
    profile: CorpusProfile,
    checked: CheckedLabels,
    text: Text,
    spec: Train,
    job: Job,
) -> Metrics:
    """Write the tagger, the tables that describe it, and those that question its labels."""
    model, estimate = trained.model, trained.estimate
    listed = checked.labels.word_labels(text.folding)["word"].unique(maintain_order=True)
    tokenising = Tokenising.from_vocabulary(profile.words, profile.counts, profile.folding, listed)
    overruled = overruled_labels(model, trained.sample, checked.labels)
    doubtful = _with_places(doubtful_labels(trained.training), checked)

    job.tables.new_part("tagger").write({"file": [PortableTagger(model, tokenising).to_bytes()]})
    _write_tags(model, profile, checked.labels, job)
    job.tables.new_part("overruled").write(overruled.to_arrow())
    job.tables.new_part("doubtful_labels").write(doubtful.to_arrow())
    job.tables.new_part("conflicts").write(checked.conflicts.to_arrow())
    _warn_of_absent_words(listed, text, job)
    if estimate.doubts:
        job.report.warn(f"do not rely on estimated_accuracy: {'; and '.join(estimate.doubts)}")
    return text.metrics | {
        "tags": len(model.tags),
        "labelled_words": len(listed),
        "labelled_tokens": checked.labels.tags.count(),
        "estimated_accuracy": estimate.accuracy,
        "estimated_accuracy_low": estimate.low,
        "estimated_accuracy_high": estimate.high,
        "estimated_from": estimate.source,
        "estimate_is_doubtful": bool(estimate.doubts),
        "overruled_words": overruled["word"].n_unique(),
        "doubtful_labels": len(doubtful),
        "conflicts": len(checked.conflicts),
    }


def _require_two_tags(checked: CheckedLabels, spec: Train) -> None:
    tags = checked.labels.tag_names()
    files = ", ".join(spec.label_names()[:3])
    notes = "".join(f" ({warning})" for warning in checked.warnings[:1])
    if tags.is_empty():
        raise InputError(
            f"the labels are empty: no word in {files} has a tag{notes}; write a tag beside each "
            "word, in the column tag if the file is a table"
        )
    if len(tags) == 1:
        raise InputError(
            f"the labels in {files} have only one tag, {excerpt(tags[0])}{notes}, and a tagger "
            "needs at least two; `syntope ask` chooses words of other kinds to label"
        )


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
    lengths = checked.labels.lengths
    positions = np.arange(lengths.sum()) - np.repeat(offsets_of(lengths)[:-1], lengths) + 1
    return suspects.with_columns(
        file=checked.places["file"].gather(suspects["sentence"]),
        sentence=checked.places["sentence"].gather(suspects["sentence"]),
        position=pl.Series(positions).gather(suspects["token"]),
    ).drop("token")


def _warn_of_absent_words(listed: pl.Series, text: Text, job: Job) -> None:
    """A listed word that the corpus lacks is used all the same, but may have been mistyped."""
    absent = listed.filter(~listed.is_in(text.vocabulary["word"].implode()))
    if len(absent):
        job.report.warn(
            f"{len(absent):,} labelled word(s) are not in the corpus, such as "
            f"{', '.join(map(excerpt, absent[:_WORDS_IN_A_WARNING]))}; their labels are still used"
        )
