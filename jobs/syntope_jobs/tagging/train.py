"""The `train` job: make a tagger from a corpus and labels, and report on the labels."""

from dataclasses import dataclass, replace

import polars as pl
from threadpoolctl import threadpool_limits

from syntope_core.arrays import Float32s
from syntope_core.errors import InputError, excerpt
from syntope_core.reading.tags import UNIVERSAL_TAGS
from syntope_core.tagging import sharing
from syntope_core.tagging.corrections import with_corrections
from syntope_core.tagging.echoes import estimate_without_echoes, plain_learner
from syntope_core.tagging.estimate import Estimate
from syntope_core.tagging.in_context.contextual import ContextualModel
from syntope_core.tagging.in_context.token_sample import TokenSample
from syntope_core.tagging.in_context.vector_evidence import add_vectors, learner
from syntope_core.tagging.joined_labels import CheckedLabels
from syntope_core.tagging.labelled_sentences import positions_in
from syntope_core.tagging.labels import Labels
from syntope_core.tagging.model import TaggerModel
from syntope_core.tagging.profile import CorpusProfile
from syntope_core.tagging.report import doubtful_labels, overruled_labels
from syntope_core.tagging.tagger import PortableTagger
from syntope_core.tagging.tokenising import Tokenising
from syntope_core.tagging.training import Training, train
from syntope_jobs.corpus import corpora
from syntope_jobs.corpus.text import Text, read_text
from syntope_jobs.models.model import find_model
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.tagging import Train
from syntope_jobs.tagging.steps import profiling, sample_vectors, taggers
from syntope_jobs.tagging.steps.labels import read_labels
from syntope_jobs.tagging.steps.model_passes import ModelPasses, choose_model
from syntope_jobs.wordclasses.steps.counts import Counts

_WORDS_OF_A_TAG = 10
_WORDS_SHOWN = 5
_MOST_STRAY_SHARE = 0.25  # of the labels; with more, the set of tags is plainly the user's own
_LEAST_COVERAGE = 0.25  # of the corpus's tokens; shared punctuation stays below it
_BYTES_IN_A_TOKEN = 6  # roughly; it only decides whether Ray is worth starting


@dataclass(frozen=True)
class Trained:
    """A tagger, and what is reported of it."""

    model: TaggerModel | ContextualModel
    training: Training  # of the plain tagger
    estimate: Estimate
    sample: pl.DataFrame  # (form, tag) as the model tags the corpus's sample


def run(spec: Train, job: Job) -> Metrics:
    """Train a plain tagger. With --model, then add the model's vectors as far as they help."""
    find_model(spec, job)
    corpus = corpora.find(spec.corpus, spec, job)
    checked = read_labels(spec, corpus, job)
    _require_two_tags(checked, spec)
    if not spec.own_tags:
        _refuse_stray_tags(checked.labels)
    labels = checked.learnt
    n_read = spec.sample_tokens + len(labels.forms) if spec.model else 0
    for_model = min(corpus.size, _BYTES_IN_A_TOKEN * n_read)
    job.start(spec, replace(profiling.workload(corpus, spec, job), model_text_bytes=for_model))

    model = choose_model(spec, job) if spec.model else None
    text = read_text(corpus, spec, job)
    profile = profiling.load_or_build(corpus, text, spec, job)
    places = checked.places.filter(checked.are_learnt)
    trained = _learn(profile, labels, places["file"], job)
    metrics: Metrics = {}
    if model:
        prepared = sample_vectors.prepare(model, corpus, Counts(text, job), spec, job)
        with job.executor.pool(job.device) as pool:
            sample, metrics = sample_vectors.load_or_build(prepared, text, pool, job)
            labelled = ModelPasses(model, pool, job).project(
                "Reading the labels", labels.forms, labels.lengths, sample.space.projection
            )
        trained, metrics["model_weight"] = _add_vectors(
            trained, profile, places["file"], sample, labelled.values, job
        )
    return text.metrics | _write_results(trained, profile, checked, text, job) | metrics


def _learn(profile: CorpusProfile, labels: Labels, files: pl.Series, job: Job) -> Trained:
    """`files` names the file of each of the labels' sentences."""
    # On one thread, sums are taken in one order, so the tagger is the same on any number of cores.
    with job.report.step("Training", 1, "steps") as advance, threadpool_limits(1):
        training = train(profile, labels)
        estimate = estimate_without_echoes(training.labels, files, plain_learner(profile, training))
        model = training.model
        given, _ = model.tag(profile.sample_forms, profile.sample_lengths)
        advance(1)
    sample = pl.DataFrame({"form": profile.sample_forms, "tag": model.tags.gather(given)})
    return Trained(model, training, estimate, sample)


def _add_vectors(
    plain: Trained,
    profile: CorpusProfile,
    files: pl.Series,
    sample: TokenSample,
    labelled: Float32s,
    job: Job,
) -> tuple[Trained, float]:
    """Also returns the vectors' share of the weights. `labelled` is as for `add_vectors`."""
    labels, estimate = plain.training.labels, plain.estimate
    with job.report.step("Weighing the vectors", 1, "steps") as advance, threadpool_limits(1):
        weighing = add_vectors(profile, plain.training, sample, labelled)
        if weighing.vector_share and not estimate.doubts:
            learn = learner(profile, labels, sample, labelled, weighing)
            estimate = estimate_without_echoes(labels, files, learn)
        sample_tags = weighing.tags_of(sample.forms, sample.lengths, sample.vectors)
        advance(1)
    if not weighing.vector_share:
        reason = (
            f"the vectors of {sample.source.name} do not help on your labels, as when a model does "
            "not know the language or the labels are few"
            if weighing.has_enough_labels
            else f"there are too few labels to tell whether {sample.source.name} helps"
        )
        job.report.say(f"The tagger does not use the model: {reason}")
    elif not labels.tags.count():
        job.report.say(
            "Only listed words could judge the model. If it hardly knows the language, it may cost "
            "about a point of accuracy; a few tagged sentences would judge it better"
        )
    tagged_sample = pl.DataFrame({"form": sample.forms, "tag": sample_tags})
    return Trained(weighing.model, plain.training, estimate, tagged_sample), weighing.vector_share


def _write_results(
    trained: Trained, profile: CorpusProfile, given: CheckedLabels, text: Text, job: Job
) -> Metrics:
    """Write the tagger, the tables that describe it, and those that question its labels."""
    listed = given.labels.word_labels(text.folding)["word"].unique(maintain_order=True)
    overruled = overruled_labels(trained.model, trained.sample, given.labels)
    doubtful = _with_places(doubtful_labels(trained.training), given)

    model = _write_tagger(trained.model, profile, given, job)
    _write_tags(model, profile, given.labels, job)
    job.tables.new_part("overruled").write(overruled.to_arrow())
    job.tables.new_part("doubtful_labels").write(doubtful.to_arrow())
    job.tables.new_part("conflicts").write(given.conflicts.to_arrow())
    _name_absent_words(listed, text, job)
    return {
        "tags": len(model.tags),
        "labelled_words": len(listed),
        "labelled_tokens": given.labels.tags.count(),
        "corrected_tokens": given.n_corrections,
        **_report_estimate(trained.estimate, given, job),
        "overruled_words": overruled["word"].n_unique(),
        "doubtful_labels": len(doubtful),
        "conflicts": len(given.conflicts),
    }


def _write_tagger(
    model: TaggerModel | ContextualModel, profile: CorpusProfile, labels: CheckedLabels, job: Job
) -> TaggerModel | ContextualModel:
    """Write the run's own tagger, which is returned, and the one that may be handed on."""
    given, learnt = labels.labels, labels.learnt
    word_labels = given.word_labels(profile.folding)
    listed = word_labels["word"].unique(maintain_order=True)
    tokenising = Tokenising.from_vocabulary(profile.words, profile.counts, profile.folding, listed)
    public = sharing.public_words(sharing.word_counts(profile, learnt), word_labels)
    with job.report.step("Leaving out rare words", 1, "steps") as advance, threadpool_limits(1):
        shared = sharing.shareable(model, profile, learnt, public)
        advance(1)
    model = with_corrections(model, given, labels.are_whole)
    shared = with_corrections(shared, given, labels.are_whole)
    full = PortableTagger(model, tokenising)
    taggers.write(full, PortableTagger(shared, tokenising.only_words(public)), job)
    return model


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


def _refuse_stray_tags(labels: Labels) -> None:
    """One tag that is not Universal would move all of the tagger's CoNLL-U from UPOS to XPOS."""
    tokens = pl.DataFrame({"word": labels.forms, "tag": labels.tags}).drop_nulls()
    uses = pl.concat([labels.words.select("word", "tag"), tokens])
    strays = uses.filter(~pl.col("tag").is_in(UNIVERSAL_TAGS))
    if 0 < len(strays) <= _MOST_STRAY_SHARE * len(uses):
        examples = strays.unique("tag", keep="first", maintain_order=True).head(_WORDS_SHOWN)
        shown = ", ".join(f"{excerpt(tag)} for {excerpt(word)}" for word, tag in examples.rows())
        raise InputError(
            f"{len(strays):,} of the {len(uses):,} labels have a tag that is not Universal: "
            f"{shown}; correct them, or add --own-tags to keep them and have all tags written as "
            "XPOS"
        )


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
    places = checked.places.filter(checked.are_learnt)
    return suspects.with_columns(
        file=places["file"].gather(suspects["sentence"]),
        sentence=places["sentence"].gather(suspects["sentence"]),
        position=pl.Series(positions_in(checked.learnt.lengths) + 1).gather(suspects["token"]),
    ).drop("token")


def _name_absent_words(listed: pl.Series, text: Text, job: Job) -> None:
    """A listed word that the corpus lacks is used all the same, but may have been mistyped.

    A dictionary has many such words. Labels for another language also cover little of the corpus.
    """
    absent = listed.filter(~listed.is_in(text.vocabulary["word"].implode()))
    covered = int(text.vocabulary.filter(pl.col("word").is_in(listed.implode()))["count"].sum())
    if 2 * len(absent) > len(listed) and covered < _LEAST_COVERAGE * text.n_tokens:
        job.report.warn(
            f"{len(absent):,} of the {len(listed):,} labelled words are not in the corpus; check "
            "that the labels are for its language and spelling"
        )
    elif len(absent):
        job.report.say(
            f"{len(absent):,} labelled word(s) are not in the corpus, such as "
            f"{', '.join(map(excerpt, absent[:_WORDS_SHOWN]))}; their labels are still used"
        )
