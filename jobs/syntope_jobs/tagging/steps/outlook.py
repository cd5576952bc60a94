"""What `train` reports of how good its tagger is."""

from syntope_core.tagging.estimate import Estimate
from syntope_core.tagging.joined_labels import CheckedLabels
from syntope_jobs.runs.job import Job, Metrics


def report_estimate(estimate: Estimate, labels: CheckedLabels, job: Job) -> Metrics:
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
