"""Whether decompose finds planted shares, with Zipf's counts and four fifths of the cells missing.

python benchmarks/ragged.py [--draws N] [DESIGN…]
python benchmarks/ragged.py --oracle [--draws N] DESIGN…
python benchmarks/ragged.py --real spanish-verbs.tsv
python benchmarks/ragged.py --speed
"""

import argparse
import time
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import optimize

import syntope
from syntope_core.arrays import Floats, Int64s
from syntope_core.embeddings.cells.grid import Grid, Subset, group_means
from syntope_core.embeddings.cells.statistics import CellStatistics
from syntope_core.embeddings.interactions import folds, holdout, terms
from syntope_core.embeddings.interactions.ragged.design import Design
from syntope_core.embeddings.interactions.ragged.layer import LayerFit
from syntope_core.embeddings.interactions.ragged.selection import with_terms

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
OBSERVED = 0.2  # of the cells
MEAN = 3  # of each coordinate
ADDITIVE = {"lemma": 0.6, "Case": 0.25, "Number": 0.15}
MAIN = {"lemma": 0.45, "Case": 0.2, "Number": 0.1, "Case:Number": 0.05}


@dataclass(frozen=True)
class Planted:
    """A grid with known shares, and how its tokens are drawn."""

    sizes: dict[str, int] = field(default_factory=lambda: {"lemma": 300, "Case": 6, "Number": 2})
    shares: dict[str, float] = field(
        default_factory=lambda: (
            MAIN | {"lemma:Case": 0.08, "lemma:Number": 0.04, "lemma:Case:Number": 0.08}
        )
    )
    formula: str = "lemma + Case*Number"
    dimension: int = 32
    noise: float = 1  # a token's variance, against that of the whole grid
    # Cells are missing as "rare", at "random", or with counts that are "unrelated" to their values
    missing: str = "rare"
    noisier: str | None = None  # some "lemmas", the "rare" lemmas, or the rare "cases"
    rarest: float = 1  # the energy of the rarest lemma's effect, against that of the commonest
    are_correlated: bool = False  # whether a few directions have most of the variance
    vectors: Floats | None = None  # (cells, d): a real grid with these shares and a variance of 1

    @property
    def grid(self) -> Grid:
        levels = (list(map(str, range(size))) for size in self.sizes.values())
        return Grid(tuple(self.sizes), tuple(levels))

    @property
    def truth(self) -> dict[str, float]:
        names = map(self.grid.name, terms.parse(self.formula, self.grid.factors))
        shares = {name: self.shares.get(name, 0) for name in names}
        return shares | {"(higher)": round(1 - sum(shares.values()), 12)}

    def tokens(self, seed: int) -> tuple[Int64s, Floats]:
        """Each token's position in the grid, and its vector."""
        rng, grid = np.random.default_rng(seed), self.grid
        if self.vectors is not None:  # the noise has the covariance of the vectors
            positions = np.repeat(np.arange(grid.size), self._counts(rng))
            mixing = np.linalg.qr(self.vectors, "r") * np.sqrt(self.noise / grid.size)
            noise = rng.normal(size=(len(positions), len(mixing))) @ mixing
            return positions, self.vectors[positions] + noise
        spectrum = 1 / np.arange(1, self.dimension + 1) ** (2 * self.are_correlated)
        rotation = np.linalg.qr(rng.normal(size=(self.dimension, self.dimension)))[0]
        mixing = np.sqrt(spectrum / spectrum.sum())[:, None] * rotation
        positions = np.repeat(np.arange(grid.size), self._counts(rng))
        codes = np.unravel_index(positions, grid.shape)
        vectors = rng.normal(size=(len(positions), self.dimension)) @ mixing
        vectors *= np.sqrt(self.noise * self._noisiness(codes, rng))[:, None]
        for name, share in self.shares.items():
            subset = grid.subset(name)
            part = rng.normal(size=(*grid.subgrid(subset).shape, self.dimension)) @ mixing
            if name == "lemma":
                part *= np.sqrt(np.linspace(1, self.rarest, len(part)))[:, None]
            for axis in range(len(subset)):
                part -= part.mean(axis, keepdims=True)
            part *= np.sqrt(share / np.square(part).sum(-1).mean())
            vectors += part[tuple(codes[axis] for axis in subset)]
        return positions, vectors + MEAN

    def _counts(self, rng: np.random.Generator) -> Int64s:
        """Every factor's values follow Zipf's law."""
        rates = 1 / (np.indices(self.grid.shape) + 1).prod(0).ravel()
        if self.missing != "rare":
            counts = np.ceil(200 * rates) if self.missing == "random" else rng.zipf(2, len(rates))
            return counts.astype(int).clip(max=1000) * (rng.random(len(rates)) < OBSERVED)
        scale = optimize.brentq(lambda s: 1 - np.exp(-s * rates).mean() - OBSERVED, 0, 1e9)
        return rng.poisson(scale * rates)

    def _noisiness(self, codes: tuple[Int64s, ...], rng: np.random.Generator) -> Floats:
        """Each token's variance, against the usual."""
        n_lemmas, n_cases, *_ = self.grid.shape
        if self.noisier == "lemmas":
            return rng.lognormal(-0.25, 0.7, n_lemmas)[codes[0]]
        if self.noisier == "rare":
            return 0.5 + codes[0] / n_lemmas
        if self.noisier == "cases":
            return 0.5 + 2 * codes[1] / n_cases
        return np.ones(len(codes[0]))


USUAL = Planted()
DESIGNS = {
    "missing as rare": USUAL,
    "missing at random": replace(USUAL, missing="random"),
    "counts at random": replace(USUAL, missing="unrelated"),
    "additive": replace(USUAL, shares=ADDITIVE),
    "additive, at random": replace(USUAL, shares=ADDITIVE, missing="random"),
    "no lemma effect": replace(USUAL, shares={"Case": 0.5, "Number": 0.3, "lemma:Case": 0.2}),
    "lemma:Number": replace(USUAL, shares=MAIN | {"lemma:Number": 0.2}),
    "noisy lemmas": replace(USUAL, noisier="lemmas"),
    "noisy rare lemmas": replace(USUAL, noisier="rare"),
    "noisy rare cases": replace(USUAL, noisier="cases"),
    "noisy cases, at random": replace(USUAL, noisier="cases", missing="random"),
    "smaller rare lemmas": replace(USUAL, rarest=0.7, missing="random"),
    "larger rare lemmas": replace(USUAL, rarest=3),
    "four times the noise": replace(USUAL, noise=4),
    "correlated": replace(USUAL, are_correlated=True),
    "correlated, additive": replace(USUAL, are_correlated=True, shares=ADDITIVE),
    "256 coordinates": replace(USUAL, dimension=256, shares=ADDITIVE, noisier="lemmas"),
    "50 lemmas": replace(USUAL, sizes=USUAL.sizes | {"lemma": 50}),
    "50 noisy lemmas": replace(USUAL, sizes=USUAL.sizes | {"lemma": 50}, dimension=8, noise=4),
    "2,000 lemmas": replace(USUAL, sizes=USUAL.sizes | {"lemma": 2000}),
    "20 × 15 values": Planted({"a": 20, "b": 15}, {"a": 0.5, "b": 0.3, "a:b": 0.2}, "a + b"),
    "40 × 30 values": Planted({"a": 40, "b": 30}, {"a": 0.5, "b": 0.3, "a:b": 0.2}, "a + b", 16),
    "200 × 300 values": Planted({"a": 200, "b": 300}, {"a": 0.5, "b": 0.3, "a:b": 0.2}, "a + b"),
}


def statistics(grid: Grid, positions: Int64s, vectors: Floats) -> CellStatistics:
    observed, of_token, counts = np.unique(positions, return_inverse=True, return_counts=True)
    means = group_means(vectors, of_token, len(observed))
    scatter = np.bincount(of_token, np.square(vectors - means[of_token]).sum(1)).astype(float)
    codes = np.stack(np.unravel_index(observed, grid.shape), 1)
    return CellStatistics(grid, codes, counts, means, scatter)


def design_of(cells: CellStatistics, asked: list[Subset]) -> Design:
    design = Design(cells.grid, cells.codes, cells.counts)
    return with_terms(design.only(np.ones(len(cells.counts), bool)), asked)


def trial(planted: Planted, seed: int) -> Floats:
    """(3, components): each share's error, whether its interval holds the truth, and its width."""
    cells = statistics(planted.grid, *planted.tokens(seed))
    design = design_of(cells, terms.parse(planted.formula, cells.grid.factors))
    found = LayerFit(cells, design, seed).shares(resamples=200, permutations=0).columns
    low, share, high = (
        np.array(found[name][1:], float) for name in ("share_low", "share", "share_high")
    )
    truth = np.array(list(planted.truth.values()))
    holds = np.where(np.isnan(share), np.nan, (low <= truth) & (truth <= high))
    return np.array([share - truth, holds, high - low])


def oracle(planted: Planted, seed: int) -> Floats:
    """(components,): the errors of maximum likelihood, which is about the best that can be done.

    It is told the mean, the noise, which components there are, and that rare values are like
    common ones. Fisher's scoring starts from the truth.
    """
    grid = planted.grid
    cells = statistics(grid, *planted.tokens(seed))
    of_factors = [
        (size * (values[:, None] == values) - 1) / (size - 1)
        for size, values in zip(grid.shape, cells.codes.T, strict=True)
    ]
    kernels = np.array(
        [np.prod([of_factors[axis] for axis in grid.subset(name)], 0) for name in planted.shares]
    )
    noise, centred = np.diag(planted.noise / cells.counts), cells.means - MEAN
    variances = np.array(list(planted.shares.values()))
    for _ in range(3):
        precision = np.linalg.inv(np.tensordot(variances, kernels, 1) + noise)
        slopes = precision @ kernels
        information = np.einsum("aij,bji->ab", slopes, slopes)
        scores = np.einsum("aij,ji->a", slopes, precision @ (centred @ centred.T - noise))
        variances = np.linalg.solve(information, scores).clip(1e-4)
    shares = dict(zip(planted.shares, variances / variances.sum(), strict=True))
    found = [shares.get(name, 0) for name in list(planted.truth)[:-1]]
    return np.array([*found, 1 - sum(found)]) - list(planted.truth.values())


def of_real_verbs(path: str) -> Planted:
    """MiniLM's vectors for a UniMorph table that has every cell, without its imperatives."""
    run = syntope.embed(
        path, grid_format="unimorph", without_features="IMP", model=MODEL, ray="off"
    )
    sizes = dict(run.table("factors")["factor"].value_counts().rows())
    sizes = {factor: sizes[factor] for factor in run.metrics["factors"]}
    vectors = np.array(run.table("vectors").sort("position")["vector"].to_list())
    vectors = (vectors - vectors.mean(0)) / np.sqrt(vectors.var(0).sum())
    whole = syntope.interactions(vectors.reshape(*sizes.values(), -1), list(sizes))
    return Planted(sizes, whole.shares, "lemma + features + person*number", vectors=vectors)


def accuracy(designs: dict[str, Planted], n_draws: int) -> None:
    print(f"{'':24} {'':12} truth    bias  |error|  holds  width  withheld")
    for name, planted in designs.items():
        trials = np.array([trial(planted, seed) for seed in range(n_draws)])
        for (component, truth), each in zip(planted.truth.items(), trials.T, strict=True):
            bias, holds, width = np.nanmean(each, 1)
            error = np.nanmean(abs(each[0]))
            print(
                f"{name:24} {component:12} {truth:5.2f}  {bias:6.3f}  {error:7.3f}"
                f"  {holds:5.2f}  {width:5.3f}  {np.isnan(each[0]).sum():8}"
            )


def speed() -> None:
    """CPU seconds for one layer of 768 coordinates, on cells that are all noise."""
    rng = np.random.default_rng(0)
    for sizes, formula, n_tokens in [
        ({"lemma": 20_000, "Case": 6, "Number": 2}, "lemma + Case*Number", 300_000),
        ({"adjective": 2000, "noun": 4000}, "adjective + noun", 20_000),
        ({"adjective": 10_000, "noun": 20_000}, "adjective + noun", 100_000),
    ]:
        grid = Planted(sizes).grid
        rates = [1 / np.arange(1, size + 1) for size in grid.shape]
        drawn = np.stack([rng.choice(len(p), n_tokens, p=p / p.sum()) for p in rates], 1)
        codes, counts = np.unique(drawn, axis=0, return_counts=True)
        means = rng.standard_normal((len(codes), 768), np.float32)
        cells = CellStatistics(grid, codes, counts, means, 500 * (counts - 1).astype(float))
        times = [time.process_time()]
        design = design_of(cells, asked := terms.parse(formula, grid.factors))
        times.append(time.process_time())
        fit = LayerFit(cells, design, 0)
        fit.shares(200, 0), fit.singular_values(), fit.of_cells(())
        times.append(time.process_time())
        held = folds.Holdout(Design(grid, codes, counts), asked[1:], 0, np.arange(len(codes)))
        holdout.predict(cells, folds.of_items(held, 5, 0))
        once, layer, five_folds = np.diff([*times, time.process_time()])
        print(
            f"{formula}, {grid.shape}, {len(codes):,} cells: {once:.1f} s for the design, "
            f"{layer:.1f} s a layer, {five_folds:.1f} s for five folds"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", nargs="*", metavar="DESIGN", help="; ".join(DESIGNS))
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--real", metavar="UNIMORPH")
    parser.add_argument("--oracle", action="store_true", help="for designs with equal noise")
    parser.add_argument("--speed", action="store_true")
    options = parser.parse_args()
    if options.speed:
        speed()
    elif options.oracle:
        for name in options.designs:
            errors = [oracle(DESIGNS[name], seed) for seed in range(options.draws)]
            print(f"{name:24} mean error of the worst component {np.abs(errors).mean(0).max():.3f}")
    elif options.real:
        real = of_real_verbs(options.real)
        accuracy({each: replace(real, missing=each) for each in ("rare", "random")}, options.draws)
    else:
        accuracy({name: DESIGNS[name] for name in options.designs or DESIGNS}, options.draws)
