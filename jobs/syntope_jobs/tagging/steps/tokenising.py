"""Learning how a tagger is to cut raw text, from its corpus and its labels."""

import polars as pl
from threadpoolctl import threadpool_limits

from syntope_core.corpus.shards import LARGEST_SHARD, Corpus
from syntope_core.io import buckets
from syntope_core.limits import SAMPLE_TOKENS
from syntope_core.reading import formats
from syntope_core.reading.opening import pieces_of_file
from syntope_core.tagging.cutting.examples import entries_of
from syntope_core.tagging.cutting.training import learn_tokenising
from syntope_core.tagging.joined_labels import CheckedLabels
from syntope_core.tagging.learning import sample, sharing
from syntope_core.tagging.learning.profile import CorpusProfile
from syntope_core.tagging.tokenising import Tokenising
from syntope_jobs.corpus import corpora
from syntope_jobs.runs.job import Job
from syntope_jobs.specs.corpus import EXPECTED_OF_LABELS
from syntope_jobs.specs.tagging import LabelSpec
from syntope_jobs.tagging.steps import profiling


def learn(
    corpus: Corpus, profile: CorpusProfile, labels: CheckedLabels, spec: LabelSpec, job: Job
) -> tuple[Tokenising, Tokenising]:
    """The tokenising of the run's own tagger, and that of the one that may be handed on."""
    word_labels = labels.labels.word_labels(profile.folding)
    counts = sharing.word_counts(profile, labels.learnt)
    classes = pl.DataFrame({"word": profile.words, "class": profile.classes[:, 1]})
    words = counts.join(classes, "word", "left").sort("count", "word", descending=[True, False])
    of_corpus = pl.DataFrame(buckets.read(profiling.entries_uri(corpus, spec, job))).to_series()
    with job.report.step("Learning to cut raw text", 1, "steps") as advance, threadpool_limits(1):
        learnt = learn_tokenising(
            words,
            word_labels["word"].unique(maintain_order=True),
            [of_corpus, _entries_of_labels(corpus, labels, spec, job)],
            profile.folding,
            sharing.public_words(counts, word_labels),
        )
        advance(1)
    return learnt


def _entries_of_labels(
    corpus: Corpus, labels: CheckedLabels, spec: LabelSpec, job: Job
) -> pl.Series:
    """The labelled sentences. Treebanks are read again, for their spaces and contractions."""
    treebanks = [
        piece
        for option, expects in EXPECTED_OF_LABELS.items()
        for source in job.inputs.files(getattr(spec, option))
        for piece in pieces_of_file(
            source, corpora.options_for_labels(corpus, expects, spec), LARGEST_SHARD
        )
        if piece.layout.format == "conllu"
    ]
    is_other = ~labels.places["file"].is_in([piece.name for piece in treebanks]).to_numpy()
    others = labels.labels.with_sentences(is_other)
    found = [(others.forms, others.lengths), *(entries_of(formats.read(it)) for it in treebanks)]
    candidates = [sample.sample_sentences(*each, SAMPLE_TOKENS) for each in found]
    return sample.merge_candidates(candidates, SAMPLE_TOKENS)
