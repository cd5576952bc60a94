"""The evidence for each bundle of features that a use might have, out of context."""

from collections import defaultdict

import numpy as np
import polars as pl
from scipy import sparse

from syntope_core.arrays import Float32s, Floats, Int64s, ranges_of
from syntope_core.tagging.labels import places_in
from syntope_core.tagging.morphology.bundles import possible_bundles
from syntope_core.tagging.morphology.evidence import Evidence, Group
from syntope_core.tagging.morphology.features import Bundles
from syntope_core.tagging.morphology.ranking import (
    Candidates,
    Clues,
    Prior,
    Tally,
    affix_groups,
    numbers_of,
    rank,
)

# Fitted on the French, Finnish and Russian treebanks together.
_WORTH = {
    "spread values": (0.95, 0.85),
    "spread bundle": (1.5, 1.2),
    "share in the tag": (0.05, 0.05),
    "bundle by ending": (0.1, 0.05, 0.3),
    "values by lemma": (0.05, 0.05, 0.0),
    "values by edit": (0.05, 0.05, 0.0),
}
_PRIOR = Prior(_WORTH, ridge=300, later_rounds=1)
# What a word's lemma tells, such as its gender, with the variance of each part.
_OF_LEMMAS = [
    (pl.col("lemma"), 0.5),
    (pl.col("cut", "add"), 0.6),
    (pl.col("lemma").str.tail(1), 0.4),
    (pl.col("lemma").str.tail(3), 0.3),
]
_OPINION_TOKENS = 0.7  # what the other words' opinion counts as, beside a word's labelled tokens
_OFFERED = 10
_BUNDLES_SPREAD = 60
_USES_AT_ONCE = 4096
_LEAST_OPINION = 0.02
_STEM = 5  # letters, which stand for the lemma where none is learnt


def rank_bundles(evidence: Evidence, lemmas: pl.DataFrame | None) -> tuple[Bundles, pl.DataFrame]:
    """(use, answer, tokens, count, share) for each use's bundles, the likeliest first.

    An answer is a place among the bundles. Its count is its labelled tokens, plus the opinion of
    the other words. `lemmas` has each use's lemma and edit.
    """
    given = evidence.answers.drop_nulls("features")
    given = given.group_by("use", "tag", "features").agg(tokens=pl.sum("weight"))
    given = given.sort("use", "features").with_columns(
        share=pl.col("tokens") / pl.col("tokens").sum().over("use")
    )
    of_tags: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for tag, text, share in given["tag", "features", "share"].iter_rows():
        of_tags[tag][text] += share
    possible = {tag: possible_bundles(counts) for tag, counts in of_tags.items()}
    bundles = Bundles(sorted({""}.union(*possible.values())))
    given = given.with_columns(answer=places_in(pl.Series(bundles.texts), given["features"]))
    # Here a bundle also says which names it lacks.
    says = np.hstack([bundles.matrix, 1 - bundles.matrix @ bundles.names])

    words, tags = evidence.uses["word"], evidence.keyed.tags
    if lemmas is None:
        stem, ending = words.str.head(_STEM), words.str.tail(2)
        lemmas = pl.DataFrame({"lemma": stem, "cut": ending, "add": words.str.tail(1)})
        groups = []
    else:
        groups = [(numbers_of(lemmas.select(parts)), variance) for parts, variance in _OF_LEMMAS]
    lemmas = lemmas.with_columns(evidence.uses["tag"], last=pl.col("lemma").str.tail(2))
    lemma, edit, finer = (
        numbers_of(lemmas.select("tag", *columns))
        for columns in (["lemma"], ["cut", "add"], ["cut", "add", "last"])
    )

    found = _offered(evidence, given, bundles, says, possible, groups)
    found = found.join(given["use", "answer", "tokens", "share"], ["use", "answer"], "left")
    found = found.fill_null(0).sort("use", "answer")
    use, answer = found["use"].to_numpy(), found["answer"].to_numpy()

    by_ending = Tally(affix_groups(words, tags, 6), use, answer, [0, 1, 2, 3, 4, 6])

    def count(weights: Floats) -> Clues:
        cells = sparse.csr_array(
            (weights.astype(np.float32), (use, answer)), (len(words), len(says))
        )
        own = cells @ says
        by_lemma, by_edit = (
            _products(_value_shares(own, [evidence.tags, *narrower]), use, says, answer)
            for narrower in ([lemma], [edit, finer])
        )
        return {
            "bundle by ending": by_ending.log_shares(weights),
            "values by lemma": by_lemma,
            "values by edit": by_edit,
        }

    clues = {name: found[name].to_numpy() for name in _WORTH if name in found.columns}
    candidates = Candidates(use, found["share"].to_numpy(), found["is_offered"].to_numpy())
    opinions = rank(candidates, clues, count, _PRIOR)
    counts = found["tokens"].to_numpy() + _OPINION_TOKENS * (opinions + 1e-4)
    shares = counts / np.bincount(use, counts)[use]
    found = found.select("use", "answer", "tokens", count=counts, share=shares)
    return bundles, found.sort("use", -pl.col("count"), "answer")


def _offered(
    evidence: Evidence,
    given: pl.DataFrame,
    bundles: Bundles,
    says: Float32s,
    possible: dict[str, dict[str, float]],
    groups: list[Group],
) -> pl.DataFrame:
    """Each use's likeliest bundles by what like words have, and its labelled ones, with clues."""
    cells = given["share"].to_numpy(), (given["use"].to_numpy(), given["answer"].to_numpy())
    shares = sparse.csr_array(cells, (len(evidence.uses), len(says)), np.float32)
    known = np.unique(given["use"].to_numpy())
    commonest = np.argsort(-shares.sum(axis=0), kind="stable")[:_BUNDLES_SPREAD]
    targets = np.hstack([shares[known] @ bundles.matrix, shares[known][:, commonest].toarray()])
    values, whole = np.split(evidence.spread(known, targets, groups), [len(bundles.values)], axis=1)
    values = np.log(np.hstack([values, 1 - values @ bundles.names]).clip(_LEAST_OPINION, 1))

    found = []
    for (tag,), uses in evidence.uses.group_by("tag", maintain_order=True):
        of_tag = possible.get(tag, {"": 1.0})
        answers = places_in(pl.Series(bundles.texts), pl.Series(list(of_tag)))
        n_labelled = max(given.filter(tag=tag)["use"].n_unique(), 1)
        is_spread = (commonest[:, None] == answers).astype(np.float32)
        for some in uses.iter_slices(_USES_AT_ONCE):
            use = some["use"].to_numpy()
            own = shares[use][:, answers].toarray()
            others = np.array(list(of_tag.values()), np.float32) - own / n_labelled
            clues = {
                "spread values": values[use] @ says[answers].T,
                "spread bundle": whole[use] @ is_spread,
                "share in the tag": np.log(np.maximum(others, 0) + 0.01 / n_labelled),
            }
            scores = (
                clues["spread values"] + 3 * clues["spread bundle"] + clues["share in the tag"] / 2
            )
            is_offered = np.zeros(own.shape, bool)
            best = np.argpartition(-scores, min(_OFFERED, len(answers)) - 1)[:, :_OFFERED]
            np.put_along_axis(is_offered, best, True, axis=1)
            kept = np.nonzero(is_offered | (own > 0))
            columns = {
                name: clue[kept] for name, clue in (clues | {"is_offered": is_offered}).items()
            }
            found.append(pl.DataFrame({"use": use[kept[0]], "answer": answers[kept[1]], **columns}))
    return pl.concat(found)


def _value_shares(own: Float32s, groupings: list[Int64s]) -> Float32s:
    """(uses, values) log shares among the other uses of ever narrower groups, from each one's."""
    # Each name has one value or none, so every analysed use adds the same to its row.
    weights = own.sum(axis=1, keepdims=True)
    counted = np.hstack([own, weights / weights.max()])
    shares, doubt = 0.5, 0.02
    for groups in groupings:
        members = sparse.csr_array((np.ones(len(own), np.float32), (groups, np.arange(len(own)))))
        others = np.maximum((members @ counted)[groups] - counted, 0)
        shares, doubt = (others[:, :-1] + doubt * shares) / (others[:, -1:] + doubt), 2
    return np.log(shares + 0.01)


def _products(first: Float32s, rows: Int64s, second: Float32s, others: Int64s) -> Float32s:
    """The dot product of each pair of rows."""
    runs = (slice(run.start, run.stop) for run in ranges_of(len(rows), _USES_AT_ONCE))
    return np.concatenate([np.einsum("ij,ij->i", first[rows[r]], second[others[r]]) for r in runs])
