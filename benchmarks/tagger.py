"""Taggers from a few labels, on nine treebanks: their accuracy and their speed.

    python benchmarks/tagger.py [--parts PART ...] [--treebanks NAME ...] [--keep FOLDER]

The answers are simulated. A corpus is a treebank without its tags, which only answer the
questions and judge. The comparison with CRFsuite needs `pip install python-crfsuite`, and
brown-cluster's `wcluster` on PATH.
"""

import argparse
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from math import nan
from pathlib import Path
from statistics import fmean, median
from typing import Any

import crfsuite_peer
from crfsuite_peer import CrfTagger
from measure import TREEBANKS, corpora, row
from simulated_labels import Sentences, Treebank, read_treebank

import syntope

Figures = dict[str, float]
Options = dict[str, Any]  # those that every job gets

ALL_TREEBANKS = [*TREEBANKS, "sw_masakhane", "yo_masakhane", "zu_masakhane"]
RAW_TEXT = {"ru_taiga": "ru_prose", "fr_gsd": "fr_novels"}
ROUNDS = 4
WORDS_A_ROUND = 50
SEEDS = (0, 1)
TIMINGS = 5


def train_by_asking(
    gold: Treebank,
    options: Options,
    raw_text: Path | None = None,
    wrong_share: float = 0.0,
    seed: int = 0,
) -> syntope.Run:
    """Answer the rounds of questions about a treebank's words, and train on the answers."""
    corpus = [*gold.sentences, raw_text] if raw_text else gold.sentences
    target = gold.sentences if raw_text else []
    rng = random.Random(seed)
    labels: dict[str, str] = {}
    for _ in range(ROUNDS):
        asked = syntope.ask(corpus, target=target, labels=labels, words=WORDS_A_ROUND, **options)
        labels |= gold.answer(asked.table("questions")["word"].to_list(), wrong_share, rng)
    return syntope.train(corpus, labels=labels, **options)


def judge(run: syntope.Run, gold: Treebank) -> Figures:
    """A train run's accuracy, that of its exported file, and how well the run estimated it."""
    accuracy = gold.accuracy(run.tagger().tag_sentences(gold.sentences))
    with tempfile.TemporaryDirectory() as folder:
        run.export(file := Path(folder, "tagger"), "tagger")
        of_file = gold.accuracy(syntope.Tagger.load(file).tag_sentences(gold.sentences))
    estimate, low, high = (
        100 * (run.metrics[f"estimated_accuracy{end}"] or nan) for end in ("", "_low", "_high")
    )
    return {
        "Accuracy": accuracy,
        "Exported file": of_file,
        "Estimate": estimate,
        "Error of the estimate": abs(estimate - accuracy),
        "Width of its range": high - low,
        "Truth in the range, %": 100 * (low <= accuracy <= high),
    }


def train_peer(name: str, labelled: Treebank, options: Options) -> CrfTagger | None:
    """CRFsuite, with Brown clusters from the whole treebank without its tags."""
    if not crfsuite_peer.is_installed():
        return None
    folder = Path(options["store"]).parent / "brown" / name
    return CrfTagger(labelled, crfsuite_peer.brown_paths(read_treebank(name).sentences, folder))


def from_sentences(name: str, labelled: Treebank, rest: Treebank, options: Options) -> Figures:
    """Train both taggers on the same tagged sentences, and judge them on the rest."""
    run = syntope.train(read_treebank(name).sentences, labels=labelled.as_labels(), **options)
    figures = judge(run, rest)
    if peer := train_peer(name, labelled, options):
        figures["CRFsuite"] = rest.accuracy(peer.tag_sentences(rest.sentences))
    return figures


def averaged(draws: Sequence[Figures]) -> Figures:
    return {figure: fmean(draw[figure] for draw in draws) for figure in draws[0]}


def words(name: str, options: Options) -> Figures:
    gold = read_treebank(name)
    return judge(train_by_asking(gold, options), gold)


def wrong_answers(name: str, options: Options) -> Figures:
    gold = read_treebank(name)
    runs = [train_by_asking(gold, options, wrong_share=0.1, seed=seed) for seed in SEEDS]
    return averaged([judge(run, gold) for run in runs])


def tagged_tokens(n_tokens: int, name: str, options: Options) -> Figures:
    draws = [read_treebank(name).draw(n_tokens, seed) for seed in SEEDS]
    return averaged([from_sentences(name, labelled, rest, options) for labelled, rest in draws])


def new_text(name: str, options: Options) -> Figures:
    """Every other sentence is the corpus, and gives the answers. The tagger never sees the rest."""
    corpus, unseen = read_treebank(name).every(2)
    run = train_by_asking(corpus, options)
    on_new_text = judge(run, unseen)
    return {
        "In the corpus": judge(run, corpus)["Accuracy"],
        "New text": on_new_text["Accuracy"],
        "New text, exported file": on_new_text["Exported file"],
    }


def whole_treebank(name: str, options: Options) -> Figures:
    held_out, labelled = read_treebank(name).every(10)
    return from_sentences(name, labelled, held_out, options)


def with_raw_text(name: str, options: Options) -> Figures:
    gold = read_treebank(name)
    return judge(train_by_asking(gold, options, corpora() / f"{RAW_TEXT[name]}.txt.xz"), gold)


def thousands_a_second(tagger: syntope.Tagger | CrfTagger, sentences: Sentences) -> float:
    """Thousands of tokens tagged for each second of CPU time."""
    began = time.process_time()
    tagger.tag_sentences(sentences)
    return sum(map(len, sentences)) / (time.process_time() - began) / 1000


def milliseconds_to_load(file: Path) -> float:
    """All the CPU time of a new Python process that imports syntope and loads a tagger."""
    program = "import sys, syntope; syntope.Tagger.load(sys.argv[1])"
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-c", program, file], check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1000 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def speed(name: str, options: Options) -> Figures:
    """Tag the whole treebank after 2,000 tagged tokens. The taggers take turns, as speed drifts."""
    gold = read_treebank(name)
    labelled, _ = gold.draw(2000, seed=0)
    run = syntope.train(gold.sentences, labels=labelled.as_labels(), **options)
    peer = train_peer(name, labelled, options)
    turns = []
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "tagger")
        run.tagger().save(file)
        for _ in range(TIMINGS):
            turn = {"Loading, ms": milliseconds_to_load(file)}
            turn["syntope"] = thousands_a_second(syntope.Tagger.load(file), gold.sentences)
            if peer:
                turn["CRFsuite"] = thousands_a_second(peer, gold.sentences)
            turns.append(turn)
    figures = {figure: median(turn[figure] for turn in turns) for figure in turns[0]}
    if peer:
        figures["Ratio"] = figures["syntope"] / figures["CRFsuite"]
    return figures


def timed(job: Callable[..., syntope.Run], **options: Any) -> tuple[syntope.Run, str]:
    """A job's run, and its wall-clock and CPU time."""
    began, cpu_began = time.perf_counter(), time.process_time()
    run = job(**options)
    seconds, cpu_seconds = time.perf_counter() - began, time.process_time() - cpu_began
    return run, f"{seconds:.1f} s ({cpu_seconds:.1f} s of CPU)"


def rounds_on_novels(options: Options) -> None:
    """Time each round on EWT plus the novels. An empty store makes the first induce the classes."""
    gold = read_treebank("en_ewt")
    labels: dict[str, str] = {}
    print("\nRounds on EWT plus the novels")
    row("Round", "ask", "train", "Accuracy", "Estimate")
    with tempfile.TemporaryDirectory() as store:
        shared = options | {
            "store": store,
            "corpus": [*gold.sentences, corpora() / "novels.txt.xz"],
        }
        for number in range(1, ROUNDS + 1):
            asked, ask_time = timed(
                syntope.ask, target=gold.sentences, labels=labels, words=WORDS_A_ROUND, **shared
            )
            labels |= {word: gold.commonest_tags[word] for word in asked.table("questions")["word"]}
            trained, train_time = timed(syntope.train, labels=labels, **shared)
            figures = judge(trained, gold)
            row(
                number,
                ask_time,
                train_time,
                f"{figures['Accuracy']:.1f}",
                f"{figures['Estimate']:.1f}",
            )


# The parts that give a column of figures for each treebank, with their titles.
TABLES: dict[str, tuple[str, Callable[[str, Options], Figures]]] = {
    "words": ("200 words that ask chose", words),
    "wrong": ("200 words, a tenth of the answers wrong", wrong_answers),
    "400": ("400 tagged tokens", partial(tagged_tokens, 400)),
    "2000": ("2,000 tagged tokens", partial(tagged_tokens, 2000)),
    "new": ("200 words, with half of the treebank as the corpus", new_text),
    "whole": ("Nine sentences in ten as labels", whole_treebank),
    "raw": ("200 words, with raw text added to the corpus", with_raw_text),
    "speed": ("Loading, and thousands of tokens a second, by CPU time", speed),
}
PARTS = [*TABLES, "novels"]


def print_table(part: str, treebanks: list[str], options: Options) -> None:
    title, measure = TABLES[part]
    names = [name for name in treebanks if part != "raw" or name in RAW_TEXT]
    if not names:
        print(f"\nSkipped {part}: only {' and '.join(RAW_TEXT)} have raw text.")
        return
    columns = [measure(name, options) for name in names]
    columns.append(averaged(columns))
    print(f"\n{title}")
    row("", *names, "Mean")
    for figure in columns[0]:
        row(figure, *(f"{column[figure]:.1f}" for column in columns))


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--treebanks", nargs="+", choices=ALL_TREEBANKS, default=ALL_TREEBANKS)
    parser.add_argument("--keep", help="a folder that keeps the word classes for the next run")
    arguments = parser.parse_args()
    if not crfsuite_peer.is_installed():
        print("CRFsuite is left out: it needs pip install python-crfsuite, and wcluster on PATH.")
    with tempfile.TemporaryDirectory() as scratch:
        options = {"store": f"{arguments.keep or scratch}/store", "ray": "off", "progress": False}
        for part in arguments.parts:
            if part in TABLES:
                print_table(part, arguments.treebanks, options)
            else:
                rounds_on_novels(options)


if __name__ == "__main__":
    main()
