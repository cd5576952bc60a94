"""The parts of lemmas and features, each against its definition."""

import random
from itertools import pairwise

import numpy as np
import polars as pl
import pytest

from syntope_core.tagging.morphology import ranking
from syntope_core.tagging.morphology.bundles import possible_bundles
from syntope_core.tagging.morphology.edits import edits_between
from syntope_core.tagging.morphology.lemmatiser import edited


@pytest.mark.parametrize(
    ("word", "lemma", "edit"),
    [
        ("cats", "cat", ("", "", "s", "")),
        ("chevaux", "cheval", ("", "", "ux", "l")),
        ("amesema", "sema", ("ame", "", "", "")),
        ("watoto", "mtoto", ("wa", "m", "", "")),
        ("gemacht", "machen", ("ge", "", "t", "en")),
        ("was", "be", ("", "", "was", "be")),
    ],
)
def test_an_edit_changes_either_end(word, lemma, edit):
    assert edits_between(pl.Series([word]), pl.Series([lemma])).rows() == [edit]


def test_an_edit_gives_back_its_lemma():
    rng = random.Random(0)
    words, lemmas = (
        pl.Series(["".join(rng.choices("abé𝔞", k=rng.randint(1, 9))) for _ in range(500)])
        for _ in range(2)
    )
    edits = edits_between(words, lemmas).with_columns(word=words)
    assert edits.select(edited(pl.col("word"))).to_series().to_list() == lemmas.to_list()


def test_bundles_are_new_combinations_of_a_tag_s_own_values():
    seen = {"Case=Dat|Number=Sing": 5, "Case=Nom|Number=Plur": 5, "Case=Nom|Number=Sing": 20}
    shares = possible_bundles(seen | {"Abbr=Yes": 1})
    assert {*shares} == {*seen, "Abbr=Yes", "Case=Dat|Number=Plur"}
    assert 0 < shares["Case=Dat|Number=Plur"] < min(shares[each] for each in seen)


def test_a_tally_counts_the_other_words_with_each_ending():
    rng = random.Random(0)
    words = ["".join(rng.choices("ab", k=rng.randint(3, 5))) for _ in range(30)]
    tags = np.array([rng.choice([0, 1 << 40]) for _ in words], np.uint64)
    rows = [(use, it, rng.random()) for use in range(30) for it in rng.sample(range(4), 2)]
    use, answers, weights = map(np.array, zip(*rows, strict=True))

    def literally(own, answer):
        share = 0
        for length in range(4):
            ending = words[own][len(words[own]) - length :]
            alike = [
                (it, weight)
                for other, it, weight in rows
                if other != own and tags[other] == tags[own] and words[other].endswith(ending)
            ]
            same = sum(weight for it, weight in alike if it == answer)
            share = (same + 2 * share) / (sum(weight for _, weight in alike) + 2)
        return np.log(share + ranking.LEAST_SHARE)

    tally = ranking.Tally(ranking.affix_groups(pl.Series(words), tags, 3), use, answers, range(4))
    assert tally.log_shares(weights) == pytest.approx([literally(*row[:2]) for row in rows])


def test_more_labels_move_the_weights_from_the_prior_to_the_truth():
    rng, truth = np.random.default_rng(0), np.array([2.0, -1.0])
    clues, use = rng.normal(size=(90_000, 2)), np.arange(90_000) // 3
    targets = ranking.shares_in(use, clues @ truth)
    fitted = [
        ranking.fit(clues[:n], use[:n], targets[:n], -truth, np.full(2, 100))
        for n in (0, 30, 3000, 90_000)
    ]
    distances = [np.abs(weights - truth).max() for weights in fitted]
    assert distances[0] == 4 and distances[-1] < 0.4
    assert all(before > after for before, after in pairwise(distances))
