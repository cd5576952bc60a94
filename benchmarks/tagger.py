"""Taggers on text that is not in their corpus: their accuracy and their speed.

    python benchmarks/tagger.py [--parts PART ...] [--languages NAME ...] [--keep FOLDER]

The labels are simulated from gold tags, except for Malagasy. The comparison with CRFsuite needs
`pip install python-crfsuite`, and brown-cluster's `wcluster` on PATH.
"""

import argparse
import lzma
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path
from statistics import fmean, median
from typing import Any

import crfsuite_peer
import polars as pl
from crfsuite_peer import CrfTagger
from measure import TREEBANKS, corpora, row
from simulated_labels import (
    MASAKHANE,
    Sentences,
    Treebank,
    as_treebank,
    read_malagasy,
    read_parts,
    read_treebank,
)

import syntope

Figures = dict[str, float]
Options = dict[str, Any]  # those that every job gets

RAW_TEXT = {"ru_taiga": "ru_prose", "fr_gsd": "fr_novels"}
ROUNDS = 4
WORDS_A_ROUND = 50
TIMINGS = 5
# The 12 tags of Petrov, Das and McDonald (2012), which the Portuguese dictionary has.
TWELVE_TAGS = {"PROPN": "NOUN", "AUX": "VERB", "CCONJ": "CONJ", "SCONJ": "CONJ", "PART": "PRT"}
TWELVE_TAGS |= {"PUNCT": ".", "SYM": "X", "INTJ": "X"}


def answers(
    known: Treebank, options: Options, raw_text: Path | None = None, wrong_share: float = 0.0
) -> dict[str, str]:
    """The answers to the rounds of questions about a corpus's words."""
    corpus = [*known.sentences, raw_text] if raw_text else known.sentences
    target = known.sentences if raw_text else []
    rng = random.Random(0)
    labels: dict[str, str] = {}
    for _ in range(ROUNDS):
        asked = syntope.ask(corpus, target=target, labels=labels, words=WORDS_A_ROUND, **options)
        labels |= known.answer(asked.table("questions")["word"].to_list(), wrong_share, rng)
    return labels


def judge(title: str, run: syntope.Run, new: Treebank) -> Figures:
    """The accuracy of a train run's tagger, and that of its exported file."""
    with tempfile.TemporaryDirectory() as folder:
        run.export(file := Path(folder, "tagger"), "tagger")
        taggers = {title: run.tagger(), f"{title}: the file": syntope.Tagger.load(file)}
    return {name: new.accuracy(it.tag_sentences(new.sentences)) for name, it in taggers.items()}


def train_peer(name: str, labelled: Treebank, options: Options) -> CrfTagger | None:
    """CRFsuite, with Brown clusters from the corpus."""
    if not crfsuite_peer.is_installed():
        return None
    folder = Path(options["store"]).parent / "brown" / name
    return CrfTagger(labelled, crfsuite_peer.brown_paths(read_parts(name)[0].sentences, folder))


def averaged(columns: Sequence[Figures]) -> Figures:
    return {figure: fmean(column[figure] for column in columns) for figure in columns[0]}


def new_text(name: str, options: Options) -> Figures:
    known, training_part, new = read_parts(name)
    words = answers(known, options)
    labels: dict[str, list[Any]] = {
        "200 words": [words],
        "200 words and 1,000 tokens": [words, *training_part.draw(1000, 0)[0].as_labels()],
        "All tagged sentences": training_part.as_labels(),
    }
    figures: Figures = {}
    for title, given in labels.items():
        figures |= judge(title, syntope.train(known.sentences, labels=given, **options), new)
    return figures


def tagged_tokens(name: str, options: Options) -> Figures:
    known, training_part, new = read_parts(name)
    figures: Figures = {}
    for n_tokens in (400, 2000):
        labelled, title = training_part.draw(n_tokens, 0)[0], f"{n_tokens:,} tokens"
        run = syntope.train(known.sentences, labels=labelled.as_labels(), **options)
        figures |= judge(title, run, new)
        if peer := train_peer(name, labelled, options):
            figures[f"{title}: CRFsuite"] = new.accuracy(peer.tag_sentences(new.sentences))
    return figures


def wrong_answers(name: str, options: Options) -> Figures:
    known, _, new = read_parts(name)
    run = syntope.train(known.sentences, labels=answers(known, options, None, 0.1), **options)
    return judge("200 words, a tenth of them wrong", run, new)


def with_raw_text(name: str, options: Options) -> Figures:
    known, _, new = read_parts(name)
    raw_text = corpora() / f"{RAW_TEXT[name]}.txt.xz"
    labels = answers(known, options, raw_text)
    run = syntope.train([*known.sentences, raw_text], labels=labels, **options)
    return judge("200 words", run, new)


def with_dictionary(name: str, options: Options) -> Figures:
    known, _, new = (
        Treebank(part.sentences, [[TWELVE_TAGS.get(tag, tag) for tag in it] for it in part.tags])
        for part in read_parts(name)
    )
    words = answers(known, options)
    dictionary = {"dictionary": corpora() / "pt_wiktionary.tsv.xz"}
    figures: Figures = {}
    labels: dict[str, Options] = {
        "The dictionary": dictionary,
        "200 words": {"labels": words},
        "Both": dictionary | {"labels": words},
    }
    for title, given in labels.items():
        run = syntope.train(known.sentences, own_tags=True, **given, **options)
        figures |= judge(title, run, new)
    return figures


def real_labels(hours: str, options: Options) -> Figures:
    """Malagasy, after so many hours of each kind of work."""
    text = lzma.decompress((corpora() / "malagasy/raw.txt.xz").read_bytes()).decode()
    corpus = [line.split() for line in text.splitlines() if line.strip()]
    listed = list(chain.from_iterable(read_malagasy(f"words-{hours}")))
    words = pl.DataFrame(listed, ["word", "tag"], orient="row")
    sentences, new = read_malagasy(f"sentences-{hours}"), as_treebank(read_malagasy("dev"))
    labels: dict[str, list[Any]] = {
        "Words": [words],
        "Sentences": sentences,
        "Both": [words, *sentences],
    }
    figures: Figures = {}
    for title, given in labels.items():
        figures |= judge(title, syntope.train(corpus, labels=given, own_tags=True, **options), new)
    return figures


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
    """The exported file tags the whole treebank. The taggers take turns, as speed drifts."""
    gold, (known, _, _) = read_treebank(name), read_parts(name)
    labelled, _ = known.draw(2000, seed=0)
    run = syntope.train(known.sentences, labels=labelled.as_labels(), **options)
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
    row("Round", "ask", "train", "Accuracy")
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
            accuracy = gold.accuracy(trained.tagger().tag_sentences(gold.sentences))
            row(number, ask_time, train_time, f"{accuracy:.1f}")


# The parts that give a table: its title, what measures a column, and the columns.
TABLES: dict[str, tuple[str, Callable[[str, Options], Figures], Sequence[str]]] = {
    "masakhane": ("MasakhaPOS's test parts", new_text, MASAKHANE),
    "malagasy": ("A person's labels for Malagasy", real_labels, ["1h", "2h", "4h"]),
    "treebanks": ("The last quarter of each treebank", new_text, TREEBANKS),
    "dictionary": ("A dictionary from Wiktionary, in its 12 tags", with_dictionary, ["pt_bosque"]),
    "tokens": ("Tagged sentences alone", tagged_tokens, TREEBANKS),
    "wrong": ("Wrong answers", wrong_answers, TREEBANKS),
    "raw": ("With raw text added to the corpus", with_raw_text, list(RAW_TEXT)),
    "speed": ("Loading, and thousands of tokens a second, by CPU time", speed, TREEBANKS),
}
PARTS = [*TABLES, "novels"]


def print_table(part: str, languages: list[str] | None, options: Options) -> None:
    title, measure, names = TABLES[part]
    names = [name for name in names if not languages or name in languages]
    if not names:
        print(f"\nSkipped {part}, which has none of those columns.")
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
    parser.add_argument("--languages", nargs="+", help="only these columns of the tables")
    parser.add_argument("--keep", help="a folder that keeps the word classes for the next run")
    arguments = parser.parse_args()
    if not crfsuite_peer.is_installed():
        print("CRFsuite is left out: it needs pip install python-crfsuite, and wcluster on PATH.")
    with tempfile.TemporaryDirectory() as scratch:
        options = {"store": f"{arguments.keep or scratch}/store", "ray": "off", "progress": False}
        for part in arguments.parts:
            if part in TABLES:
                print_table(part, arguments.languages, options)
            else:
                rounds_on_novels(options)


if __name__ == "__main__":
    main()
