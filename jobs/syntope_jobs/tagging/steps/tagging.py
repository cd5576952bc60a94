"""What `tag --tagger` does before and after tagging, with a run or without."""

from collections.abc import Sequence
from dataclasses import replace

from syntope_core.corpus.shards import Corpus
from syntope_core.errors import InputError
from syntope_core.reading.report import ReadingReport
from syntope_core.store.runs import RunStore
from syntope_jobs.corpus import corpora
from syntope_jobs.runs.inputs import Inputs
from syntope_jobs.runs.job import Metrics
from syntope_jobs.runs.report import Report
from syntope_jobs.specs.tagging import Tag
from syntope_jobs.tagging.steps import taggers
from syntope_workers.tagging.tagger import ActorTagger, TaggedShard

_FEWEST_TOKENS_TO_DOUBT = 100  # a short text may well be full of unseen words
_MOST_UNSEEN_SHARE = 0.75  # an exported tagger of Finnish or Zulu lacks 46% of its own corpus


def find_corpus_and_tagger(
    spec: Tag, store: RunStore, inputs: Inputs, for_actors: taggers.ForActors
) -> tuple[Corpus, ActorTagger, Tag]:
    """Also returns the spec with the tagger's settings."""
    sources = tuple(inputs.files(spec.corpus))
    tagger, spec = taggers.find(str(spec.tagger), spec, store, inputs, for_actors)
    options = replace(corpora.reading_options(spec), leans_to_raw=True)
    return Corpus(sources, options), tagger, spec


def summarise(shards: Sequence[TaggedShard], corpus: Corpus, report: Report) -> Metrics:
    """Say how the files were read, and add up the shards' counts."""
    ReadingReport.total(shard.report for shard in shards).tell(report)

    n_tokens = sum(shard.n_tokens for shard in shards)
    n_unseen = sum(shard.n_unseen_tokens for shard in shards)
    if not n_tokens:
        raise InputError(f"the corpus is empty: there are no words in {corpus.sources[0].uri}")
    if n_tokens >= _FEWEST_TOKENS_TO_DOUBT and n_unseen > _MOST_UNSEEN_SHARE * n_tokens:
        report.warn(
            f"{n_unseen / n_tokens:.0%} of the tokens are unseen; check the language and --tokenize"
        )
    return {
        "sentences": sum(shard.n_sentences for shard in shards),
        "tokens": n_tokens,
        "unseen_tokens": n_unseen,
    }
