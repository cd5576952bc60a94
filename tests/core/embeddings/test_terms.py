"""Formulas mean what they do in R."""

import pytest

from syntope import InputError
from syntope_core.embeddings.interactions import terms

FACTORS = ["a", "b", "c", "1.lemma", "Number[psor]", "part-of speech"]


def named(formula, factors=FACTORS[:3]):
    found = terms.parse(formula, factors)
    return ", ".join(":".join(factors[axis] for axis in term) for term in found)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("a + b*c", "a, b, c, b:c"),
        ("~ 1 + c:b + a + a", "a, b:c"),
        ("(a + b):c", "a:c, b:c"),
        ("a*b:c", "a, b:c, a:b:c"),
        ("(a+b+c)^2 - a:b", "a, b, c, a:c, b:c"),
        ("a*b*c - a*b", "c, a:c, b:c, a:b:c"),
        ("a - a + a", "a"),
        (".^99", "a, b, c, a:b, a:c, b:c, a:b:c"),
        (". - b", "a, c"),
        ("(a + b)/c", "a, b, a:b:c"),
    ],
)
def test_operators_expand_as_in_r(formula, expected):
    assert named(formula) == expected


def test_a_factors_name_needs_no_quotes():
    for formula in (
        "1.lemma+Number[psor]:part-of speech",
        "`1.lemma` + `part-of speech`:`Number[psor]`",
    ):
        assert named(formula, FACTORS) == "1.lemma, Number[psor]:part-of speech"
    assert terms.factors_named("1 + 1.lemma*(Case + Number[psor])^2 - Case") == [
        "1.lemma",
        "Case",
        "Number[psor]",
    ]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("a + number[psor]", r"no factor 'number\[psor\]'.*Number\[psor\]"),
        ("a b", "expected one of .* before 'b'"),
        ("a +", "expected a factor at the end"),
        ("a ** b", r"expected a factor before '\*'"),
        ("(a + b", "bracket is not closed"),
        ("a)", "before '\\)'"),
        ("a^b", "takes a whole number"),
        ("a - 1", "mean is always fitted"),
        ("a - a", "no term is left"),
        ("y ~ a", "write nothing before ~"),
        ("a + (1 | b)", "give --item"),
        ("a + c", "c gives the items"),
        ("(" * 5000, "nest too deeply"),
    ],
    ids=lambda text: text[:16],
)
def test_a_mistake_is_named(formula, message):
    with pytest.raises(InputError, match=message):
        terms.parse(formula, FACTORS, item="c")


def test_too_many_components_are_refused():
    with pytest.raises(InputError, match="limit is 4,096"):
        terms.parse(".^20", [f"f{n}" for n in range(20)])
