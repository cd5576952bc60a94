"""Corpora with known structure."""

import random

from hypothesis import strategies as st

TWO_SENTENCES = ["cats eat mice", "men build houses"]

# Not every grammar's classes are an optimum of abstraction. test_induce.py checks that these are.
_PATTERNS = [
    "PRON VERB DET ADJ NOUN",
    "PRON VERB ADP DET NOUN",
    "DET ADJ NOUN VERB ADP PRON",
]
_SIZES = {"DET": 4, "ADJ": 10, "NOUN": 25, "PRON": 4, "VERB": 15, "ADP": 5}


def _lexicon():
    """Random spellings, so that only its contexts tell a word's class."""
    rng = random.Random(1)
    return {
        tag: ["".join(rng.choices("abcdefghijklmnop", k=6)) for _ in range(size)]
        for tag, size in _SIZES.items()
    }


LEXICON = _lexicon()
TAGS = {word: tag for tag, words in LEXICON.items() for word in words}


def sentences(count, seed=0):
    rng = random.Random(seed)

    def word(tag):
        words = LEXICON[tag]
        return rng.choices(words, [1 / rank for rank in range(1, len(words) + 1)])[0]

    return [[word(tag) for tag in rng.choice(_PATTERNS).split()] for _ in range(count)]


def text(sentences):
    return "".join(" ".join(sentence) + "\n" for sentence in sentences)


def row(number, form, upos="X", xpos="_"):
    return f"{number}\t{form}\t_\t{upos}\t{xpos}\t_\t_\t_\t_\t_\n"


def conllu(sentences):
    return "".join(
        "".join(row(i, word, TAGS[word], TAGS[word][0]) for i, word in enumerate(sentence, 1))
        + "\n"
        for sentence in sentences
    )


def partitions(items):
    """Every partition of the items, as lists of classes."""
    if not items:
        yield []
        return
    for rest in partitions(items[1:]):
        yield [[items[0]], *rest]
        for i, group in enumerate(rest):
            yield [*rest[:i], [items[0], *group], *rest[i + 1 :]]


# So few words that patterns collide, words repeat and sentences are shorter than windows.
WORDS = "abcdefg"
corpora = st.lists(st.lists(st.sampled_from(WORDS), min_size=1, max_size=7), min_size=1, max_size=9)
mappings = st.fixed_dictionaries({word: st.integers(0, 3) for word in WORDS})
units = st.sampled_from(["sentence", "window:2", "window:3", "window:4", "window:8"])


def with_rare_words(n_sentences, n_rare):
    """Sentences with further nouns and verbs that occur once each; and all true tags."""
    rng = random.Random(0)
    tags = dict(TAGS)
    some = sentences(n_sentences)
    for sentence in some[:n_rare]:
        at = rng.choice([i for i, word in enumerate(sentence) if tags[word] in ("NOUN", "VERB")])
        rare = "".join(rng.choices("abcdefghijklmnop", k=7))
        tags[rare] = tags[sentence[at]]
        sentence[at] = rare
    return some, tags
