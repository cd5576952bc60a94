"""How well and how fast a tagger cuts raw text, on the last quarter of each treebank.

    python benchmarks/cutting.py [--store FOLDER] [name ...]

The corpus is the first three quarters, and the labels are its first 50 sentences. Each `# text`
line of the last quarter is cut by `tag_texts`. A word is right if it has the gold word's spelling,
but for case, and lies within the same token. With PYTHONPATH, another version can be measured.

No treebank here has a script without spaces, or a space within most words, so two are simulated.
"""

import argparse
import lzma
import re
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
from measure import corpora, row

import syntope

Token = tuple[str, list[str]]  # as it was typed, and its words


def as_han(sentence: str) -> str:
    """Korean with a Han character for each syllable, and no spaces."""
    sentence = re.sub("[가-힣]", lambda it: chr(ord(it[0]) - ord("가") + ord("一")), sentence)
    sentence = re.sub("(?m)(?<=^# text = ).*", lambda it: it[0].replace(" ", ""), sentence)
    return re.sub(r"(?m)\t[^\t\n]*$", "\tSpaceAfter=No", sentence)


def in_syllables(sentence: str) -> str:
    """Swahili with a space after every second syllable of a word."""
    rows = [line.split("\t") for line in sentence.splitlines() if line[0] != "#"]
    for fields in rows:
        fields[1] = re.sub(r"((?:[^\Waeiou]*[aeiou]){2})(?=\w)", r"\1 ", fields[1])
    text = " ".join(fields[1] for fields in rows)
    return f"# text = {text}\n" + "".join("\t".join(fields) + "\n" for fields in rows)


CORPORA: dict[str, tuple[str, Callable[[str], str]]] = {
    **{name: (name, str) for name in ("pt_bosque", "fr_gsd", "en_ewt", "fi_tdt", "ru_taiga")},
    "no_spaces": ("ko_kaist", as_han),
    "syllables": ("sw_masakhane", in_syllables),
}


def gold_tokens(sentence: str) -> list[Token]:
    tokens: list[Token] = []
    last_of_range = 0
    for number, last, form in re.findall(r"(?m)^(\d+)(?:-(\d+))?\t([^\t]+)", sentence):
        if last:
            tokens.append((form, []))
            last_of_range = int(last)
        elif int(number) <= last_of_range:
            tokens[-1][1].append(form)
        else:
            tokens.append((form, [form]))
    return tokens


def f1(tagger: syntope.Tagger, texts: list[str], gold: list[list[Token]]) -> float:
    wanted: Counter[tuple[int, int, str]] = Counter()
    token_at = []
    for number, (text, tokens) in enumerate(zip(texts, gold, strict=True)):
        starts, end = [], 0
        for place, (typed, words) in enumerate(tokens):
            starts.append(text.find(typed, end))
            end = starts[-1] + len(typed)
            wanted.update((number, place, word.lower()) for word in words)
        token_at.append(starts)
    found = Counter(
        (number, int(np.searchsorted(token_at[number], start, "right")) - 1, form.lower())
        for number, start, form in tagger.tag_texts(texts)["text", "start", "form"].rows()
    )
    return 200 * (found & wanted).total() / (found.total() + wanted.total())


def tokens_a_second(tagger: syntope.Tagger, texts: list[str]) -> float:
    """In CPU time, at the best of three turns."""

    def once() -> float:
        began = time.process_time()
        return len(tagger.tag_texts(texts)) / (time.process_time() - began)

    return max(once() for _ in range(3))


def measure(name: str, folder: Path) -> None:
    file, change = CORPORA[name]
    treebank = lzma.decompress((corpora() / f"{file}.conllu.xz").read_bytes()).decode()
    sentences = [change(it + "\n") for it in treebank.strip().split("\n\n")]
    known, new = sentences[: len(sentences) * 3 // 4], sentences[len(sentences) * 3 // 4 :]
    corpus, labels = folder / f"{name}.conllu", folder / f"{name}-labels.conllu"
    if not corpus.exists():
        corpus.write_text("\n".join(known) + "\n")
        labels.write_text("\n".join(known[:50]) + "\n")
    run = syntope.train(corpus, labels=labels, store=folder / "store", ray="off", progress=False)
    run.tagger().save(folder / "exported.tagger", overwrite=True)
    taggers = run.tagger(), syntope.Tagger.load(folder / "exported.tagger")

    texts = [re.findall("(?m)^# text = (.*)", it)[0] for it in sentences]
    scores = [f1(it, texts[len(known) :], list(map(gold_tokens, new))) for it in taggers]
    row(name, *(f"{it:.2f}" for it in scores), f"{tokens_a_second(taggers[0], texts):,.0f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(CORPORA))
    parser.add_argument("--store", type=Path, help="a folder in which to keep corpora and runs")
    arguments = parser.parse_args()
    row("", "F1 of words", "With the exported file", "Tokens a CPU second")
    with tempfile.TemporaryDirectory() as temporary:
        for name in arguments.names:
            measure(name, arguments.store or Path(temporary))
