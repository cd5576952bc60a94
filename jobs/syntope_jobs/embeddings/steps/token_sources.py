"""What a grid of tokens is made from: a treebank or a `tag` run, a pattern and factors."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from syntope_core.corpus import shards
from syntope_core.corpus.shards import Corpus
from syntope_core.corpus.words import Folding
from syntope_core.embeddings.tokens import factors
from syntope_core.embeddings.tokens.sampling import Selection
from syntope_core.embeddings.tokens.sentences import PartOfRun, ShardOfFiles
from syntope_core.errors import InputError, NotFound
from syntope_core.finding import scope
from syntope_core.finding.automaton import Text
from syntope_core.finding.pattern import Pattern, parse
from syntope_core.finding.scope import TaggedRun
from syntope_core.reading.pieces import Shard
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore
from syntope_jobs.corpus import corpora
from syntope_jobs.runs.inputs import Inputs
from syntope_jobs.specs.corpus import MatchSpec

OpenShards = Callable[[Corpus, int], Iterable[Shard]]  # a corpus, in shards of so many bytes
_BYTES_PER_TOKEN = 64  # of CoNLL-U
_USUAL_SHARD = 1 << 20  # bytes; its rows take many times as many
_SHARDS_WANTED = 1 << 13  # past which they grow
_TOKENS_TRIED = 100  # to see whether a pattern matches several


@dataclass(frozen=True)
class TokenSource:
    """Some files or else some runs, and which of their tokens are wanted. Nothing is read yet."""

    name: str  # for messages
    selection: Selection
    item: str | None  # the factor whose values are the items
    corpus: Corpus | None
    folding: Folding  # of the files' words
    runs: Sequence[TaggedRun]

    @property
    def size(self) -> int:
        """In bytes, which for runs are those that they would have as CoNLL-U."""
        n_tokens = sum(run.manifest.metrics["tokens"] for run in self.runs)
        return self.corpus.size if self.corpus else _BYTES_PER_TOKEN * n_tokens

    def parts(self, open_shards: OpenShards) -> Iterator[tuple[ShardOfFiles | PartOfRun, float]]:
        """What each task reads, with its share of the `size`."""
        if self.corpus:
            size = min(max(_USUAL_SHARD, self.size // _SHARDS_WANTED), shards.LARGEST_SHARD)
            for shard in open_shards(self.corpus, size):
                yield ShardOfFiles(shard, self.folding), sum(piece.size for piece in shard)
        n_parts = sum(len(run.parts) for run in self.runs)
        for run in self.runs:
            yield from ((PartOfRun(uri, run.left_out), self.size / n_parts) for uri in run.parts)


def run_named(name: str, store: RunStore, inputs: Inputs, having: str) -> Manifest | None:
    """The run that a name stands for, if no file has that name.

    A run is often named after its folder, and comes before that if it has the table `having`.
    """
    known, is_new = inputs.resolved.get(name, name), name not in inputs.resolved
    if "/" in known or (is_new and os.path.isfile(name)):
        return None
    try:
        run = store.find(known, having)
    except NotFound:
        return None
    return None if is_new and os.path.isdir(name) and having not in run.tables else run


def find(
    spec: MatchSpec, names: Sequence[str], item: str | None, store: RunStore, inputs: Inputs
) -> TokenSource:
    """Check the pattern and the factors, of which `item` is one, and find the files or runs."""
    named = [item, *spec.factors] if item and item not in spec.factors else spec.factors
    pattern = parse("[]" if spec.match is None else spec.match)
    selection = Selection(pattern, factors.parse_all(named), spec.seed)
    _check_places(selection, has_pattern=spec.match is not None)
    name, folding = names[0] + (" and the rest" if names[1:] else ""), corpora.folding(spec)

    given = {each: run_named(each, store, inputs, "tokens") for each in names}
    if not any(given.values()):
        options = replace(
            corpora.reading_options(spec),
            tag_column=spec.tag_column,
            analyses=tuple(kind for kind in ("lemma", "features") if kind in selection.fields),
        )
        return TokenSource(
            name, selection, item, Corpus(tuple(inputs.files(names)), options), folding, ()
        )

    manifests = []
    for each, run in given.items():
        if not run or run.kind != "tag":
            what = f"is a run of {run.kind}" if run else "is no run"
            raise InputError(f"tokens come from files or else from runs of tag, and {each} {what}")
        inputs.file_or_run(each, "tokens", "source")  # which records the run, and its errata
        manifests.append(run)
    runs = scope.tagged_runs(store, manifests, pattern)
    for tagged in runs:
        tagged.require(selection.fields)
    return TokenSource(name, selection, item, None, folding, runs)


def _check_places(selection: Selection, has_pattern: bool) -> None:
    if _matches_several(selection.pattern):
        factors.require_places(selection.factors)
    for factor in selection.factors:
        if (factor.place or 0) > 0 and not has_pattern:
            raise InputError(
                f"--factors: {factor.name} needs a --match of several tokens, such as "
                """'[tag="ADJ"] [tag="NOUN"]'"""
            )


def _matches_several(pattern: Pattern) -> bool:
    """Among tokens that meet all its conditions."""
    text = Text.of(_TOKENS_TRIED, np.ones((len(pattern.conditions), _TOKENS_TRIED), bool))
    starts, ends = pattern.automaton.spans(text, np.array([0, _TOKENS_TRIED]))
    return bool((ends - starts > 1).any())
