"""From a spec's names and options to the corpus that they stand for."""

from collections.abc import Sequence
from dataclasses import replace

from syntope_core.corpus.shards import Corpus
from syntope_core.corpus.words import Folding
from syntope_core.io.sources import Source
from syntope_core.reading import labels
from syntope_core.reading.options import Expected, ReadingOptions, Tracing
from syntope_core.reading.tag_map import TagMap, read_tag_map
from syntope_jobs.runs.inputs import Inputs
from syntope_jobs.runs.job import Job
from syntope_jobs.specs.corpus import CorpusSpec, DocumentSpec, TagMapSpec, TextSpec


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


def options_for_labels(corpus: Corpus, expects: Expected, spec: TextSpec) -> ReadingOptions:
    """The options for the labels, dictionaries or gold text that come with a corpus."""
    return _in_encoding_of_labels(corpus.options_beside(expects, spec.tag_column), spec)


def _in_encoding_of_labels(options: ReadingOptions, spec: TextSpec) -> ReadingOptions:
    """A job with no corpus, such as `evaluate`, needs no other option than --encoding."""
    if isinstance(spec, TagMapSpec) and (spec.encoding_of_labels or getattr(spec, "corpus", None)):
        return replace(options, encoding=_encoding_of_labels(spec), has_encoding_of_labels=True)
    return options


def _encoding_of_labels(spec: TextSpec) -> str:
    return getattr(spec, "encoding_of_labels", None) or spec.encoding


def tag_map(spec: TextSpec, inputs: Inputs) -> TagMap:
    """The spec's --tag-map, or a map that renames nothing."""
    name = getattr(spec, "tag_map", None)
    return read_tag_map(inputs.file(name), _encoding_of_labels(spec)) if name else TagMap()


def traced(corpus: Corpus, spec: DocumentSpec, standard_input: str | None = None) -> Corpus:
    """The corpus, to be read with each token's document. `standard_input` is its copy's URI."""
    tracing = Tracing(spec.id_column, tuple(spec.keep_columns), standard_input)
    return replace(corpus, options=replace(corpus.options, tracing=tracing))


def options_for_partitions(source: Source, spec: TextSpec) -> ReadingOptions:
    """A partition's file lists words with their classes, or else is gold text."""
    plain = ReadingOptions(tokenize="spaces", encoding=spec.encoding, skip_errors=spec.skip_errors)
    plain = _in_encoding_of_labels(plain, spec)
    as_list = replace(plain, expects="classes")
    if labels.holds_tagged_sentences(source, as_list):
        return replace(plain, expects="gold", tag_column=spec.tag_column)
    return as_list


def find(names: Sequence[str], spec: TextSpec, job: Job) -> Corpus:
    """Find the files behind some names, and pair them with the spec's options for reading."""
    if isinstance(spec, CorpusSpec) and spec.vocabulary:
        job.inputs.file(spec.vocabulary)  # so that a missing file is refused before the run starts
    return Corpus(tuple(job.inputs.files(names)), reading_options(spec))
