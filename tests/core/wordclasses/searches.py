"""Small searches over the seven words of tests.languages."""

import numpy as np
from hypothesis import strategies as st

from syntope_core.wordclasses.information import Statistics
from syntope_core.wordclasses.search import indexing
from syntope_core.wordclasses.search.alphabet import Alphabet
from syntope_core.wordclasses.search.cpu.backend import CpuBackend
from syntope_core.wordclasses.search.messages import SearchState, Snapshot, Version
from syntope_core.wordclasses.search.problem import Problem
from syntope_core.wordclasses.search.schedule import Stage
from syntope_core.wordclasses.search.selection import Bands, Selection
from syntope_core.wordclasses.search.sharding import Sharding
from syntope_core.wordclasses.sequences import Sequences
from tests.core.wordclasses.test_sequences import windows_of
from tests.languages import WORDS

K = 4
windows = st.integers(2, 4)


def numbered(classes):
    return np.array([classes[word] for word in WORDS], np.int32)


def as_dict(tallies):
    return dict(zip(tallies.keys.tolist(), tallies.counts.tolist(), strict=True))


def search_of(sentences, classes, objective, window, times=1, size=K):
    """A problem, a snapshot of it, and a shard of all its words."""
    tally = windows_of(sentences, window, times).tally()
    sharding = Sharding(len(WORDS), n_shards=1, n_blocks=1)
    selection = Selection(len(WORDS), Bands.even(range(len(WORDS))), sharding, seed=0)
    [shard] = indexing.gather(list(indexing.spread([tally], [selection])), 0, sharding)
    counts = np.array([sum(s.count(word) for s in sentences) * times for word in WORDS])
    identity = Statistics.from_tallies(
        Sequences.from_windows(tally), Sequences.from_windows(tally.bags())
    )
    problem = Problem(window, counts, identity, seed=0)
    stage = Stage(objective, size, range(len(WORDS)), (0.0,), spelling_weight=0.5, shortlist=K)
    patterns = CpuBackend.count_patterns(
        [shard], numbered(classes), Alphabet(size), problem.window_sizes(stage)
    )
    return (
        problem,
        Snapshot(SearchState(stage, Version(0, 0, 0), numbered(classes)), patterns),
        shard,
    )
