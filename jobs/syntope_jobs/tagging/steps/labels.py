"""Reading the labels that a job is given."""

from dataclasses import replace

from syntope_core.corpus.shards import Corpus
from syntope_core.reading import labels
from syntope_core.tagging.joined_labels import (
    RENAMED,
    WITHOUT_ONE_TAG,
    CheckedLabels,
    join_label_files,
)
from syntope_jobs.corpus import corpora
from syntope_jobs.runs.job import Job
from syntope_jobs.specs.corpus import EXPECTED_OF_LABELS
from syntope_jobs.specs.tagging import LabelSpec
from syntope_jobs.tagging.steps.dictionaries import check_dictionaries

_CONFLICTS_SHOWN = 5


def read_labels(
    spec: LabelSpec, corpus: Corpus, job: Job, analyses: tuple[str, ...] = ()
) -> CheckedLabels:
    """Read the labels in the driver, since they are few.

    `analyses` says which of "lemma" and "features" to read too.
    """
    tag_map = corpora.tag_map(spec, job.inputs)
    files = []
    for option, expects in EXPECTED_OF_LABELS.items():
        options = replace(corpora.options_for_labels(corpus, expects, spec), analyses=analyses)
        for source in job.inputs.files(getattr(spec, option)):
            for file in labels.read(source, options):
                job.report.say(f"{file.name} was read as {file}")
                rows = file.rows.with_columns(fixed=True) if option == "fixed" else file.rows
                files.append(replace(file, rows=rows))
    checked = join_label_files(files, spec.label_column, corpora.folding(spec), tag_map)
    checked = replace(checked, analyses=analyses)
    checked.report.tell(job.report)
    n_changed = checked.report.notes[RENAMED] + checked.report.notes[WITHOUT_ONE_TAG]
    renames = any(names != (tag,) for tag, names in tag_map.lines)
    if renames and files and not n_changed and not spec.dictionary:
        job.report.warn(
            f"{spec.tag_map} renames no label; each line starts with a tag that the labels have"
        )
    check_dictionaries(checked, spec, corpus, job)

    if len(checked.conflicts):
        shown = checked.conflicts.head(_CONFLICTS_SHOWN).select("word", "tags").rows()
        examples = ", ".join(f"{word} ({' '.join(tags)})" for word, tags in shown)
        job.report.say(
            f"{len(checked.conflicts):,} word(s) have conflicting labels, such as {examples}; "
            "each may take any of its tags, unless one is fixed (see the table conflicts)"
        )
    if checked.n_corrections:
        use = (
            "are learnt from, since there are hardly any other labels"
            if checked.learns_from_corrections
            else "hold in those sentences"
        )
        job.report.say(f"The {checked.n_corrections:,} tag(s) of partly tagged sentences {use}")
    return checked
