"""A small language with number, case and agreement. A token is (form, lemma, tag, features)."""

import random

STEMS = [a + b + c + d for d in "ou" for c in "lmr" for b in "ai" for a in "bdfkpt"]
NOUNS, ADJECTIVES, VERBS = STEMS[:40], [s + "g" for s in STEMS[40:56]], STEMS[56:]
# The accusative is written as the nominative, so only a word's place tells them apart.
ENDINGS = {
    ("Nom", "Sing"): "s",
    ("Acc", "Sing"): "s",
    ("Nom", "Plur"): "jen",
    ("Acc", "Plur"): "jen",
    ("Dat", "Sing"): "sta",
    ("Dat", "Plur"): "jenta",
}
NAMES = ["Amy", "Zoe", "Ivy"]


def sentences(count, seed=0):
    rng = random.Random(seed)

    def pick(stems):
        return rng.choices(stems, [1 / rank for rank in range(3, len(stems) + 3)])[0]

    def phrase(case):
        if rng.random() < 0.1:
            return [(name := rng.choice(NAMES), name, "PROPN", "_")]
        number = rng.choice(["Sing", "Plur"])
        noun, adjective = pick(NOUNS), pick(ADJECTIVES)
        words = [(noun + ENDINGS[case, number], noun + "s", "NOUN", f"Case={case}|Number={number}")]
        if rng.random() < 0.5:
            words.insert(0, (adjective + "ic", adjective + "ic", "ADJ", f"Number={number}"))
        return words

    def sentence():
        stem = pick(VERBS)
        verb = rng.choice(
            [
                (stem + "ze", stem + "ze", "VERB", "Tense=Pres"),
                ("ge" + stem + "d", stem + "ze", "VERB", "Tense=Past"),
                ("was", "be", "VERB", "Tense=Past"),
            ]
        )
        to = [("to", "to", "ADP", "_"), *phrase("Dat")] if rng.random() < 0.5 else []
        (form, *rest), *others = [*phrase("Nom"), verb, *phrase("Acc"), *to]
        return [(form.capitalize(), *rest), *others, (".", ".", "PUNCT", "_")]

    return [sentence() for _ in range(count)]


def forms_of(analysed):
    return [[token[0] for token in sentence] for sentence in analysed]


def as_conllu(analysed):
    return "".join(
        "".join(
            f"{n}\t{form}\t{lemma}\t{tag}\t_\t{features}\t{int(n > 1)}\tdep\t_\t_\n"
            for n, (form, lemma, tag, features) in enumerate(sentence, 1)
        )
        + "\n"
        for sentence in analysed
    )
