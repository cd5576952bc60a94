"""`train --model`: a tagger that also reads a pretrained model's vector for each token."""

from dataclasses import replace

from threadpoolctl import threadpool_limits

from syntope_core.store import cache
from syntope_core.wordvectors.vector_evidence import Weighing, add_vectors
from syntope_jobs.corpus.text import read_text
from syntope_jobs.embeddings.steps.embedder import check_model
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.tagging import Train
from syntope_jobs.tagging import train
from syntope_jobs.tagging.steps import profiling
from syntope_jobs.wordclasses.steps.counts import Counts
from syntope_jobs.wordvectors.steps import sample_vectors
from syntope_jobs.wordvectors.steps.model_passes import ModelPasses, choose_model

_BYTES_IN_A_TOKEN = 6  # roughly; it only decides whether Ray is worth starting


def run(spec: Train, job: Job) -> Metrics:
    """Train as without a model, and then add the vectors as far as they help."""
    check_model(spec, job)
    corpus, checked = train.find_inputs(spec, job)
    n_tokens = spec.sample_tokens + len(checked.labels.forms)
    for_model = min(corpus.size, _BYTES_IN_A_TOKEN * n_tokens)
    job.start(spec, replace(profiling.workload(corpus, spec, job), model_text_bytes=for_model))

    model = choose_model(spec, job)
    text = read_text(corpus, spec, job)
    profile = profiling.load_or_build(corpus, text, spec, job)
    prepared = sample_vectors.prepare(model, corpus, Counts(text, job), spec, job)
    with job.executor.pool(job.device) as pool:
        sample, metrics = prepared.load(pool, job)
        projection = sample.space.projection
        folder = f"{job.checkpoints.folder}/labels-{cache.content_key(projection.matrix.tobytes())}"
        labelled = ModelPasses(model, pool, job, folder).project(
            checked.labels.forms, checked.labels.lengths, projection
        )

    trained = train.learn(profile, checked, job)
    with job.report.step("Weighing the vectors", 1, "steps") as advance, threadpool_limits(1):
        weighing = add_vectors(profile, trained.training, sample, labelled.values)
        advance(1)
    _warn_if_unused(weighing, spec, job)
    trained = replace(
        trained,
        model=weighing.model,
        sample=sample.forms.to_frame("form").with_columns(tag=weighing.sample_tags),
        estimate=weighing.revised(trained.estimate, trained.training),
    )
    metrics["model_weight"] = weighing.vector_share
    return train.write_results(trained, profile, checked, text, spec, job) | metrics


def _warn_if_unused(weighing: Weighing, spec: Train, job: Job) -> None:
    if weighing.vector_share:
        return
    reason = (
        f"the vectors of {spec.model} do not help on your labels, as when a model does not know "
        "the language or the labels are few"
        if weighing.is_judged
        else f"there are too few labels to tell whether {spec.model} helps"
    )
    job.report.warn(f"{reason}, so the tagger does not use it")
