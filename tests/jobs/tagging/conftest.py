"""A small language in which `book` is both a noun and a verb, and a tagger for it."""

import random
from dataclasses import dataclass
from pathlib import Path

import pytest

import syntope
from tests import languages

STEMS = [first + vowel + last for first in "bdfklm" for vowel in "aiu" for last in "npt"]
WORDS = {
    "DET": ["the", "a", "this"],
    "PRON": ["we", "you", "they"],
    "ADJ": [stem + "ic" for stem in STEMS[:20]],
    "NOUN": ["book", "'yan", "e-mail", *(stem + "tion" for stem in STEMS)],
    "VERB": ["book", *(stem + "ise" for stem in STEMS[:40])],
    "PUNCT": ["."],
}
PATTERNS = ["PRON VERB DET NOUN PUNCT", "PRON VERB DET ADJ NOUN PUNCT", "DET NOUN VERB PRON PUNCT"]
TAG_OF_WORD = {word: tag for tag, words in WORDS.items() for word in words}
# A few words of each tag, and none of the rarer ones.
LABELS = {word: TAG_OF_WORD[word] for words in WORDS.values() for word in words[:5]}
LABELS["book"] = "NOUN VERB"


def tagged_sentences(count, seed=0):
    rng = random.Random(seed)

    def token(tag):
        weights = [1 / rank for rank in range(2, len(WORDS[tag]) + 2)]
        return rng.choices(WORDS[tag], weights)[0], tag

    return [[token(tag) for tag in rng.choice(PATTERNS).split()] for _ in range(count)]


def untagged(sentences):
    return [[form for form, _ in sentence] for sentence in sentences]


def as_conllu(sentences):
    return "".join(
        "".join(languages.row(n, form, tag, tag[0]) for n, (form, tag) in enumerate(sentence, 1))
        + "\n"
        for sentence in sentences
    )


@dataclass
class Trained:
    """A corpus, a store that has its profile, and a tagger made from LABELS."""

    corpus: Path
    store: Path
    run: syntope.Run
    file: Path

    def train(self, labels, **options):
        return syntope.train(self.corpus, labels=labels, store=self.store, **options)

    def ask(self, **options):
        return syntope.ask(self.corpus, store=self.store, **options)


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tagger")
    corpus = folder / "corpus.txt"
    corpus.write_text(languages.text(untagged(tagged_sentences(1500))))
    run = syntope.train(corpus, labels=LABELS, store=folder / "store", name="toy", progress=False)
    run.export(folder / "toy.tagger", "tagger")
    return Trained(corpus, folder / "store", run, folder / "toy.tagger")
