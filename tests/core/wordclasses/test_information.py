import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import syntope
from tests import languages, literal
from tests.languages import TWO_SENTENCES, corpora, mappings, units


@pytest.mark.parametrize(
    ("partition", "i_s", "i_c", "abstraction"),
    [
        (["cats men", "eat build", "mice houses"], math.log(6), 0, 1),
        (["cats mice men houses", "eat build"], math.log(3), 0, 0.679191),
        (TWO_SENTENCES, 0, math.log(2), 0.243117),
        (["cats", "eat", "mice", "men", "build", "houses"], math.log(6), math.log(2), 0.367879),
    ],
)
def test_the_two_sentence_corpus_has_the_papers_values(partition, i_s, i_c, abstraction):
    found = syntope.information(TWO_SENTENCES, partition, unit="sentence")
    assert found.structural_information == approx(i_s, abs=1e-12)
    assert found.contextual_information == approx(i_c, abs=1e-12)
    assert round(found.abstraction, 6) == abstraction


def test_of_its_203_partitions_one_is_perfect_and_three_tie_for_second():
    scores = sorted(
        round(syntope.information(TWO_SENTENCES, partition, unit="sentence").abstraction, 9)
        for partition in languages.partitions(" ".join(TWO_SENTENCES).split())
    )
    assert len(scores) == 203
    assert 1 == scores[-1] > scores[-2] == scores[-3] == scores[-4] > scores[-5]


@given(corpora, mappings, units)
def test_information_equals_its_definition(sentences, classes, unit):
    found = syntope.information(sentences, classes, unit=unit)
    assert (found.structural_information, found.contextual_information) == approx(
        literal.information(sentences, classes, unit), abs=1e-10
    )
    assert found.abstraction == approx(math.exp(-literal.distance(sentences, classes, unit)))


@given(corpora, mappings, units)
def test_a_partition_lies_between_the_null_mapping_and_the_identity(sentences, classes, unit):
    found = syntope.information(sentences, classes, unit=unit)
    assert 0 <= found.structural_information <= found.structural_information_max + 1e-12
    assert 0 <= found.contextual_information <= found.contextual_information_max + 1e-12
    assert math.exp(-math.sqrt(2)) <= found.abstraction <= 1


@given(corpora, mappings, units, st.integers(1, 3))
def test_merging_classes_raises_neither_kind_of_information(sentences, classes, unit, merged):
    """Lemmas 10 and 11."""
    coarser = {word: 0 if k == merged else k for word, k in classes.items()}
    before, after = (syntope.information(sentences, f, unit=unit) for f in (classes, coarser))
    assert after.structural_information <= before.structural_information + 1e-12
    assert after.contextual_information <= before.contextual_information + 1e-12


def test_words_that_a_partition_lacks_share_one_class():
    lacking = syntope.information(TWO_SENTENCES, ["cats men", "eat build"], unit="sentence")
    assert lacking.abstraction == 1
