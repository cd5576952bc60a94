"""Classes and taggers that read a pretrained model: their quality, time and memory.

    python benchmarks/in_context.py [--parts PART ...] [--model M] [--keep FOLDER]

The labels are simulated: they are sentences of a treebank, and the other sentences judge.
"""

import argparse
import lzma
import sys
import tempfile
from functools import cache
from itertools import chain
from pathlib import Path
from statistics import fmean
from typing import Any
from unittest.mock import patch

import numpy as np
import plain_model
from generated import kept_corpus
from measure import corpora, row, verdicts, watch
from measure import syntope as timed_command
from simulated_labels import Treebank, read_treebank

import syntope

Options = dict[str, Any]  # those that every job gets

TUNED_ON, HELD_OUT = ["fr_gsd", "fi_tdt", "en_ewt"], ["ru_taiga", "ko_kaist"]
EWT_TOKENS = 45_000
SEEDS = (0, 1)


@cache
def treebank(name: str) -> Treebank:
    """A whole treebank, or of EWT the first sentences."""
    whole = read_treebank(name)
    ends = np.cumsum([len(sentence) for sentence in whole.sentences])
    return (
        whole.split(range(np.searchsorted(ends, EWT_TOKENS) + 1))[0] if name == "en_ewt" else whole
    )


def file_of(name: str, folder: Path) -> Path:
    """The same as CoNLL-U. The file is kept, so that a store's cache still knows it."""
    path = folder / f"{name}.conllu"
    if not path.exists():
        text = lzma.decompress((corpora() / f"{name}.conllu.xz").read_bytes()).decode()
        blocks = text.split("\n\n")[: len(treebank(name).sentences)]
        path.write_text("".join(f"{block}\n\n" for block in blocks))
    return path


def induced(path: Path, **options: Any) -> dict[str, float]:
    metrics = syntope.induce(path, gold=path, **options).metrics
    names = ("many_to_one", "v_measure", "ambiguous_many_to_one")
    return {name: 100 * metrics[name] for name in names}


def classes(folder: Path, model: str, options: Options) -> None:
    print("\nK = 17, against UPOS")
    row("", "V-measure", "with the model", "Ambiguous words, many-to-one", "with the model")
    v_measures = {}
    for name in TUNED_ON + HELD_OUT:
        path = file_of(name, folder)
        both = [induced(path, classes=17, model=each, **options) for each in (None, model)]
        v_measures[name] = [each["v_measure"] for each in both]
        on_ambiguous = [each["ambiguous_many_to_one"] for each in both]
        row(name, *(f"{figure:.1f}" for figure in v_measures[name] + on_ambiguous))
    mean = fmean(v_measures[name][1] for name in TUNED_ON)
    gains = {name: v_measures[name][1] - v_measures[name][0] for name in HELD_OUT}
    verdicts({f"A mean of 68 on the first three ({mean:.1f})": mean >= 68})
    verdicts({f"6 points more on {name}": gain >= 6 for name, gain in gains.items()})

    print("\nK = 45, against EWT's XPOS")
    fine = options | {"classes": 45, "gold_column": "xpos"}
    path = file_of("en_ewt", folder)
    others = {each: induced(path, objective=each, **fine) for each in ("abstraction", "ci")}
    own = induced(path, model=model, **fine)
    row("", *own)
    for name, figures in (others | {"--model": own}).items():
        row(name, *(f"{figure:.1f}" for figure in figures.values()))
    for metric in ("many_to_one", "v_measure"):
        best = max(figures[metric] for figures in others.values())
        verdicts({f"3 points more in {metric}": own[metric] >= best + 3})


def taggers(folder: Path, model: str, options: Options) -> None:
    print("\n400 tagged tokens")
    row(
        "",
        "Plain",
        "With the model",
        "Regression",
        "Ambiguous",
        "with the model",
        "Estimate",
        "Weight",
    )
    means = {}
    for name in [*TUNED_ON, "zu_masakhane"]:
        gold, path = treebank(name), file_of(name, folder)
        vectors = plain_model.middle_layer(model, gold.sentences)
        draws = []
        for seed in SEEDS:
            labelled, rest = gold.draw(400, seed)
            plain, own = (
                syntope.train(path, labels=labelled.as_labels(), model=each, **options)
                for each in (None, model)
            )
            tags = [run.tagger().tag_sentences(rest.sentences) for run in (plain, own)]
            draws.append(
                [
                    *map(rest.accuracy, tags),
                    rest.accuracy(plain_model.regression(vectors, labelled, rest.sentences)),
                    *map(rest.ambiguous_accuracy, tags),
                    100 * (own.metrics["estimated_accuracy"] or np.nan),
                    100 * own.metrics["model_weight"],
                ]
            )
        means[name] = np.mean(draws, axis=0)
        row(name, *(f"{figure:.1f}" for figure in means[name]))
    mean = fmean(means[name][1] for name in TUNED_ON)
    verdicts(
        {
            f"A mean of 90 on the first three ({mean:.1f})": mean >= 90,
            "Above the regression on each": all(means[n][1] > means[n][2] for n in TUNED_ON),
            "No harm on Zulu": means["zu_masakhane"][1] >= means["zu_masakhane"][0],
        }
    )


def precision(folder: Path, model: str, options: Options) -> None:
    """The arithmetic that `--dtype auto` takes on a GPU, here on any device."""
    from syntope_core.tagging.in_context.layer_reader import LayerReader

    print("\nTags with matrices multiplied in 16 bits")
    row("", "Tokens", "Other tags", "The largest change of a probability")
    for name in ("en_ewt", "fi_tdt"):
        gold = treebank(name)
        (learnt, rest), given = gold.draw(4000, 0), options | {"model": model, "dtype": "float32"}
        labels, judged = learnt.draw(400, 0)[0].as_labels(), rest.draw(4000, 0)[0].sentences
        runs = {
            "train": syntope.train(learnt.sentences, labels=labels, **given),
            "induce": syntope.induce(learnt.sentences, classes=17, **given),
        }
        for kind, run in runs.items():
            tagger, both = run.tagger(), []
            for in_16_bits in (False, True):
                with patch.object(LayerReader, "takes_16_bits", in_16_bits):
                    both.append(list(chain(*tagger.tag_with_probabilities(judged))))
            pairs = list(zip(*both, strict=True))
            change = max(abs(a.probability - b.probability) for a, b in pairs)
            row(
                f"{name}, {kind}",
                len(pairs),
                sum(a.tag != b.tag for a, b in pairs),
                f"{change:.3f}",
            )


def time(folder: Path, model: str, options: Options) -> None:
    """Commands from an empty store. Speed drifts, so the plain pass runs first and last."""
    text = folder / "ewt.txt"
    text.write_text("".join(" ".join(forms) + "\n" for forms in treebank("en_ewt").sentences))
    plain_pass = [sys.executable, plain_model.__file__, model, text]
    plain = [watch(plain_pass).seconds]
    induce = ["induce", text, "--classes", 17, "--model", model, "--ray"]
    own = {ray: timed_command(*induce, ray)[0].seconds for ray in ("off", "local")}
    plain.append(watch(plain_pass).seconds)
    print(f"\nA plain pass over {EWT_TOKENS:,} tokens: {plain[0]:.0f} s, and {plain[1]:.0f} s")
    for ray, seconds in own.items():
        ratio = seconds / fmean(plain)
        verdicts({f"--ray {ray}: {seconds:.0f} s, {ratio:.2f} times as long": ratio <= 1.5})


def memory(folder: Path, model: str, options: Options) -> None:
    """The generated corpus has ever more words, and `induce` alone shows what those need."""
    plain_model.save_tiny(folder / "tiny")
    print("\nPeak memory with a tiny model, on 2 workers")
    row("Tokens", "Words", "induce", "induce --model", "Its time")
    for millions in (1, 10):
        induce = [
            "induce",
            kept_corpus(millions),
            "--classes",
            45,
            "--ray",
            "local",
            "--workers",
            2,
        ]
        alone, _ = timed_command(*induce)
        own, result = timed_command(*induce, "--model", folder / "tiny")
        peaks = (f"{each.peak_bytes / 1e9:.2f} GB" for each in (alone, own))
        row(
            f"{millions} million", f"{result['metrics']['types']:,}", *peaks, f"{own.seconds:.0f} s"
        )


PARTS = {part.__name__: part for part in (classes, taggers, precision, time, memory)}


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--model", default="bert-base-multilingual-cased")
    parser.add_argument("--keep", help="a folder that keeps the model's vectors for the next run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(arguments.keep or scratch)
        folder.mkdir(exist_ok=True)
        options = {"store": folder / "store", "ray": "off", "progress": False}
        for part in arguments.parts:
            PARTS[part](folder, arguments.model, options)


if __name__ == "__main__":
    main()
