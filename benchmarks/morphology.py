"""Lemmas and features from a few labels, on five treebanks: their accuracy and their speed.

    python benchmarks/morphology.py [--parts PART ...] [--treebanks NAME ...] [--keep FOLDER]

The answers are simulated. A corpus is a treebank's forms alone, and the rest only answers the
questions and judges. Lemmas are compared in lower case and without #.
"""

import argparse
import lzma
import tempfile
import time
from collections.abc import Callable
from functools import cache, partial
from itertools import chain
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np
import polars as pl
from measure import corpora, row

import syntope

Figures = dict[str, float]
Options = dict[str, Any]  # those that every job gets
Training = Callable[[pl.DataFrame, Options], tuple[syntope.Run, list[int]]]

TREEBANKS = ["fr_gsd", "fi_tdt", "ru_taiga", "pt_bosque", "en_ewt"]
ANSWER = ["tag", "lemma", "features"]
ROUNDS, WORDS_A_ROUND = 4, 50
TIMINGS = 3


@cache
def read_treebank(name: str) -> pl.DataFrame:
    """A row for each syntactic word."""
    text = lzma.decompress((corpora() / f"{name}.conllu.xz").read_bytes()).decode()
    rows = [
        (number, cells[0], cells[1], cells[3], cells[2], cells[5])
        for number, block in enumerate(text.strip().split("\n\n"))
        for line in block.split("\n")
        if (cells := line.split("\t"))[0].isdigit()
    ]
    return pl.DataFrame(rows, ["sentence", "id", "form", *ANSWER], orient="row")


def forms_of(tokens: pl.DataFrame) -> list[list[str]]:
    return tokens.group_by("sentence", maintain_order=True).agg("form")["form"].to_list()


def from_words(corpus: pl.DataFrame, options: Options) -> tuple[syntope.Run, list[int]]:
    """Answer each question with the word's commonest tag, and its commonest analysis with that."""
    tokens = corpus.with_columns(word=pl.col("form").str.to_lowercase().str.normalize("NFC"))
    counts = [pl.len().over("word", "tag"), "tag", pl.len().over("word", *ANSWER), *ANSWER]
    answers = tokens.sort(counts).unique("word", keep="last").select("word", *ANSWER)
    files: list[Path] = []
    with tempfile.TemporaryDirectory() as folder:
        for number in range(ROUNDS):
            asked = syntope.ask(forms_of(corpus), labels=files, words=WORDS_A_ROUND, **options)
            files.append(Path(folder, f"round{number}.csv"))
            asked.table("questions").select("word").join(answers, "word").write_csv(files[-1])
        return syntope.train(forms_of(corpus), labels=files, **options), []


def from_sentences(
    choose: Callable[[pl.DataFrame], list[int]], corpus: pl.DataFrame, options: Options
) -> tuple[syntope.Run, list[int]]:
    """Also returns the numbers of the sentences that were the labels."""
    chosen = choose(corpus)
    lines = corpus.filter(pl.col("sentence").is_in(chosen)).select(
        "sentence",
        line=pl.format(
            "{}\t{}\t{}\t{}\t_\t{}\t_\t_\t_\t_\n", "id", "form", "lemma", "tag", "features"
        ),
    )
    blocks = lines.group_by("sentence", maintain_order=True).agg(pl.col("line").str.join(""))
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "labels.conllu")).write_text("\n".join(blocks["line"]) + "\n")
        return syntope.train(forms_of(corpus), labels=file, **options), chosen


def two_thousand_tokens(corpus: pl.DataFrame) -> list[int]:
    lengths = np.bincount(corpus["sentence"])
    order = np.random.default_rng(0).permutation(len(lengths))
    return order[lengths[order].cumsum() <= 2000].tolist()


def nine_tenths(corpus: pl.DataFrame) -> list[int]:
    return [number for number in corpus["sentence"].unique() if number % 10]


def judge(tagger: syntope.Tagger, gold: pl.DataFrame) -> Figures:
    tokens = list(chain.from_iterable(tagger.tag_with_probabilities(forms_of(gold))))
    tags, lemmas, features = (pl.Series([getattr(it, name) for it in tokens]) for name in ANSWER)
    ours, theirs = (it.str.replace_all("#", "") for it in (lemmas, gold["lemma"]))
    right = {
        "Tags": tags == gold["tag"],
        "Lemmas": ours.str.to_lowercase() == theirs.str.to_lowercase(),
        "Lemmas, with their case": ours == theirs,
        "Features": features == gold["features"],
    }
    return {name: 100 * fmean(each) for name, each in right.items()}


def thousands_a_second(file: Path, gold: pl.DataFrame) -> float:
    """Of tokens, for each second of CPU time, by a tagger that has just been loaded."""
    tagger, sentences = syntope.Tagger.load(file), forms_of(gold)
    began = time.process_time()
    tagger.tag_with_probabilities(sentences)
    return len(gold) / (time.process_time() - began) / 1000


def measure(
    train: Training,
    on_new_text: bool,
    name: str,
    options: Options,
) -> Figures:
    """New text is the treebank's last quarter, which is then no part of the corpus."""
    treebank = read_treebank(name)
    is_last = pl.col("sentence") >= 0.75 * (pl.col("sentence").max() + 1)
    run, labelled = train(treebank.filter(~is_last) if on_new_text else treebank, options)
    gold = treebank.filter(is_last if on_new_text else ~pl.col("sentence").is_in(labelled))
    with tempfile.TemporaryDirectory() as folder:
        run.export(file := Path(folder, "tagger"), "tagger")
        of_file = judge(syntope.Tagger.load(file), gold)
        return judge(run.tagger(), gold) | {
            "Lemmas, exported file": of_file["Lemmas"],
            "Features, exported file": of_file["Features"],
            "The file, MB": file.stat().st_size / 1e6,
            "Its thousands of tokens a second": median(
                thousands_a_second(file, treebank) for _ in range(TIMINGS)
            ),
        }


_FROM_TOKENS = partial(from_sentences, two_thousand_tokens)
PARTS: dict[str, tuple[str, Training, bool]] = {
    "words": ("200 words that ask chose", from_words, False),
    "2000": ("2,000 tokens", _FROM_TOKENS, False),
    "whole": ("Nine sentences in ten", partial(from_sentences, nine_tenths), False),
    "new-words": ("200 words, on new text", from_words, True),
    "new-2000": ("2,000 tokens, on new text", _FROM_TOKENS, True),
}


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--treebanks", nargs="+", choices=TREEBANKS, default=TREEBANKS)
    parser.add_argument("--keep", help="a folder that keeps the word classes for the next run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        options = {"store": f"{arguments.keep or scratch}/store", "ray": "off", "progress": False}
        options |= {"lemmas": True, "features": True}
        for part in arguments.parts:
            title, train, on_new_text = PARTS[part]
            columns = [measure(train, on_new_text, name, options) for name in arguments.treebanks]
            print(f"\n{title}")
            row("", *arguments.treebanks, "Mean")
            for figure in columns[0]:
                values = [column[figure] for column in columns]
                row(figure, *(f"{value:.1f}" for value in [*values, fmean(values)]))


if __name__ == "__main__":
    main()
