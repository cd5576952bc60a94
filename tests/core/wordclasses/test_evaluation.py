from itertools import permutations

import polars as pl
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from sklearn import metrics

from syntope_core.wordclasses import evaluation
from tests import literal

tokens = st.lists(st.tuples(st.sampled_from("012-"), st.sampled_from("WXYZ")), min_size=1)


@given(tokens)
def test_the_metrics_equal_their_definitions_and_scikit_learns(pairs):
    """Each word is named after its class, and the word - has none."""
    words, tags = zip(*pairs, strict=True)
    gold = pl.DataFrame({"word": words, "tag": tags, "count": 1})
    classes = pl.DataFrame({"word": list("012"), "class": list("012")})

    def best(maps):
        return max(sum(map(pairs.count, zip("012-", m, strict=True))) for m in maps) / len(pairs)

    assert evaluation.agreement(evaluation.confusion(classes, gold)) == approx(
        {
            "many_to_one": sum(max(pairs.count((w, t)) for t in "WXYZ") for w in "012-")
            / len(pairs),
            "one_to_one": best(permutations("WXYZ")),
            "v_measure": metrics.v_measure_score(tags, words),
            "nmi": metrics.normalized_mutual_info_score(tags, words),
            "ari": metrics.adjusted_rand_score(tags, words),
            "variation_of_information": 2 * literal.entropy(pairs)
            - literal.entropy(words)
            - literal.entropy(tags),
            "coverage": 1 - words.count("-") / len(words),
        },
        abs=1e-9,
    )
