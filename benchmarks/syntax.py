"""Tagging and judging held-out sentences, and scoring many partitions, on EWT.

python benchmarks/syntax.py
"""

import lzma
import random
import tempfile
from pathlib import Path

import polars as pl
from measure import corpora
from measure import syntope as command

import syntope

CLASSES = 45


def rows_of(sentence: str) -> list[list[str]]:
    return [row for line in sentence.split("\n") if (row := line.split("\t"))[0].isdigit()]


def held_out(folder: Path) -> None:
    sentences = lzma.decompress((corpora() / "en_ewt.conllu.xz").read_bytes()).decode()
    every = sentences.strip().split("\n\n")
    train, test = folder / "train.conllu", folder / "test.conllu"
    train.write_text("".join(f"{s}\n\n" for n, s in enumerate(every) if n % 10 != 9))
    test.write_text("".join(f"{s}\n\n" for s in every[9::10]))
    shared = {"store": folder / "store", "progress": False}
    run = syntope.induce(train, classes=CLASSES, gold=train, **shared)

    tagged = syntope.tag(test, partition=run, **shared)
    tags = pl.Series([row[3] for sentence in every[9::10] for row in rows_of(sentence)])
    learnt = run.table("confusion").unique("class", keep="first")  # each class's commonest tag
    guessed = tagged.table("tokens")["class"].replace_strict(learnt["class"], learnt["tag"])
    print(
        f"Many-to-one: {run.metrics['many_to_one']:.1%} in training, "
        f"{int((guessed == tags).sum()) / len(tags):.1%} held out, where "
        f"{tagged.metrics['unseen_tokens'] / len(tags):.1%} of the tokens are unseen"
    )

    rng, lines = random.Random(0), []
    for words in ([row[1] for row in rows_of(sentence)] for sentence in every[9::10]):
        if len(words) >= 6:
            lines += [" ".join(words), " ".join(rng.sample(words, len(words)))]
    (judged := folder / "judged.txt").write_text("\n".join(lines))
    grammar = syntope.grammar(train, partition=run, judge=judged, **shared)
    real, shuffled = grammar.table("judgements")["score"].to_numpy().reshape(-1, 2).T
    print(f"{(real > shuffled).mean():.1%} of {len(real):,} sentences rank above their shuffle")


def many_partitions() -> None:
    given = [corpora() / "en_ewt.conllu.xz", "--partition", "gold:upos"]
    one, many = command("score", *given)[0], command("space", *given, "--points", 1000)[0]
    print(
        f"Scoring 1 partition takes {one.seconds:.1f} s, and 1,000 take {many.seconds:.1f} s: "
        f"{many.seconds / one.seconds:.1f} times as long"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        held_out(Path(name))
    many_partitions()
