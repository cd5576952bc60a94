"""How close a tagger's estimate comes to its accuracy on new text.

    python benchmarks/estimate.py [--languages NAME ...] [--keep FOLDER]

The labels are simulated, except for Malagasy. A row has the accuracy, the estimate and its range.
"""

import argparse
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from statistics import fmean

from measure import TREEBANKS, row, verdicts
from simulated_labels import MASAKHANE, read_malagasy
from simulated_loop import Language, Words, load

from syntope_core.tagging.learning.estimate import estimate_accuracy
from syntope_core.tagging.learning.training import Training

MOST_ERROR, LEAST_COVERAGE = 2.0, 0.9
Outcome = tuple[float, float, bool]  # the error, the range's width, whether it holds the truth


def simulated(language: Language) -> Iterator[tuple[str, Training]]:
    words: Words = []
    for _ in range(4):
        words = language.more_words(words, [], 50)
    few, many = (language.known.draw(n, 0)[0].as_labels() for n in (400, 2000))
    yield "50 words", language.train(words[:50], [])
    yield "200 words", (of_words := language.train(words, []))
    other_tags = language.other_tags([word for word, _ in words])
    yield "200 words with all their tags", language.train(words + other_tags, [])
    yield "400 tokens", language.train([], few)
    yield "2,000 tokens", language.train([], many)
    corrected = language.corrected(of_words, 1000)
    yield "200 words, and 1,000 tokens from ask", language.train(words, corrected)


def real(language: Language) -> Iterator[tuple[str, Training]]:
    for hours in (1, 2, 4):
        words = list(chain.from_iterable(read_malagasy(f"words-{hours}h")))
        sentences = read_malagasy(f"sentences-{hours}h")
        yield "words", language.train(words, [])
        yield "sentences", language.train([], sentences)
        yield "both", language.train(words, sentences)


def summarise(name: str, outcomes: list[Outcome]) -> tuple[float, float]:
    errors, widths, are_held = zip(*outcomes, strict=True)
    error, coverage = fmean(map(abs, errors)), fmean(are_held)
    figures = (f"{each:.1f}" for each in (error, fmean(errors), fmean(widths)))
    row(name, *figures, f"{sum(are_held)} of {len(are_held)}")
    return error, coverage


def report(names: list[str], stores: Path) -> None:
    outcomes: defaultdict[tuple[str, str], list[Outcome]] = defaultdict(list)
    for name in names:
        language = load(name, stores)
        group = "MasakhaPOS" if name in MASAKHANE else "Treebanks" if name in TREEBANKS else name
        for labels, training in (real if name == "malagasy" else simulated)(language):
            truth, it = language.accuracy(training), estimate_accuracy(language.profile, training)
            estimate, low, high = 100 * it.accuracy, 100 * it.low, 100 * it.high
            row(name, labels, *(f"{each:.1f}" for each in (truth, estimate, low, high)), *it.doubts)
            outcomes[group, labels].append((estimate - truth, high - low, low <= truth <= high))

    print()
    row("", "Mean error", "Too high by", "Width of the range", "Truth in the range")
    for key, of_labels in outcomes.items():
        summarise(", ".join(key), of_labels)
    if judged := [it for key in outcomes if key[0] != "MasakhaPOS" for it in outcomes[key]]:
        error, coverage = summarise("Treebanks and Malagasy", judged)
        verdicts({"Mean error": error <= MOST_ERROR, "The range": coverage >= LEAST_COVERAGE})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--languages", nargs="+", default=[*TREEBANKS, "malagasy", *MASAKHANE])
    parser.add_argument("--keep", help="a folder that keeps the word classes for the next run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        report(arguments.languages, Path(arguments.keep or scratch))
