"""Reading a job's dictionaries, a part at a time, since one may have millions of rows.

Their tags are checked before the job starts. Their entries are taken once the corpus's words are
known, which decide those that are kept.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from syntope_core.corpus.shards import Corpus
from syntope_core.errors import InputError
from syntope_core.reading import labels
from syntope_core.reading.report import ReadingReport
from syntope_core.tagging.dictionary_tags import DictionaryTags
from syntope_core.tagging.dictionary_words import MatchedDictionary
from syntope_core.tagging.joined_labels import CheckedLabels
from syntope_jobs.corpus import corpora
from syntope_jobs.corpus.text import Text
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.tagging import LabelSpec

_LOW_COVERAGE = 0.02  # of the corpus's tokens; the verbs of a small table cover more


def check_dictionaries(checked: CheckedLabels, spec: LabelSpec, corpus: Corpus, job: Job) -> None:
    job.inputs.files(spec.dictionary)
    if spec.dictionary and job.is_rehearsal:
        deque(_entries(checked, spec, corpus, job), maxlen=0)


def with_dictionaries(
    checked: CheckedLabels, spec: LabelSpec, corpus: Corpus, text: Text, job: Job
) -> tuple[CheckedLabels, Metrics]:
    """The labels with their `dictionary`, and how much of the corpus that covers."""
    if not spec.dictionary:
        return checked, {}
    labelled = checked.labels.labelled_words(text.folding).to_frame("word")
    words = text.head.select("word", "count")
    words = pl.concat([words, labelled.join(words, "word", "anti")], how="diagonal").fill_null(0)
    matched = MatchedDictionary.of(_entries(checked, spec, corpus, job), words)
    ignores_tones = spec.tone_marks == "ignore" or (
        spec.tone_marks == "auto" and matched.differs_in_tone_marks()
    )
    in_head = float(words["count"].sum()) / text.n_tokens  # rarer words are not looked up
    coverage, exactly = (in_head * matched.coverage(loosely) for loosely in (ignores_tones, False))
    if not coverage:
        raise InputError(
            f"no word of the corpus is in {', '.join(spec.dictionary[:3])}; `syntope preview "
            "--dictionary FILE` shows the words that are read"
        )
    told = f"The dictionary covers {coverage:.1%} of the corpus's tokens"
    if ignores_tones:
        told += f" without tone marks, and {exactly:.1%} with --tone-marks keep"
    job.report.say(told)
    if coverage < _LOW_COVERAGE:
        job.report.warn(
            f"the dictionary covers only {coverage:.1%} of the corpus's tokens; check that it is "
            "for the same language and spelling"
        )
    if matched.n_left_out:
        job.report.say(
            f"{matched.n_left_out:,} of its entries for rare or absent words were left out"
        )
    entries = matched.spelt_as_the_corpus(ignores_tones)
    metrics: Metrics = {
        "dictionary_words": entries["word"].n_unique(),
        "dictionary_coverage": coverage,
    }
    checked = replace(checked, has_whole_dictionary=not (matched.n_left_out or ignores_tones))
    return replace(checked, labels=replace(checked.labels, dictionary=entries)), metrics


def _entries(
    checked: CheckedLabels, spec: LabelSpec, corpus: Corpus, job: Job
) -> Iterator[pl.DataFrame]:
    options = corpora.options_for_labels(corpus, "dictionary", spec)
    options = replace(options, analyses=checked.analyses)
    tag_map = corpora.tag_map(spec, job.inputs)
    tags = DictionaryTags(checked.labels, tag_map, spec.label_column, corpora.folding(spec))
    report = ReadingReport()
    for source in job.inputs.files(spec.dictionary):
        for part in labels.read_dictionary(source, options):
            report.add(part.report)
            yield tags.entries(part)
    tags.check()
    report.tell(job.report)
