"""The actor calls of a wide pass. Any actor can merge any bucket of patterns, and score any shard.

An actor builds its tables from files when it first needs them, and never changes them. So every
call can be repeated.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from syntope_core.corpus.vocabulary import Page
from syntope_core.io import buckets
from syntope_core.io.shuffle import Inbox
from syntope_core.wordclasses import stored_classes
from syntope_core.wordclasses.information import Statistics
from syntope_core.wordclasses.search import constraints, packing
from syntope_core.wordclasses.search.alphabet import Alphabet
from syntope_core.wordclasses.search.backend import SearchBackend, backend_for
from syntope_core.wordclasses.search.cpu.backend import CpuBackend
from syntope_core.wordclasses.search.hash_table import ScratchTable
from syntope_core.wordclasses.search.messages import Choices, SearchState, Snapshot, Version
from syntope_core.wordclasses.search.problem import Problem
from syntope_core.wordclasses.search.schedule import Stage
from syntope_core.wordclasses.search.tail import Tail
from syntope_core.wordclasses.search.tallies import Tallies, sum_of
from syntope_core.wordclasses.sequences import Sequences
from syntope_workers.runtime.calls import ActorCache
from syntope_workers.wordclasses.contexts import on_device

_PAIRS, _PATTERNS = range(2)  # the buckets of a file that `merge_patterns` writes


@dataclass(frozen=True)
class TableFiles:
    """What an actor builds its tables from."""

    problem_uri: str
    classes_uri: str  # from `stored_classes`, with the tail waiting
    pattern_uris: list[str]  # from `merge_patterns`
    stage: Stage


def merge_patterns(
    actor: ActorCache, inbox: Inbox, window: int, alphabet: Alphabet, uri: str
) -> tuple[Statistics, Tallies]:
    """Add up one bucket of patterns, and write it as keys. Returns its statistics and its pairs."""
    patterns = Sequences.merge(inbox.read())
    keys = packing.as_keys(patterns, window, alphabet)
    pairs = packing.pairs_in(keys, window, alphabet)
    buckets.write(uri, [pa.record_batch({"key": t.keys, "count": t.counts}) for t in (pairs, keys)])
    return Statistics.from_tallies(patterns, patterns.bags()), pairs


def choose(
    actor: ActorCache, files: TableFiles, shard_uri: str, visited_bits: NDArray[np.uint8]
) -> Choices:
    """The choices of a shard's words. There is a bit for each, which says whether to score it."""
    backend: SearchBackend = _tables(actor, files, actor.device)
    shard = on_device(buckets.read(shard_uri), actor.device)
    is_visited = np.unpackbits(visited_bits, count=len(shard.words)).view(bool)
    return backend.choose(shard[is_visited])


def place_page(
    actor: ActorCache,
    files: TableFiles,
    tail: Tail,
    page: Page,
    contexts: Inbox,
    pins: tuple[str, int] | None,
    uri: str,
) -> list[list[float]]:
    """Write the (class, runner_up, margin, pinned) of a page of the tail.

    `pins` are the file of the page's pinned classes, and their number. Returns (2, K): the tokens
    and the types that each class gains.
    """
    backend: CpuBackend = _tables(actor, files, "cpu")
    n_classes = files.stage.n_classes
    words = page.read()
    shard = tail.contexts(contexts.read(), page.ids, backend.class_of_word[:-1], n_classes)
    choices = backend.for_page(tail.problem(backend.problem, words, page.ids)).choose(shard)
    is_pinned = np.zeros(len(words), bool)
    if pins:
        pinned_class = stored_classes.read_page(pins[0])
        is_pinned = pinned_class < pins[1]
        choices = constraints.hold(choices, is_pinned, pinned_class)
    found = {"class": choices.best, "runner_up": choices.runner_up, "margin": choices.margin}
    buckets.write(uri, [pa.record_batch(found | {"pinned": is_pinned})])
    tokens = np.bincount(choices.best, words["count"].to_numpy(), n_classes)
    return [tokens.tolist(), np.bincount(choices.best, minlength=n_classes).tolist()]


def _tables(actor: ActorCache, files: TableFiles, device: str) -> Any:
    """The actor's backend for these files."""
    if actor.search_source != files:
        actor.search = actor.search_source = None  # frees the old tables first
        actor.search = _build_tables(files, device)
        actor.search_source = files
    return actor.search


def _build_tables(files: TableFiles, device: str) -> SearchBackend:
    problem = Problem.from_arrow(buckets.read_shared(files.problem_uri))
    n_symbols = Alphabet(files.stage.n_classes).size
    patterns = {}
    for size in problem.window_sizes(files.stage):
        batches = Inbox(files.pattern_uris, _PAIRS if size == 2 else _PATTERNS).read()
        parts = [Tallies.one_group(b["key"].to_numpy(), b["count"].to_numpy()) for b in batches]
        patterns[size] = sum_of(parts, n_symbols**size, ScratchTable())
    head = stored_classes.read_head(files.classes_uri)
    waiting = Alphabet(files.stage.n_classes).waiting  # as *the rest* is
    class_of_word = np.pad(head, (0, len(problem.counts) - len(head)), constant_values=waiting)
    state = SearchState(files.stage, Version(0, 0, 0), class_of_word)
    return backend_for(device)(problem, Snapshot(state, patterns), device)
