"""The Syntax paper's definitions, word for word: the slow twins of the fast code."""

import math
from collections import Counter
from itertools import pairwise

BOUNDARY = "<boundary>"


def sequences(sentences, unit):
    if unit == "sentence":
        return [tuple(sentence) for sentence in sentences]
    n = int(unit.removeprefix("window:"))
    padded = [(BOUNDARY, *sentence, BOUNDARY) for sentence in sentences]
    return [s[i : i + n] for s in padded for i in range(max(len(s) - n + 1, 1))]


def patterns(sentences, classes, unit):
    return [
        tuple(word if word == BOUNDARY else str(classes[word]) for word in sequence)
        for sequence in sequences(sentences, unit)
    ]


def entropy(items):
    counts = Counter(items)
    return -sum(n / counts.total() * math.log(n / counts.total()) for n in counts.values())


def bag(sequence):
    return tuple(sorted(sequence))


def mu(sequence):
    return math.prod(math.factorial(n) for n in Counter(sequence).values())


def cross_entropy(words, images):
    """H(p ‖ p|f), with the projection built as Definition 1 factorises it."""
    word_bags, shapes, shape_bags = map(Counter, (map(bag, words), images, map(bag, images)))
    return -sum(
        math.log(word_bags[bag(w)] / len(words) * mu(w) / mu(f) * shapes[f] / shape_bags[bag(f)])
        for w, f in zip(words, images, strict=True)
    ) / len(words)


def information(sentences, classes, unit):
    """(i_s, i_c) by Definitions 4 and 5."""
    words, images = sequences(sentences, unit), patterns(sentences, classes, unit)
    null = [("z",) * len(sequence) for sequence in words]
    structural = cross_entropy(words, null) - cross_entropy(words, images)
    return structural, entropy(images) - entropy(null)


def distance(sentences, classes, unit):
    i_s, i_c = information(sentences, classes, unit)
    i_s_max, i_c_max = information(sentences, {word: word for word in classes}, unit)
    x = i_s / i_s_max if i_s_max > 1e-12 else 1
    return math.hypot(1 - x, i_c / i_c_max if i_c_max > 1e-12 else 0)


def cost(criterion, sentences, classes, window):
    """What a criterion minimises, in nats over the whole corpus."""
    if criterion == "brown":
        return cost("ci", sentences, classes, 2)
    unit = f"window:{window}"
    images = patterns(sentences, classes, unit)
    if criterion == "abstraction":
        most = information(sentences, {word: word for word in classes}, unit)[0]
        return len(images) * (most if most > 1e-12 else 1) * distance(sentences, classes, unit)
    filled = [f + ("<padding>",) * (window - len(f)) for f in images]
    if criterion == "ci":
        return len(images) * (entropy(images) - window * entropy(c for f in filled for c in f))
    h = entropy(images)
    if criterion == "mk":
        pairs = [pair for f in filled for pair in pairwise(f)]
        following = entropy(pairs) - entropy(previous for previous, _ in pairs)
        h = entropy(f[0] for f in filled) + (window - 1) * following
    return len(images) * (h - entropy(map(bag, images))) + sum(math.log(mu(f)) for f in images)
