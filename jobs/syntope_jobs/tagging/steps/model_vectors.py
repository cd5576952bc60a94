"""Adding a pretrained model's vectors to a plain tagger, as far as they help, or teaching it."""

from dataclasses import replace

import polars as pl
from threadpoolctl import threadpool_limits

from syntope_core.arrays import Float32s
from syntope_core.tagging.in_context.token_sample import TokenSample
from syntope_core.tagging.in_context.vector_evidence import add_vectors, learner
from syntope_core.tagging.learning.echoes import estimate_without_echoes
from syntope_core.tagging.learning.profile import CorpusProfile
from syntope_jobs.runs.job import Job
from syntope_jobs.tagging.steps.tagger_results import Trained


def with_vectors(
    before: Trained,
    profile: CorpusProfile,
    files: pl.Series,
    sample: TokenSample,
    labelled: Float32s,
    teaches: bool,
    job: Job,
) -> tuple[Trained, float]:
    """Also returns the vectors' share of the weights. See `add_vectors` for the arguments."""
    labels, estimate = before.training.labels, before.estimate
    label = "Teaching the tagger" if teaches else "Weighing the vectors"
    with job.report.step(label, 1, "steps") as advance, threadpool_limits(1):
        weighing = add_vectors(profile, before.training, sample, labelled, teaches)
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
    trained = replace(before, model=weighing.model, estimate=estimate, sample=tagged_sample)
    if teaches:
        student = weighing.student or before.training.model
        trained = replace(trained, model=student, plain=replace(before.training, model=student))
    return trained, weighing.vector_share
