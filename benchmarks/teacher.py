"""A tagger that a pretrained model has taught, beside one that keeps the model, on new text.

    python benchmarks/teacher.py [--model M] [--dtype D] [--keep FOLDER] [treebank ...]

The corpus is a treebank's first three quarters, and the last quarter judges. The labels are
simulated: they are 400 tokens of the corpus's sentences, with their gold tags.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from measure import row, verdicts
from simulated_labels import read_treebank

import syntope

SEEDS = (0, 1, 2)
COLUMNS = ["train", "--model", "--teacher", "Its exported file", "Its estimate", "In its range"]


def measure(name: str, seed: int, model: dict[str, str], folder: Path) -> list[float]:
    whole = read_treebank(name)
    known, new = whole.split(range(len(whole.sentences) * 3 // 4))
    labels = known.draw(400, seed)[0].as_labels()

    def train(**options: Any) -> syntope.Run:
        where = {"store": folder / "store", "ray": "off", "progress": False}
        return syntope.train(known.sentences, labels=labels, **where, **options)

    runs = [train(), train(**model), train(teacher=model["model"], dtype=model["dtype"])]
    runs[-1].tagger().save(folder / "student.tagger", overwrite=True)
    taggers = [*(run.tagger() for run in runs), syntope.Tagger.load(folder / "student.tagger")]
    accuracies = [new.accuracy(tagger.tag_sentences(new.sentences)) for tagger in taggers]
    estimate, low, high = (
        100 * runs[-1].metrics[f"estimated_accuracy{end}"] for end in ("", "_low", "_high")
    )
    return [*accuracies, estimate, 100.0 * (low <= accuracies[2] <= high)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("treebanks", nargs="*", default=["fi_tdt", "fr_gsd"])
    parser.add_argument("--model", default="google-bert/bert-base-multilingual-cased")
    parser.add_argument("--dtype", default="auto")
    parser.add_argument("--keep", help="a folder that keeps the model's vectors for the next run")
    arguments = parser.parse_args()
    model = {"model": arguments.model, "dtype": arguments.dtype}
    row("", *COLUMNS)
    losses = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(arguments.keep or scratch)
        for name in arguments.treebanks:
            means = np.mean([measure(name, seed, model, folder) for seed in SEEDS], axis=0)
            row(name, *(f"{figure:.1f}" for figure in means))
            losses.append(means[1] - means[2])
    verdicts({f"Within 3 points of --model ({np.mean(losses):.1f})": bool(np.mean(losses) <= 3)})


if __name__ == "__main__":
    main()
