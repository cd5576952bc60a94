"""Reading the labels that a job is given."""

from dataclasses import replace

from syntope_core.tagging.joined_labels import CheckedLabels, join_label_files
from syntope_core.tagging.label_reading.files import read_label_file
from syntope_core.tagging.label_reading.label_file import LabelFile, LabelForm
from syntope_jobs.corpus import corpora
from syntope_jobs.runs.job import Job
from syntope_jobs.specs.tagging import LabelSpec

_CONFLICTS_SHOWN = 5


def read_labels(spec: LabelSpec, job: Job) -> CheckedLabels:
    """Read the labels in the driver, since they are few, and warn of their slips."""
    files = [
        *_read_files(spec.labels, "auto", spec, job),
        *_read_files(spec.word_labels, "words", spec, job),
        *_read_files(spec.sentence_labels, "sentences", spec, job),
    ]
    for file in _read_files(spec.fixed, "words", spec, job):
        files.append(replace(file, words=file.words.with_columns(fixed=True)))
    for file in files:
        job.report.say(f"{file.name} was read as {file}")
    checked = join_label_files(files, spec.label_column, corpora.folding(spec))
    job.report.warn(*checked.warnings)

    if len(checked.conflicts):
        shown = checked.conflicts.head(_CONFLICTS_SHOWN).select("word", "tags").rows()
        examples = ", ".join(f"{word} ({' '.join(tags)})" for word, tags in shown)
        job.report.say(
            f"{len(checked.conflicts):,} word(s) have conflicting labels, such as {examples}; "
            "each may take any of its tags, unless one is fixed (see the table conflicts)"
        )
    return checked


def _read_files(names: list[str], form: LabelForm, spec: LabelSpec, job: Job) -> list[LabelFile]:
    found = corpora.find(names, spec, job)
    options = replace(found.options, tag_column=spec.tag_column)
    return [read_label_file(source, options, form) for source in found.sources]
