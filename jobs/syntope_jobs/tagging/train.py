"""The `train` job: make a tagger from a corpus and labels, and report on the labels."""

from dataclasses import replace

import polars as pl
from threadpoolctl import threadpool_limits

from syntope_core.tagging.asking.advice import advise
from syntope_core.tagging.joined_labels import CheckedLabels
from syntope_core.tagging.labels import Labels
from syntope_core.tagging.learning.corrections import learn_from_corrections
from syntope_core.tagging.learning.echoes import estimate_without_echoes, plain_learner
from syntope_core.tagging.learning.profile import CorpusProfile
from syntope_core.tagging.learning.training import train
from syntope_jobs.corpus import corpora
from syntope_jobs.models.model import find_model
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.tagging import Train
from syntope_jobs.tagging.steps import morphology, profiling, sample_vectors, tokenising
from syntope_jobs.tagging.steps.label_checks import refuse_stray_tags, require_two_tags
from syntope_jobs.tagging.steps.labels import read_labels
from syntope_jobs.tagging.steps.model_passes import ModelPasses, choose_model
from syntope_jobs.tagging.steps.model_vectors import with_vectors
from syntope_jobs.tagging.steps.tagger_results import Trained, write_results
from syntope_jobs.wordclasses.steps.counts import Counts

_BYTES_IN_A_TOKEN = 6  # roughly; it only decides whether Ray is worth starting


def run(spec: Train, job: Job) -> Metrics:
    """Train a plain tagger. Then a model's vectors join it or teach it, as far as they help."""
    find_model(spec, job)
    corpus = corpora.find(spec.corpus, spec, job)
    checked = read_labels(spec, corpus, job, spec.analyses())
    if not spec.dictionary:
        require_two_tags(checked, spec)
        morphology.require_labels(checked, spec)
    if not spec.own_tags:
        refuse_stray_tags(checked.labels)
    n_read = spec.sample_tokens + len(checked.learnt.forms) if spec.model_name else 0
    for_model = min(corpus.size, _BYTES_IN_A_TOKEN * n_read)
    job.start(spec, replace(profiling.workload(corpus, spec, job), model_text_bytes=for_model))

    model = choose_model(spec, job) if spec.model_name else None
    text, checked, of_corpus = profiling.read_for_tagger(corpus, checked, spec, job)
    require_two_tags(checked, spec)
    morphology.require_labels(checked, spec)
    labels = checked.learnt
    profile = profiling.load_or_build(corpus, text, spec, job)
    places = checked.places.filter(checked.are_learnt)
    trained = _learn(profile, labels, places["file"], job)
    metrics: Metrics = {}
    if model:
        prepared = sample_vectors.prepare(model, corpus, Counts(text, job), spec, job)
        with job.executor.pool(model.device) as pool:
            sample, metrics = sample_vectors.load_or_build(prepared, text, pool, job)
            labelled = ModelPasses(model, pool, job).project(
                "Reading the labels", labels.forms, labels.lengths, sample.space.projection
            )
        trained, metrics["model_weight"] = with_vectors(
            trained, profile, places["file"], sample, labelled.values, bool(spec.teacher), job
        )
    elif not checked.are_learnt.all():
        trained = _learn_corrections(trained, profile, checked, job)
    tokenisings = tokenising.learn(corpus, profile, checked, spec, job)
    results = write_results(trained, profile, checked, tokenisings, text, job)
    return of_corpus | results | metrics


def _learn(profile: CorpusProfile, labels: Labels, files: pl.Series, job: Job) -> Trained:
    """`files` names the file of each of the labels' sentences."""
    # On one thread, sums are taken in one order, so the tagger is the same on any number of cores.
    with job.report.step("Training", 1, "steps") as advance, threadpool_limits(1):
        training = train(profile, labels)
        estimate = estimate_without_echoes(training.labels, files, plain_learner(profile, training))
        model, forms = training.model, profile.sample_forms
        given, probability = model.tag(forms, profile.sample_lengths)
        sample = pl.DataFrame({"form": forms, "tag": model.tags.gather(given)})
        advice = advise(profile, labels, sample.with_columns(probability=probability))
        advance(1)
    return Trained(model, training, training, estimate, advice, sample)


def _learn_corrections(
    trained: Trained, profile: CorpusProfile, checked: CheckedLabels, job: Job
) -> Trained:
    corrected = checked.labels.with_sentences(~checked.are_learnt)
    with job.report.step("Learning corrections", 1, "steps") as advance, threadpool_limits(1):
        plain, gain = learn_from_corrections(profile, trained.training, corrected)
        advance(1)
    if not gain:
        return trained
    job.report.say(f"The corrections also teach the tagger, by about {100 * gain:.1f} points")
    model, estimate = plain.model, trained.estimate.raised(gain)
    given, _ = model.tag(profile.sample_forms, profile.sample_lengths)
    sample = trained.sample.with_columns(tag=model.tags.gather(given))
    return replace(trained, model=model, plain=plain, estimate=estimate, sample=sample)
