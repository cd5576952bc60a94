"""The corpus and the tagger of `tag -o` and `preview`."""

from typing import Any

from syntope_jobs.tagging import tag


def find_corpus_and_tagger(spec: Any, store: Any, inputs: Any, for_actors: Any) -> Any:
    corpus, tagger, spec = tag.find_corpus_and_tagger(spec, store, inputs)
    return corpus, *for_actors(tagger, spec, inputs)
