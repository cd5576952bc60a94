"""Listed words that seem to have a second tag, since some of their contexts are another tag's.

Other words show which neighbours each tag has. A word's contexts are then taken as a mixture of
those of its own tag and of one more, whose share is found by expectation-maximisation.
"""

import numpy as np
import polars as pl

from syntope_core.arrays import Floats, Int32s, Int64s, offsets_of
from syntope_core.corpus.examples import passages_around
from syntope_core.tagging.labels import places_in
from syntope_core.tagging.profile import CorpusProfile
from syntope_core.tagging.training import Training

_MOST_CANDIDATES = 200
_FEWEST_TOKENS = 10  # of a candidate, in the sample
_MOST_TOKENS = 300  # of a candidate, that are looked at
_SMOOTHING = 5.0  # tokens of an average context that each tag is given
_STEPS = 20
_LEAST_SHARE, _LEAST_GAIN = 0.1, 3.0  # of the second tag; in nats
_EXAMPLES = 2
_COLUMNS = pl.Schema(
    {"word": pl.String, "tag": pl.String, "suggested": pl.String}
    | {"share": pl.Float64, "gain": pl.Float64, "first": pl.List(pl.Int64)}
    | {"second": pl.List(pl.Int64)}
)


def find_second_tags(profile: CorpusProfile, training: Training, given: Int32s) -> pl.DataFrame:
    """(word, tag, suggested, count, share, examples, second_examples), the likeliest first.

    `given` has the tagger's tag for each token of the sample. `share` is the part of the word's
    tokens that seem to have the `suggested` tag.
    """
    tags, lengths = training.model.tags, profile.sample_lengths
    rows = places_in(profile.words, profile.folding.words(profile.sample_forms))
    contexts = _neighbours(given, lengths, len(tags))
    weights = np.bincount(rows + 1)[rows + 1] ** -0.5  # so that no one word stands for its tag
    totals = _tally(contexts, given, weights, len(tags))
    average = (totals.sum(axis=2, keepdims=True) + 1) / (weights.sum() + len(tags) + 1)

    found = []
    for word, tag, row, allowed in _candidates(profile, training, rows).iter_rows():
        tokens = np.flatnonzero(rows == row)
        own = _tally(contexts[:, tokens], given[tokens], weights[tokens], len(tags))
        others = totals - own + _SMOOTHING * average
        others /= others.sum(axis=1, keepdims=True)
        tokens = tokens[:_MOST_TOKENS]
        likelihoods = others[0, contexts[0, tokens]] * others[1, contexts[1, tokens]]
        ratios = likelihoods / likelihoods[:, [tags.index_of(tag)]]
        shares, gains = _mixtures(ratios)
        if allowed:
            gains[~tags.is_in(allowed).to_numpy()] = 0
        best = int(gains.argmax())
        if gains[best] >= _LEAST_GAIN and shares[best] >= _LEAST_SHARE:
            ranked = tokens[np.argsort(ratios[:, best], kind="stable")].tolist()
            examples = ranked[:_EXAMPLES], ranked[-_EXAMPLES:]
            found.append((word, tag, tags[best], shares[best], gains[best], *examples))

    def shown(tokens: pl.Series) -> pl.Series:
        passages = passages_around(tokens.explode().to_numpy(), profile.sample_forms, lengths)
        return passages.reshape((len(tokens), _EXAMPLES)).arr.join(" | ")

    table = pl.DataFrame(found, _COLUMNS, orient="row").sort("gain", "word", descending=True)
    return table.select(
        "word",
        "tag",
        "suggested",
        count=profile.counts[places_in(profile.words, table["word"])],
        share=pl.col("share").round(2),
        examples=shown(table["first"]),
        second_examples=shown(table["second"]),
    )


def _candidates(profile: CorpusProfile, training: Training, rows: Int64s) -> pl.DataFrame:
    """(word, tag, row, allowed) for the commonest words that have one label, which is not fixed.

    A word that was asked about before has two. `allowed` has its tags in any dictionary.
    """
    labels, folding = training.labels, profile.folding
    listed = labels.words.with_columns(word=folding.words(labels.words["word"]))
    listed = listed.filter(pl.col("word").is_unique(), ~pl.col("fixed"))
    allowed = labels.dictionary_labels(folding).group_by("word").agg(allowed="tag")
    frequent = np.flatnonzero(np.bincount(rows + 1)[1:] >= _FEWEST_TOKENS)
    return (
        listed.select("word", "tag", row=places_in(profile.words, listed["word"]))
        .filter(pl.col("row").is_in(frequent))
        .join(allowed, "word", "left")
        .sort("row")
        .head(_MOST_CANDIDATES)
    )


def _neighbours(given: Int32s, lengths: Int64s, boundary: int) -> Int64s:
    """(sides, tokens) the tags before and after each token."""
    before, after = np.roll(given, 1), np.roll(given, -1)
    starts = offsets_of(lengths)
    before[starts[:-1]] = after[starts[1:] - 1] = boundary
    return np.stack([before, after])


def _tally(contexts: Int64s, given: Int32s, weights: Floats, n_tags: int) -> Floats:
    """(sides, neighbouring tags and the boundary, tags)."""
    counts = [
        np.bincount(side * n_tags + given, weights, (n_tags + 1) * n_tags) for side in contexts
    ]
    return np.reshape(counts, (2, n_tags + 1, n_tags))


def _mixtures(ratios: Floats) -> tuple[Floats, Floats]:
    """For each tag as the second, its share and what that adds to the log-likelihood.

    `ratios` is (tokens, tags): how much likelier each context is with a tag than with the first.
    """
    shares = np.full(ratios.shape[1], 0.2)
    for _ in range(_STEPS):
        shares = (shares * ratios / (1 - shares + shares * ratios)).mean(axis=0).clip(max=0.5)
    return shares, np.log(1 - shares + shares * ratios).sum(axis=0)
