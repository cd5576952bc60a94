"""The bundles of features that a tag can have, and how likely each is.

Besides those in the labels, these are their rare combinations: a bundle keeps the names of one
that the tag was given, and each name takes any value that the tag was given.
"""

from collections import defaultdict
from collections.abc import Mapping
from heapq import nlargest

_MOST_NEW = 400  # for each tag
_DISCOUNT = 0.7  # a name that only ever has one value beside some others is likely to keep it

Values = tuple[str, ...]


def possible_bundles(counts: Mapping[str, float]) -> dict[str, float]:
    """The share of each bundle, from the number of a tag's words that have each."""
    by_names: dict[Values, dict[Values, float]] = defaultdict(dict)
    of_tag: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for text, count in counts.items():
        values = tuple(text.split("|")) if text else ()
        names = tuple(value.partition("=")[0] for value in values)
        by_names[names][values] = count
        for name, value in zip(names, values, strict=True):
            of_tag[name][value] += count

    shares: dict[str, float] = {}
    for names, seen in by_names.items():
        n_words = sum(seen.values())
        # As in Witten and Bell's smoothing, the more kinds were seen, the likelier is a new one.
        beam: dict[Values, float] = {(): len(seen) * n_words / (n_words + len(seen))}
        for place, name in enumerate(names):
            here: dict[str, float] = defaultdict(float)
            for values, count in seen.items():
                here[values[place]] += count
            novelty, total = len(here) - _DISCOUNT, sum(of_tag[name].values())
            longer = {
                (*values, value): share * (here[value] + novelty * n / total) / (n_words + novelty)
                for value, n in of_tag[name].items()
                for values, share in beam.items()
            }
            beam = dict(nlargest(_MOST_NEW, longer.items(), key=lambda item: item[1]))
        shares |= {"|".join(values): share for values, share in beam.items()}

    kept = [*counts, *nlargest(_MOST_NEW, shares, key=shares.__getitem__)]
    total = sum(counts.values())
    return {text: (counts.get(text, 0) + shares.get(text, 0)) / total for text in kept}
