import random
import re

import numpy as np
import pyarrow as pa
import pytest

from syntope_core.arrays import offsets_of
from syntope_core.errors import InputError
from syntope_core.finding import conditions
from syntope_core.finding.automaton import Text
from syntope_core.finding.pattern import parse
from tests.core.finding.random_patterns import TAGS, random_pattern, spans_by_re


def spans(text, sentences):
    """Each match as (sentence, first, end). Every field of a token is its entry of `sentences`."""
    pattern = parse(text)
    tokens = pa.array([token for sentence in sentences for token in sentence])
    met = [
        conditions.evaluate(each, conditions.Values(tokens).passing) for each in pattern.conditions
    ]
    offsets = offsets_of(np.array([len(sentence) for sentence in sentences]))
    starts, ends = pattern.automaton.spans(Text.of(len(tokens), met), offsets)
    numbers = np.searchsorted(offsets, starts, "right") - 1
    return list(zip(numbers, starts - offsets[numbers], ends - offsets[numbers], strict=True))


def test_matches_are_those_of_pythons_re_on_random_patterns_and_tags():
    rng = random.Random(0)
    sentences = ["".join(rng.choices(TAGS, k=rng.randint(1, 7))) for _ in range(60)]
    for _ in range(250):
        text, regex = random_pattern(rng)
        assert spans(text, sentences) == spans_by_re(regex, sentences), text


@pytest.mark.parametrize(
    "regex", ["(a*|b)*", "(a?|b)+c", "(a?|b){0,2}[bc]", "(a?b?|c)*a", "a*a|a*b", "a?|b"]
)
def test_an_empty_turn_ends_a_repeat_as_in_pythons_re(regex):
    sentences = [
        f"{n:05b}".replace("0", x).replace("1", y) for n in range(32) for x, y in ("ab", "bc")
    ]
    text = re.sub(r"\[bc\]|[abc]", r'"\g<0>"', regex)
    assert spans(text, sentences) == spans_by_re(regex, sentences)


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ('"the"', ["the"]),
        ("'the'%c", ["The", "the"]),
        ('[word = "th"]', []),
        ('[word="the|then"] within s;', ["the", "then"]),
        ('[!(word!="t.*" | word=".*n")]', ["the"]),
        ('[word="The" | word="the" & word="then"]', ["The"]),
        ('"ete"%cd', ["Été", "e\u0301te\u0301"]),
        ('"été"', ["e\u0301te\u0301"]),
        (r'"\?"', ["?"]),
        ('"?"%l', ["?"]),
        ('[word=="?"]', ["?"]),
        (r'"\""', ['"']),
        ('""""', ['"']),
        (r"'l\''", ["l'"]),
        ('"l\'"', ["l'"]),
        (r'"\p{Lu}\w+"', ["The", "Été"]),
    ],
)
def test_a_value_is_read_as_in_the_corpus_workbench(text, found):
    words = ["The", "the", "then", "Été", "e\u0301te\u0301", "?", '"', "l'"]
    assert [words[first] for _, first, _ in spans(text, [words])] == found


def test_a_bare_value_tests_the_form_only_if_it_has_a_capital():
    assert [parse(text).fields for text in ('"paris"', r'"\W"', '"Paris"')] == [
        ["word"],
        ["word"],
        ["form"],
    ]
    for text in (r'"\p{Lu}.*"', '"[[:upper:]]+"'):
        assert parse(text).fields == ["form"]
    assert parse(r'"\p{L}\P{Lu}"').fields == ["word"]


@pytest.mark.parametrize(
    ("text", "place", "cause"),
    [
        ("", 1, "expected a token"),
        ("house", 1, "in quotes"),
        ('[] [tag="NOUN"', 4, "never closed"),
        ('[tag="NOUN]', 6, "quote is never closed"),
        ("[tag=NOUN]", 6, "a shell removes"),
        ("[tag=“NOUN”]", 6, "in straight quotes"),
        ('[pos="NOUN"]', 2, "did you mean tag"),
        ('[tag="A" word="b"]', 10, "expected ]"),
        ('[tag="A" &]', 11, "expected a test"),
        ('("a" |)', 7, "expected a token"),
        ('"a")', 4, "or the end"),
        ('"a"*?', 5, "cannot follow another"),
        ('"a"{3,2}', 4, "smaller count"),
        ('"a"{}', 4, "a count is written"),
        ('"a"{1,1000000000}', 4, "at most 1,000"),
        ('"a"%x', 4, "the flags"),
        ('[] "a)|(b"', 4, "regular expression"),
        ('"?"', 1, "%l"),
        (r'"(a)\1"', 1, "backreferences"),
        (r'"((\w{99}){99}){99}"', 1, "too large"),
        ('"a\0"', 3, "NUL"),
        ('"\udc80"', 2, "UTF-8"),
        (r'"\w{150}" "\w{151}"', 11, "too large together"),
        ("[]{0}", 1, "no token"),
        ("(([]{99}){99}){99}", 10, "over 5,000 tokens"),
        ("(([]{0}){1000} [] ){1001}", 20, "at most 1,000"),
        ('("a"? | "b"){0,99}', 13, "over 5,000 tokens"),
        ("(" * 2000, 33, "deep"),
        ("".join(f'"{n:03}"' + " " for n in range(300)), 1201, "distinct tests"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_mistake_is_refused_with_its_place(text, place, cause):
    with pytest.raises(InputError, match=f"at character {place} .*{re.escape(cause)}"):
        parse(text)


def test_patterns_that_make_a_backtracking_engine_hang_are_matched():
    assert spans('(("a"+)+)* "b"', ["a" * 5000, "aab"]) == [(1, 0, 3)]
    assert spans('"(a+)+b"', [["a" * 1000, "aab"]]) == [(0, 1, 2)]


def test_each_of_very_many_distinct_tests_is_kept_apart():
    words = [str(n) for n in range(200)]
    text = " ".join(f'"{word}"' for word in words)
    assert spans(text, [words[::-1], ["x", *words]]) == [(1, 1, 201)]


def test_tests_that_overlap_in_very_many_ways_match_as_in_pythons_re():
    rng = random.Random(2)
    words = ["".join(rng.choices("01", k=10)) for _ in range(2000)]
    text = " ".join(f'"{"." * n}1.*"{"?" * (n % 2)}' for n in range(10))
    regex = "".join(f"( {'.' * n}1{'.' * (9 - n)}){'?' * (n % 2)}" for n in range(10))
    expected = spans_by_re(regex, ["".join(f" {word}" for word in words)])
    assert expected
    assert spans(text, [words]) == [(0, first // 11, end // 11) for _, first, end in expected]


def test_a_huge_sentence_is_searched_unless_that_would_take_quadratic_time():
    sentence = "aab" * 7000
    assert len(spans('"a"* "b"', [sentence])) == 7000
    assert spans('"b" []* "a"', [sentence]) == [(0, 2, 20999)]
    with pytest.raises(InputError, match="can run over 21,000 tokens"):
        spans('[]* "c" | []', [sentence])
