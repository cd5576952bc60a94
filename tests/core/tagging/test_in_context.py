"""The mathematics of `induce --model` and `train --model`, against literal versions."""

from collections import Counter
from itertools import combinations, pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from syntope_core.tagging.in_context.gaussian import WeightedVectors
from syntope_core.tagging.in_context.held_out import Examples, best_weights
from syntope_core.tagging.in_context.token_space import Moments, TokenSpace
from syntope_core.wordclasses import evaluation, word_uses
from syntope_core.wordclasses.vectors.agglomeration import merge_by_cosine
from tests import languages


@pytest.mark.parametrize("power", [0, 0.4, 1])
def test_merging_takes_the_cheapest_pair_each_time(power):
    random = np.random.default_rng(0)
    sums, sizes = random.normal(size=(14, 5)), random.integers(1, 100, 14)

    def cost(pair):
        u, v = (sums[group].sum(0) for group in pair)
        a, b = (sizes[group].sum() ** power for group in pair)
        return (1 - u @ v / np.linalg.norm(u) / np.linalg.norm(v)) * a * b / (a + b)

    groups = [[cluster] for cluster in range(14)]
    while len(groups) > 4:
        one, other = min(combinations(groups, 2), key=cost)
        groups = [group for group in groups if group not in (one, other)] + [sorted(one + other)]
    found = merge_by_cosine(sums, sizes, 4, power)
    assert sorted(np.flatnonzero(found == n).tolist() for n in range(4)) == sorted(groups)


def test_the_space_keeps_a_faint_direction_that_tells_classes_apart():
    """Principal components alone would fill up with the 150 strong directions of topic."""
    random = np.random.default_rng(0)
    classes = random.integers(2, size=4000)
    vectors = random.normal(size=(4000, 150)) @ random.normal(size=(150, 400))
    vectors += random.normal(size=vectors.shape) + 0.5 * np.outer(classes, random.normal(size=400))
    members = np.eye(2)[classes]
    halves = [
        Moments(vectors[h].T @ vectors[h], members[h].sum(0), members[h].T @ vectors[h])
        for h in (slice(1500), slice(1500, 3000))
    ]
    space = TokenSpace.from_moments(halves[0] + halves[1], n_inductions=1)
    reduced = (vectors[3000:] - space.projection.origin) @ space.projection.matrix
    assert reduced.shape[1] == 192

    def explained(coordinates):
        wanted = classes[3000:] - classes[3000:].mean()
        return 1 - np.linalg.lstsq(coordinates - coordinates.mean(0), wanted)[1][0] / (
            wanted @ wanted
        )

    assert explained(reduced) > 0.9
    assert explained(vectors[3000:] @ np.linalg.eigh(np.cov(vectors.T))[1][:, -96:]) < 0.3


def test_the_gaussian_classifier_finds_the_border_that_made_the_data():
    random = np.random.default_rng(0)
    classes = random.integers(2, size=20_000)
    vectors = (random.normal(size=(20_000, 2)) + np.outer(classes, [2, 0]) + 5).astype("f4")
    tokens = WeightedVectors.from_vectors(vectors, np.ones(len(vectors)))
    found = tokens.fit_to_classes(classes)
    assert found.logits(np.array([[5.9, 9], [6.1, 1]], "f4")).argmax(1).tolist() == [0, 1]
    from_shares = tokens.fit_to_probabilities(np.eye(2, dtype="f4")[classes])
    assert from_shares.matrix == approx(found.matrix, rel=1e-2)


def test_evidence_gets_the_weight_that_made_the_labels_and_noise_none():
    random = np.random.default_rng(0)
    evidence = random.normal(size=(3, 5000, 4)) * 2
    tags = (0.5 * evidence[0] + evidence[1] + random.gumbel(size=(5000, 4))).argmax(1)
    examples = Examples(None, np.eye(4, dtype=bool)[tags], np.ones(5000), None, None)
    weights = best_weights(evidence, examples, np.full(3, 0.5), doubt=1)
    assert weights == approx([0.5, 1, 0], abs=0.05)


def uses_of(sentences):
    """A token's class is its position, modulo 2."""
    forms = [form for sentence in sentences for form in sentence]
    lengths = np.array([len(sentence) for sentence in sentences], np.int64)
    ids = np.array([languages.WORDS.index(form) for form in forms], np.int64)
    classes = np.array([n % 2 for sentence in sentences for n in range(len(sentence))], np.int64)
    counts, examples = word_uses.count_uses(pl.Series(forms, dtype=str), lengths, ids, classes)
    return counts, examples, word_uses.count_pairs(classes, lengths, 2)


def table_of(shards):
    counts, examples, _ = zip(*map(uses_of, shards), strict=True)
    return word_uses.word_classes_table(
        word_uses.add_counts(counts),
        word_uses.add_examples(examples),
        pl.Series(list(languages.WORDS)),
    )


@settings(max_examples=30)
@given(languages.corpora, st.integers(0, 9))
def test_uses_are_counted_exactly_and_do_not_depend_on_the_shards(sentences, cut):
    table = table_of([sentences])
    assert table.equals(table_of([sentences[cut:], sentences[:cut]]))
    wanted = Counter((form, n % 2) for sentence in sentences for n, form in enumerate(sentence))
    assert {(word, k): count for word, k, count, *_ in table.iter_rows()} == wanted
    for word, k, _, _, examples in table.iter_rows():
        assert examples
        for shown in map(str.split, examples):
            assert shown.index(f"[{word}]") % 2 == k
            assert [form.strip("[]") for form in shown] in sentences
    pairs = Counter(p for s in sentences for p in pairwise([2, *(n % 2 for n in range(len(s))), 2]))
    assert {(a, b): count for a, b, count in uses_of(sentences)[2].iter_rows()} == pairs


def test_a_words_class_is_its_commonest_and_a_long_sentence_is_shown_in_part():
    table = table_of([[list("bbbbbbbbabbbbbbbb"), list("ca"), list("da")]])
    first, second = table.filter(word="a").rows()
    assert first[:4] == ("a", 1, 2, 2 / 3)
    assert second == ("a", 0, 1, 1 / 3, ["… b b b b b b [a] b b b b b b …"])
    commonest = word_uses.commonest_classes(table)
    assert commonest.filter(word="a").row(0) == ("a", 1, 0, approx(np.log(2)))
    assert commonest.filter(word="c").row(0) == ("c", 0, None, None)


def test_many_to_one_on_ambiguous_words_reads_each_class_by_all_its_tokens():
    rows = [("cat", "0", "N", 10), ("book", "0", "N", 1), ("book", "0", "V", 3)]
    tokens = pl.DataFrame(rows, ["word", "class", "tag", "count"], orient="row")
    assert evaluation.ambiguous_many_to_one(tokens) == 1 / 4
    assert evaluation.ambiguous_many_to_one(tokens.head(2)) is None
