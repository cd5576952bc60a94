"""A seeded language with known classes, whose words and trigrams keep growing with the corpus."""

import tempfile
from pathlib import Path

import numba
import numpy as np
import polars as pl
from numba.extending import register_jitable
from numpy.typing import NDArray

import syntope
from syntope_core.arrays import Int64s, ranges_of
from syntope_core.wordclasses import evaluation

CLASSES, OPEN_CLASSES, LENGTH, SENTENCES_AT_ONCE = 45, 15, 20, 100_000
_SHORTCUTS = 256  # into each row of the ladder; a power of two, so that they are exact
_HIGHEST_RANK = 10**9
_OPEN_SHARE = 0.3  # of the tokens, rounded down
Floats = NDArray[np.float64]


@register_jitable  # type: ignore[untyped-decorator]
def scramble(ranks: Int64s) -> Int64s:
    """Keeps a word's digits from telling its class."""
    return (ranks * 2654435761 >> 7) % CLASSES


def generate(path: Path, tokens: int, new_words: int = 0) -> None:
    """A Markov chain of classes. Each class's words follow Zipf's law, without end.

    About `new_words` tokens of the open classes are instead words that occur only once.
    """
    rng = np.random.default_rng(0)
    following = rng.dirichlet([0.15] * CLASSES, CLASSES + 1).cumsum(axis=1)
    ladder = (following + np.arange(CLASSES + 1)[:, None]).ravel()  # row k lies between k and k + 1
    shortcuts = np.searchsorted(ladder, np.arange((CLASSES + 1) * _SHORTCUTS) / _SHORTCUTS)
    tail_indices = np.where(np.arange(CLASSES) < OPEN_CLASSES, 1.4, 2.5) - 1
    share_new, next_new = new_words / tokens / _OPEN_SHARE, _HIGHEST_RANK + 1
    with path.open("wb") as out:
        for some in ranges_of(tokens // LENGTH, SENTENCES_AT_ONCE):
            classes, columns = np.full(len(some), CLASSES), []
            for _ in range(LENGTH):
                _step(classes, rng.random(len(some)), ladder, shortcuts)
                pareto = np.expm1(rng.standard_exponential(len(some)) / tail_indices[classes])
                ranks = np.minimum(3 * pareto, _HIGHEST_RANK).astype(np.int64)
                if new_words:
                    is_new = (classes < OPEN_CLASSES) & (rng.random(len(some)) < share_new)
                    ranks[is_new] = np.arange(next_new, next_new := next_new + is_new.sum())
                columns.append(_words(classes, ranks))
            pl.DataFrame(columns).write_csv(out, separator=" ", include_header=False)


@numba.njit  # type: ignore[untyped-decorator]
def _step(classes: Int64s, uniform: Floats, ladder: Floats, shortcuts: Int64s) -> None:
    """Replace each class by the next in its chain. `shortcuts` says where to search the ladder."""
    for i, previous in enumerate(classes):
        height = previous + uniform[i]
        rung = shortcuts[int(height * _SHORTCUTS)]
        while rung < len(ladder) and ladder[rung] < height:
            rung += 1
        classes[i] = min(max(rung - previous * CLASSES, 0), CLASSES - 1)


@numba.njit  # type: ignore[untyped-decorator]
def _words(classes: Int64s, ranks: Int64s) -> Int64s:
    """The word of each class that has this rank within it."""
    return ranks * CLASSES + (classes + scramble(ranks)) % CLASSES


def kept_corpus(millions: float, new_words: int = 0) -> Path:
    """The corpus of so many million tokens. It stays in the temporary folder for later runs."""
    name = f"generated-{millions:g}-{new_words}" if new_words else f"generated-{millions:g}"
    path = Path(tempfile.gettempdir(), "generated", f"{name}.txt")
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        draft = path.with_suffix(".draft")
        generate(draft, round(millions * 10**6), new_words)
        draft.rename(path)
    return path


def true_classes(words: pl.Series) -> pl.Series:
    ranks, last = np.divmod(words.cast(pl.Int64).to_numpy(), CLASSES)
    return pl.Series((last - scramble(ranks)) % CLASSES)


def recovery(run: syntope.Run) -> float:
    """The V-measure against the true classes, over tokens."""
    table = run.table("classes")
    pairs = table.group_by("class", tag=true_classes(table["word"]))
    return evaluation.agreement(pairs.agg(pl.sum("count")))["v_measure"]
