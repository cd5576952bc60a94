"""A run's classifier and eraser on real tokens, beside scikit-learn and an orthogonal projection.

python benchmarks/factors.py [--treebank en_ewt] [--model sentence-transformers/all-MiniLM-L6-v2]

One token of each noun, verb, adjective and adverb is embedded in its sentence. Their tags are
decomposed for two thirds of the lemmas, or fewer, and the other lemmas are the test.
"""

import argparse
import tempfile

import numpy as np
import polars as pl
from measure import corpora, row, verdicts
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression

import syntope


def vectors_of(tokens: pl.DataFrame) -> np.ndarray:
    return np.array(tokens["vector"].to_list())


def compare(fitted: pl.DataFrame, new: pl.DataFrame, store: str) -> tuple[float, float]:
    """Print a row, and return the classifier's lead and the probe's lead over chance."""
    run = syntope.decompose(fitted.select("tag", "vector"), store=store, ray="off", progress=False)
    x, tags, unseen = vectors_of(fitted), fitted["tag"].to_numpy(), vectors_of(new)
    ours = (run.classifier("tag")(unseen) == new["tag"].to_numpy()).mean()
    plain, shrunk = (
        LinearDiscriminantAnalysis(**options).fit(x, tags).score(unseen, new["tag"])
        for options in ({}, {"solver": "lsqr", "shrinkage": "auto"})
    )
    eraser = run.eraser("tag")
    erased, centred = eraser(x), unseen - eraser.mean
    probe = LogisticRegression(max_iter=1000).fit(erased, tags).score(erased, tags)
    chance = np.unique(tags, return_counts=True)[1].max() / len(tags)
    moved = (
        np.square(shift).sum() / np.square(centred).sum()
        for shift in (eraser(unseen) - unseen, centred @ eraser.remove.T)
    )
    row(f"{len(x):,}", *(f"{100 * n:.1f}" for n in (ours, plain, shrunk, probe, chance, *moved)))
    return ours - plain, probe - chance


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--treebank", default="en_ewt")
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as store:
        embedded = syntope.embed(
            corpora() / f"{arguments.treebank}.conllu.xz",
            match='[tag="NOUN|VERB|ADJ|ADV"]',
            factors=["lemma", "tag"],
            max_per_cell=1,
            model=arguments.model,
            store=store,
            ray="off",
            progress=False,
        )
        cell = pl.col("cell").list
        tokens = embedded.table("vectors").select("vector", lemma=cell.first(), tag=cell.last())
        tokens = tokens.sample(fraction=1, shuffle=True, seed=0)
        is_new = pl.col("lemma").rank("dense") % 3 == 0
        fitted, new = tokens.filter(~is_new), tokens.filter(is_new)
        row("Rows", "Classifier", "LDA", "Shrunk LDA", "Probe", "Chance", "Moved", "Projected")
        sizes = 100, embedded.metrics["dimension"], len(fitted)
        leads, above_chance = zip(*(compare(fitted[:n], new, store) for n in sizes), strict=True)
    verdicts(
        {
            "As accurate as a linear discriminant": min(leads) >= 0,
            "After erasing, a probe is at chance": max(above_chance) <= 0,
        }
    )


if __name__ == "__main__":
    main()
