"""Reading a pattern in the query language of the Corpus Workbench. docs/find.md describes it."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NoReturn

import numpy as np
import polars as pl

from syntope_core.errors import InputError, excerpt, suggestion
from syntope_core.finding import sequences
from syntope_core.finding.automaton import Automaton, Text
from syntope_core.finding.conditions import FEATURE, FIELDS, Comparison, Condition, Joined, Not
from syntope_core.finding.sequences import Sequence
from syntope_core.limits import DEEPEST_NESTING

_LONGEST = 50_000  # characters
_MOST_TESTS = 200  # distinct comparisons, and distinct tokens; each costs a pass over the corpus
_TOO_MANY_TESTS = f'it has over {_MOST_TESTS} distinct tests; list words in one value, as "a|b|c"'
_MOST_TURNS = 1000  # of a repeat with a count, as in RE2
_QUOTED = r"""(?s)"(?:[^"\\]|\\.|"")*"|'(?:[^'\\]|\\.|'')*'"""
_REPEATS = {"?": (0, 1), "*": (0, None), "+": (1, None)}
_USUAL_FEATURES = ("Case", "Number", "Gender", "Person", "Tense", "Mood", "Aspect", "Voice")
_OTHER_NAMES = {"pos": "tag", "upos": "tag", "xpos": "tag", "feats": "features", "lc": "word"}
_SHOWN_AROUND = 30  # characters on each side of a mistake
ABOUT_SHELLS = "; a shell removes the quotes, unless the whole pattern is in single ones"


@dataclass(frozen=True)
class Pattern:
    """The distinct conditions of a pattern's tokens, and the automaton for their sequence."""

    comparisons: tuple[Comparison, ...]
    conditions: tuple[Condition, ...]
    automaton: Automaton

    @property
    def fields(self) -> list[str]:
        return sorted({comparison.field for comparison in self.comparisons})


def parse(text: str) -> Pattern:
    """Raises an InputError that shows the place of any mistake."""
    if len(text) > _LONGEST:
        raise InputError(f"the pattern has over {_LONGEST:,} characters")
    return _Parser(text).pattern()


def field_named(name: str) -> tuple[str, str | None]:
    """The field that a test or a factor names, and the feature within it if it names one."""
    if name in FIELDS:
        return name, None
    meant = _OTHER_NAMES.get(name.lower(), name.lower())
    if re.fullmatch(FEATURE, name) and meant not in FIELDS:
        return "features", name
    advice = suggestion(meant, FIELDS + _USUAL_FEATURES)
    raise InputError(
        f"{excerpt(name)} is none of the fields {', '.join(FIELDS)}, or a feature such as "
        f"Case{advice}"
    )


def has_capitals(regex: str) -> bool:
    r"""Apart from those of escapes and groups, such as \W and (?P<name>. \p{Lu} asks for one."""
    letters = re.sub(r"\\[pPxuU]\{.*?\}|\\[pP]?.|\(\?P?<\w+>", "", regex)
    names_capitals = re.search(r"\\p\{(?i:(gc=)?(Lu|Lt|Upper\w*))\}|\[:upper:\]", regex)
    return letters != letters.lower() or bool(names_capitals)


def _fault_of(regex: str) -> str | None:
    try:
        pl.Series([""]).str.contains(regex)
    except pl.exceptions.PolarsError as error:
        told = re.search("^error: (.*)", str(error), re.MULTILINE)
        return told[1] if told else "too large"
    return None


class _Parser:
    """A recursive descent, with a method for each rule of the grammar."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._place = len(text) - len(text.lstrip())
        self._depth = 0
        self._comparisons: dict[Comparison, None] = {}
        self._conditions: dict[Condition, int] = {}
        self._in_loops: set[str] = set()

    def pattern(self) -> Pattern:
        if unusable := re.search("[\0\ud800-\udfff]", self._text):
            self._fail("this is a NUL, or is not valid UTF-8", unusable.start())
        sequence = self._alternatives()
        self._take(r"within\s+(s\b|<s\s*/>)")  # as every match is
        self._take(";")
        if self._place < len(self._text):
            self._expected('a token, such as [tag="NOUN"], or the end')
        self._check_size_of_values(0)
        with self._blaming(0):
            if sequence.not_empty is None:
                raise InputError("it can match no token")
            looped = f"(?:{'|'.join(sorted(self._in_loops))})+" if self._in_loops else None
            automaton = Automaton(sequence.not_empty.text, looped)
            automaton.spans(Text.of(1, np.ones((len(self._conditions), 1), bool)), np.arange(2))
        return Pattern(tuple(self._comparisons), tuple(self._conditions), automaton)

    def _alternatives(self) -> Sequence:
        sequence = self._sequence()
        while bar := self._take(r"\|"):
            other = self._sequence()
            with self._blaming(bar.start()):
                sequence = sequences.either(sequence, other)
        return sequence

    def _sequence(self) -> Sequence:
        sequence = self._repeat()
        while self._text.startswith(tuple("[(\"'"), place := self._place):
            following = self._repeat()
            with self._blaming(place):
                sequence = sequences.followed(sequence, following)
        return sequence

    def _repeat(self) -> Sequence:
        body = self._element()
        place = self._place
        if sign := self._take(r"[?*+]"):
            least, most = _REPEATS[sign[0]]
        elif self._take(r"\{"):
            least, most = self._counts(place)
        else:
            return body
        if self._text.startswith(tuple("?*+{"), self._place):
            self._fail("a repeat cannot follow another; put the first in brackets", self._place)
        if most is None:
            self._in_loops.update(token[0] for token in sequences.TOKEN.finditer(body.whole.text))
        with self._blaming(place):
            return sequences.repeated(body, least, most)

    def _counts(self, place: int) -> tuple[int, int | None]:
        counts = self._take(r"(?!\})([0-9]{0,18})\s*(,?)\s*([0-9]{0,18})\s*\}")
        if not counts or (counts[3] and not counts[2]):
            self._fail("a count is written {2}, {2,5}, {2,} or {,5}", place)
        least = int(counts[1] or 0)
        most = int(counts[3]) if counts[3] else None if counts[2] else least
        if max(least, most or 0) > _MOST_TURNS:
            self._fail(f"a count is at most {_MOST_TURNS:,}; * and + have no limit", place)
        if most is not None and most < least:
            self._fail("the smaller count comes first", place)
        return least, most

    def _element(self) -> Sequence:
        place = self._place
        if self._take(r"\("):
            with self._bracketed(")", place):
                return self._alternatives()
        if self._take(r"\[\s*\]"):
            return sequences.token(None)
        if self._take(r"\["):
            with self._bracketed("]", place):
                condition = self._condition()
        elif self._text.startswith(tuple("\"'"), place):
            condition = self._comparison(None)
        else:
            self._expected('a token, such as [tag="NOUN"] or "word" in quotes')
        number = self._conditions.setdefault(condition, len(self._conditions))
        if len(self._conditions) > _MOST_TESTS:
            self._fail(_TOO_MANY_TESTS, place)
        return sequences.token(number)

    def _condition(self) -> Condition:
        return self._joined("|", lambda: self._joined("&", self._operand))

    def _joined(self, sign: str, read_part: Callable[[], Condition]) -> Condition:
        parts = [read_part()]
        while self._take(re.escape(sign)):
            parts.append(read_part())
        return Joined(tuple(dict.fromkeys(parts)), sign == "&") if len(parts) > 1 else parts[0]

    def _operand(self) -> Condition:
        is_negated = False
        while self._take("!"):
            is_negated = not is_negated
        place = self._place
        if self._take(r"\("):
            with self._bracketed(")", place):
                condition = self._condition()
        else:
            name = self._take(r"\w+(\[\w+\])?") or self._expected('a test, such as tag="NOUN"')
            with self._blaming(place):
                field, feature = field_named(name[0])
            sign = self._take("!?==?") or self._expected("= or !=")
            is_negated ^= sign[0].startswith("!")
            condition = self._comparison(field, feature, is_literal=sign[0].endswith("=="))
        return Not(condition) if is_negated else condition

    def _comparison(
        self, field: str | None, feature: str | None = None, is_literal: bool = False
    ) -> Comparison:
        """Without a field, a value with a capital is a form, since words are in lower case."""
        place = self._place
        quoted = self._take(_QUOTED)
        if not quoted:
            if self._text.startswith(tuple("\"'"), place):
                self._fail("this quote is never closed", place)
            self._expected('a value in straight quotes, such as "NOUN"')
        quote = quoted[0][0]
        value = re.sub(
            rf"(?s)\\{quote}|{quote}{quote}|(\\.)", lambda m: m[1] or quote, quoted[0][1:-1]
        )
        flags = ""
        while found := self._take(r"%(\w*)"):
            if not re.fullmatch("[cdl]+", found[1]):
                self._fail("the flags are %c, %d and %l", found.start())
            flags += found[1]
        regex = pl.escape_regex(value) if is_literal or "l" in flags else value
        field = field or ("form" if has_capitals(regex) else "word")
        comparison = Comparison(field, regex, "c" in flags, "d" in flags, feature)
        if comparison not in self._comparisons:
            self._comparisons[comparison] = None
            self._check(comparison, place)
        return comparison

    def _check(self, comparison: Comparison, place: int) -> None:
        # It is tried alone too, where it cannot close the brackets that are put around it.
        if fault := _fault_of(comparison.regex) or _fault_of(comparison.anchored):
            advice = "to take it letter for letter, put %l after it"
            self._fail(f"this value is not a usable regular expression ({fault}); {advice}", place)
        n_comparisons = len(self._comparisons)
        if n_comparisons > _MOST_TESTS:
            self._fail(_TOO_MANY_TESTS, place)
        if n_comparisons.bit_count() == 1:  # now and then, so that reading stays quick too
            self._check_size_of_values(place)

    def _check_size_of_values(self, place: int) -> None:
        """They are compiled for each part of a run, so together they get the room of one."""
        if _fault_of("|".join(each.anchored for each in self._comparisons)):
            self._fail("its values are too large together; use smaller counts in them", place)

    def _take(self, regex: str) -> re.Match[str] | None:
        """Move past what comes next and any spaces after it, if it matches."""
        found = re.compile(regex).match(self._text, self._place)
        if found:
            self._place = len(self._text) - len(self._text[found.end() :].lstrip())
        return found

    @contextmanager
    def _bracketed(self, closing: str, place: int) -> Iterator[None]:
        self._depth += 1
        if self._depth > DEEPEST_NESTING:
            self._fail(f"brackets go at most {DEEPEST_NESTING} deep", place)
        yield
        self._depth -= 1
        if self._place == len(self._text):
            self._fail(f"this {self._text[place]} is never closed", place)
        if not self._take(re.escape(closing)):
            self._expected(f"{closing} or {'& or |' if closing == ']' else 'more within it'}")

    @contextmanager
    def _blaming(self, place: int) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._fail(str(error), place)

    def _expected(self, wanted: str) -> NoReturn:
        rest = self._text[self._place :]
        found = excerpt(rest.split()[0], 20) if rest else "the end"
        problem = f"expected {wanted}, but found {found}"
        if rest and "quotes" in wanted and not re.search("[\"'“‘«]", self._text):
            problem += ABOUT_SHELLS
        self._fail(problem, self._place)

    def _fail(self, problem: str, place: int) -> NoReturn:
        before = self._text[max(place - _SHOWN_AROUND, 0) : place]
        shown = excerpt(f"{before}▸{self._text[place : place + _SHOWN_AROUND]}", 3 * _SHOWN_AROUND)
        raise InputError(f"the pattern, at character {place + 1} ({shown}): {problem}") from None
