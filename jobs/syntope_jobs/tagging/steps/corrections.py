"""Dividing a job's labels into those that a tagger learns from, and corrections."""

from dataclasses import dataclass, replace

from syntope_core.arrays import Bools
from syntope_core.corpus.words import Folding
from syntope_core.tagging.corrections import sentences_to_learn, whole_sentences
from syntope_core.tagging.joined_labels import CheckedLabels
from syntope_jobs.runs.job import Job


@dataclass(frozen=True)
class DividedLabels:
    """All that was given, and the part of it that is learnt from."""

    given: CheckedLabels
    learnt: CheckedLabels
    are_whole: Bools  # for each of the given sentences
    n_corrections: int  # the tagged tokens of the others
    learns_from_corrections: bool


def divide_labels(given: CheckedLabels, folding: Folding, job: Job) -> DividedLabels:
    """Also says in the log what becomes of partly tagged sentences."""
    are_whole = whole_sentences(given.labels, given.places["file"])
    are_learnt = sentences_to_learn(given.labels, are_whole, folding)
    labels = given.labels.with_sentences(are_learnt)
    learnt = replace(given, labels=labels, places=given.places.filter(are_learnt))
    n_corrections = given.labels.with_sentences(~are_whole).tags.count()
    learns_from_them = bool(n_corrections and are_learnt.all())
    if n_corrections:
        use = (
            "are learnt from, since there are hardly any other labels"
            if learns_from_them
            else "hold in those sentences only; tag a sentence in full to teach the tagger"
        )
        job.report.say(f"The {n_corrections:,} tag(s) of partly tagged sentences {use}")
    return DividedLabels(given, learnt, are_whole, n_corrections, learns_from_them)
