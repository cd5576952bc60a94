"""Random patterns over tags of one letter, each with its twin for Python's `re`."""

import re

TAGS = "abcd"
_REPEATS = ["", "", "", "?", "?", "*", "*", "+", "{2}", "{0,2}", "{1,2}", "{2,}", "{,2}"]


def spans_by_re(regex, sentences):
    return [
        (number, *match.span())
        for number, sentence in enumerate(sentences)
        for match in re.finditer(regex, sentence)
        if match[0]
    ]


def random_pattern(rng, depth=2, field="tag"):
    alternatives = []
    for _ in range(rng.choice([1, 1, 2])):
        text = regex = ""
        for _ in range(rng.choice([1, 2, 2])):
            if depth and rng.random() < 0.4:
                element, twin = (f"({each})" for each in random_pattern(rng, depth - 1, field))
            elif rng.random() < 0.1:
                element, twin = "[]", "."
            else:
                condition, tags = _random_condition(rng, field)
                element, twin = f"[{condition}]", f"[#{''.join(sorted(tags))}]"
            repeat = rng.choice(_REPEATS)
            text, regex = f"{text} {element}{repeat}", regex + twin + repeat
        alternatives.append((text, regex))
    return tuple("|".join(each) for each in zip(*alternatives, strict=True))


def _random_condition(rng, field):
    """A condition, and the tags that meet it."""
    choice = rng.random()
    if choice < 0.8:
        tags = rng.sample(TAGS, rng.choice([1, 1, 2]))
        if choice < 0.65:
            return f'{field}="{"|".join(tags)}"', set(tags)
        return f'{field}!="{"|".join(tags)}"', set(TAGS) - set(tags)
    (one, its_tags), (other, other_tags) = (_random_condition(rng, field) for _ in range(2))
    if choice < 0.87:
        return f"({one} & {other})", its_tags & other_tags
    if choice < 0.94:
        return f"({one} | {other})", its_tags | other_tags
    return f"!({one})", set(TAGS) - its_tags
