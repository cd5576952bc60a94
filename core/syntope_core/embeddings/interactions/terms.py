"""The components that a formula names, in the notation of R (Wilkinson and Rogers, 1973).

a + b    both                 a:b      their interaction alone      (a + b + c)^2   up to pairs
a*b      a + b + a:b          a/b      a + a:b                      .               every factor
- a:b    without that term    `a b`    a name with odd characters
"""

import re
from collections.abc import Iterable, Sequence
from itertools import combinations

from syntope_core.embeddings.cells.grid import Subset
from syntope_core.errors import InputError, excerpt, suggestion
from syntope_core.limits import DEEPEST_NESTING, MOST_COMPONENTS

_OPERATORS = "+-*/:^()~"
_IN_A_NAME = rf"[^\s`{re.escape(_OPERATORS)}]"

Terms = set[frozenset[int]]


def parse(formula: str, factors: Sequence[str], item: str | None = None) -> list[Subset]:
    """The terms of a formula, by order. Any factor that gives the `item`s has no term."""
    terms = _Parser(formula, factors, item).formula()
    return by_order(tuple(sorted(term)) for term in terms)


def factors_named(formula: str, known: Sequence[str] = ()) -> list[str]:
    """The names in a formula, in the order in which they come. `known` ones need no quotes."""
    words = (word for word in _words(formula, known) if word not in {*_OPERATORS, "."})
    return list(dict.fromkeys(word.strip("`") for word in words if not word.isdecimal()))


def by_order(terms: Iterable[Subset]) -> list[Subset]:
    """Distinct terms, in the order of `Grid.subsets`."""
    return sorted(set(terms), key=lambda term: (len(term), term))


def with_margins(terms: Iterable[Subset]) -> list[Subset]:
    """The terms and all that they contain, from the mean on: a:b brings a and b."""
    return by_order(
        margin
        for term in [(), *terms]
        for order in range(len(term) + 1)
        for margin in combinations(term, order)
    )


def _words(formula: str, factors: Sequence[str]) -> list[str]:
    """Names and operators. A factor's own name needs no quotes, whatever it holds."""
    known = (rf"{re.escape(name)}(?!{_IN_A_NAME})" for name in sorted(factors, key=len)[::-1])
    words = re.findall("|".join([*known, "`[^`]+`", f"{_IN_A_NAME}+", r"\S"]), formula)
    if "~" in words[1:]:
        raise _error(formula, "the vectors are the response, so write nothing before ~")
    if any("|" in word and word not in factors and word[0] != "`" for word in words):
        raise _error(formula, "for a random effect such as (1|lemma), give --item lemma")
    return words


def _error(formula: str, problem: str) -> InputError:
    return InputError(f"--terms {excerpt(formula)}: {problem}")


class _Parser:
    """Recursive descent, with a method for each precedence from the loosest on."""

    def __init__(self, formula: str, factors: Sequence[str], item: str | None) -> None:
        self._text, self._factors, self._item = formula, list(factors), item
        self._rest = _words(formula, factors)[::-1]
        self._depth = 0

    def formula(self) -> Terms:
        self._takes("~")
        terms = self._sum() - {frozenset()}
        if self._rest:
            raise self._error(f"expected one of + - * : ^ before {excerpt(self._rest[-1])}")
        if not terms:
            raise self._error("no term is left")
        return terms

    def _sum(self) -> Terms:
        terms = self._product()
        while operator := self._takes("+", "-"):
            others = self._product()
            if operator == "-" and frozenset() in others:
                raise self._error("the mean is always fitted")
            terms = terms | others if operator == "+" else terms - others
        return terms

    def _product(self) -> Terms:
        terms = self._interaction()
        while operator := self._takes("*", "/"):
            others = self._interaction()
            if operator == "*":
                terms = terms | others | self._crossed(terms, others)
            else:
                terms = terms | self._crossed({frozenset[int]().union(*terms)}, others)
        return terms

    def _interaction(self) -> Terms:
        terms = self._power()
        while self._takes(":"):
            terms = self._crossed(terms, self._power())
        return terms

    def _power(self) -> Terms:
        terms = base = self._name()
        if self._takes("^"):
            power = self._rest.pop() if self._rest else ""
            if not re.fullmatch(r"[1-9]\d{0,5}", power):
                raise self._error("^ takes a whole number, as in (a + b + c)^2")
            for _ in range(min(int(power), len(self._factors)) - 1):
                terms = terms | self._crossed(terms, base)
        return terms

    def _name(self) -> Terms:
        if self._takes("("):
            self._depth += 1
            if self._depth > DEEPEST_NESTING:
                raise self._error("the brackets nest too deeply")
            terms = self._sum()
            if not self._takes(")"):
                raise self._error("a bracket is not closed")
            self._depth -= 1
            return terms
        if not self._rest or self._rest[-1] in {*_OPERATORS, "`"}:
            where = f"before {excerpt(self._rest[-1])}" if self._rest else "at the end"
            raise self._error(f"expected a factor {where}")
        name = self._rest.pop().strip("`")
        others = [factor for factor in self._factors if factor != self._item]
        if name in others:
            return {frozenset([self._factors.index(name)])}
        if name == ".":
            return {frozenset([self._factors.index(factor)]) for factor in others}
        if name == "1":
            return {frozenset()}
        if name == "0":
            raise self._error("the mean is always fitted")
        if name == self._item:
            raise self._error(
                f"{name} gives the items, which have no share; leave it or --item out"
            )
        raise self._error(
            f"there is no factor {excerpt(name)} among {', '.join(others)}"
            + suggestion(name, others)
        )

    def _crossed(self, first: Terms, second: Terms) -> Terms:
        terms: Terms = set()
        for term in first:
            terms |= {term | other for other in second}
            if len(terms) > MOST_COMPONENTS or 2 ** len(term) > MOST_COMPONENTS:
                raise self._error(f"the limit is {MOST_COMPONENTS:,} components")
        return terms

    def _takes(self, *operators: str) -> str | None:
        return self._rest.pop() if self._rest and self._rest[-1] in operators else None

    def _error(self, problem: str) -> InputError:
        return _error(self._text, problem)
