"""`train --model`: a tagger that also reads a pretrained model's vector for each token."""

from dataclasses import replace

import polars as pl
from threadpoolctl import threadpool_limits

from syntope_core.tagging.echoes import estimate_without_echoes
from syntope_core.tagging.in_context.vector_evidence import Weighing, add_vectors, learner
from syntope_jobs.corpus.text import read_text
from syntope_jobs.models.model import find_model
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.tagging import Train
from syntope_jobs.tagging import train
from syntope_jobs.tagging.steps import profiling, sample_vectors
from syntope_jobs.tagging.steps.model_passes import ModelPasses, choose_model
from syntope_jobs.wordclasses.steps.counts import Counts

_BYTES_IN_A_TOKEN = 6  # roughly; it only decides whether Ray is worth starting


def run(spec: Train, job: Job) -> Metrics:
    """Train as without a model, and then add the vectors as far as they help."""
    find_model(spec, job)
    corpus, divided = train.find_inputs(spec, job)
    checked = divided.learnt
    labels = checked.labels
    n_tokens = spec.sample_tokens + len(labels.forms)
    for_model = min(corpus.size, _BYTES_IN_A_TOKEN * n_tokens)
    job.start(spec, replace(profiling.workload(corpus, spec, job), model_text_bytes=for_model))

    model = choose_model(spec, job)
    text = read_text(corpus, spec, job)
    profile = profiling.load_or_build(corpus, text, spec, job)
    prepared = sample_vectors.prepare(model, corpus, Counts(text, job), spec, job)
    with job.executor.pool(job.device) as pool:
        sample, metrics = sample_vectors.load_or_build(prepared, text, pool, job)
        labelled, _ = ModelPasses(model, pool, job).project(
            "Reading the labels", labels.forms, labels.lengths, sample.space.projection
        )

    plain = train.learn(profile, checked, job)
    with job.report.step("Weighing the vectors", 1, "steps") as advance, threadpool_limits(1):
        weighing = add_vectors(profile, plain.training, sample, labelled)
        estimate = plain.estimate
        if weighing.vector_share and not estimate.doubts:
            labels = plain.training.labels
            learn = learner(profile, labels, sample, labelled, weighing)
            estimate = estimate_without_echoes(labels, checked.places["file"], learn)
        sample_tags = weighing.tags_of(sample.forms, sample.lengths, sample.vectors)
        advance(1)
    _say_if_unused(weighing, spec, job)
    if weighing.vector_share and not labels.tags.count():
        job.report.say(
            "Only listed words could judge the model. If it hardly knows the language, it may cost "
            "about a point of accuracy; a few tagged sentences would judge it better"
        )
    tagged_sample = pl.DataFrame({"form": sample.forms, "tag": sample_tags})
    trained = train.Trained(weighing.model, plain.training, estimate, tagged_sample)
    metrics["model_weight"] = weighing.vector_share
    return train.write_results(trained, profile, divided, text, job) | metrics


def _say_if_unused(weighing: Weighing, spec: Train, job: Job) -> None:
    if weighing.vector_share:
        return
    reason = (
        f"the vectors of {spec.model} do not help on your labels, as when a model does not know "
        "the language or the labels are few"
        if weighing.has_enough_labels
        else f"there are too few labels to tell whether {spec.model} helps"
    )
    job.report.say(f"The tagger does not use the model: {reason}")
