"""From a spec's names and options to the corpus that they stand for."""

from collections.abc import Sequence

from syntope_core.corpus.shards import Corpus
from syntope_core.corpus.words import Folding
from syntope_core.reading.options import ReadingOptions
from syntope_jobs.runs.job import Job
from syntope_jobs.specs.corpus import CorpusSpec, TextSpec


def folding(spec: TextSpec) -> Folding:
    """The spec's rules for which forms count as one word."""
    return Folding(spec.case, spec.language, spec.digits, spec.apostrophes)


def reading_options(spec: TextSpec) -> ReadingOptions:
    return ReadingOptions(
        format=spec.input_format,
        tokenize=spec.tokenize,
        language=spec.language,
        apostrophes=spec.apostrophes,
        sentence_ends=spec.sentence_ends,
        encoding=spec.encoding,
        text_column=spec.text_column,
        skip_errors=spec.skip_errors,
    )


def find(names: Sequence[str], spec: TextSpec, job: Job) -> Corpus:
    """Find the files behind some names, and pair them with the spec's options for reading."""
    if isinstance(spec, CorpusSpec) and spec.vocabulary:
        job.inputs.file(spec.vocabulary)  # so that a missing file is refused before the run starts
    return Corpus(tuple(job.inputs.files(names)), reading_options(spec))
