"""A treebank in the place of a person: its gold tags answer a tagger's questions and judge it."""

import lzma
import random
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain
from statistics import fmean

import numpy as np
from measure import corpora

Sentences = list[list[str]]
Tagged = list[list[tuple[str, str]]]

MASAKHANE = ["bbj", "lug", "nya", "swa", "yor", "zul"]
# dev.txt marks heads with -H, and has a few tags that the labels call otherwise.
MALAGASY_TAGS = {"P": "PREP", "NNP": "PN", "RB": "ADV", "MD": "T", "CD": "N", "ADJ-": "ADJ"}
MALAGASY_TAGS |= {"@:": ":", '"@': '"', '@"@': '"'}


def word_of(form: str) -> str:
    """The word that syntope, by default, counts a token as."""
    return unicodedata.normalize("NFC", form.lower())


@dataclass(frozen=True)
class Treebank:
    """Sentences and their UPOS tags. The two are apart, so that `sentences` can be a corpus."""

    sentences: Sentences
    tags: Sentences

    def split(self, chosen: Iterable[int]) -> tuple["Treebank", "Treebank"]:
        """The sentences with these numbers, and all the others."""
        numbers = set(chosen)
        others = set(range(len(self.sentences))) - numbers
        return self._select(sorted(numbers)), self._select(sorted(others))

    def _select(self, numbers: Sequence[int]) -> "Treebank":
        return Treebank([self.sentences[n] for n in numbers], [self.tags[n] for n in numbers])

    def every(self, step: int) -> tuple["Treebank", "Treebank"]:
        """The first of every `step` sentences, and all the others."""
        return self.split(range(0, len(self.sentences), step))

    def draw(self, n_tokens: int, seed: int) -> tuple["Treebank", "Treebank"]:
        """Random sentences, until the next would pass `n_tokens`, and all the others."""
        order = np.random.default_rng(seed).permutation(len(self.sentences))
        totals = np.cumsum([len(self.sentences[number]) for number in order])
        return self.split(order[totals <= n_tokens].tolist())

    def as_labels(self) -> list[list[tuple[str, str]]]:
        """Each sentence as (token, tag) pairs."""
        return [
            list(zip(forms, tags, strict=True))
            for forms, tags in zip(self.sentences, self.tags, strict=True)
        ]

    def accuracy(self, predicted: Sentences) -> float:
        """The percentage of tokens whose predicted tag is the gold one."""
        pairs = zip(chain.from_iterable(predicted), chain.from_iterable(self.tags), strict=True)
        return 100 * fmean(given == gold for given, gold in pairs)

    def ambiguous_accuracy(self, predicted: Sentences) -> float:
        """The same over the tokens of the words that have several tags here."""
        tokens = [(word_of(form), tag) for form, tag in chain.from_iterable(self.as_labels())]
        n_tags = Counter(word for word, _ in set(tokens))
        pairs = zip(chain.from_iterable(predicted), tokens, strict=True)
        return 100 * fmean(given == gold for given, (word, gold) in pairs if n_tags[word] > 1)

    @cached_property
    def commonest_tags(self) -> dict[str, str]:
        """Each word's most frequent tag. A tie goes to the first in the alphabet."""
        counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for form, tag in chain.from_iterable(self.as_labels()):
            counts[word_of(form)][tag] += 1
        return {word: max(sorted(tags), key=tags.__getitem__) for word, tags in counts.items()}

    def answer(self, words: list[str], wrong_share: float, rng: random.Random) -> dict[str, str]:
        """Each word's most frequent tag, except that a share of them get another tag at random."""
        answers = {word: self.commonest_tags[word] for word in words}
        tagset = set(self.commonest_tags.values())
        for word in rng.sample(words, round(wrong_share * len(words))):
            answers[word] = rng.choice(sorted(tagset - {answers[word]}))
        return answers


@cache
def read_treebank(name: str) -> Treebank:
    """The syntactic words of one of the benchmarks' treebanks."""
    text = lzma.decompress((corpora() / f"{name}.conllu.xz").read_bytes()).decode()
    sentences, tags = [], []
    for block in text.strip().split("\n\n"):
        rows = [row for line in block.split("\n") if (row := line.split("\t"))[0].isdigit()]
        sentences.append([row[1] for row in rows])
        tags.append([row[3] for row in rows])
    return Treebank(sentences, tags)


def as_treebank(sentences: Tagged) -> Treebank:
    forms, tags = ([[token[at] for token in it] for it in sentences] for at in (0, 1))
    return Treebank(forms, tags)


def read_masakhane(language: str, part: str) -> Tagged:
    text = lzma.decompress((corpora() / f"masakhane/{language}-{part}.txt.xz").read_bytes())
    blocks = (block.strip().split("\n") for block in text.decode().strip().split("\n\n"))
    rows = ([line.strip().rpartition(" ") for line in block] for block in blocks)
    return [it for block in rows if (it := [(form, tag) for form, _, tag in block if form])]


def read_malagasy(name: str) -> Tagged:
    def token(written: str) -> tuple[str, str]:
        form, _, tag = written.removesuffix("-H").rpartition("|")
        return form, MALAGASY_TAGS.get(tag, tag)

    lines = (corpora() / f"malagasy/{name}.txt").read_text().splitlines()
    return [list(map(token, line.split())) for line in lines if line.strip()]


@cache
def read_parts(name: str) -> tuple[Treebank, Treebank, Treebank]:
    """A language's corpus, the part of it that gives tagged sentences, and new text to judge by.

    For MasakhaPOS these are train and dev, train, and test. A treebank's first three quarters stand
    for the first two, and its last quarter for the third.
    """
    if name in MASAKHANE:
        train, dev, test = (read_masakhane(name, part) for part in ("train", "dev", "test"))
        return as_treebank(train + dev), as_treebank(train), as_treebank(test)
    whole = read_treebank(name)
    known, new = whole.split(range(len(whole.sentences) * 3 // 4))
    return known, known, new
