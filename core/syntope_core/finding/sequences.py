"""Sequences of conditions as regular expressions that RE2 matches as Python's `re` would.

Both take the leftmost match, and prefer the earlier alternative and the longer repeat. They differ
only on a repeat of something that can match nothing: Python leaves the loop after an empty turn,
and an automaton need not. So such a repeat is rewritten to have no empty turn.
"""

import re
from dataclasses import dataclass
from functools import reduce

from syntope_core.errors import InputError

TOKEN = re.compile(r"<(\d*)>")
LARGEST = 5000  # tokens, with the repeats written out; matching takes time in proportion at worst


@dataclass(frozen=True)
class Regex:
    """An expression in RE2's syntax, in which `<n>` is a token that meets condition n."""

    text: str
    size: int

    def __post_init__(self) -> None:
        if self.size > LARGEST:
            raise InputError(f"with its repeats written out, it has over {LARGEST:,} tokens")


_NOTHING = Regex("", 0)


@dataclass(frozen=True)
class Sequence:
    """A part of a pattern, with its ways to match in the order of preference.

    Those are the ways `before`, then the empty one if it `can_be_empty`, and then those `after`.
    Neither `before` nor `after` can be empty, and None stands for no way at all.
    """

    whole: Regex
    before: Regex | None
    can_be_empty: bool = False
    after: Regex | None = None

    @property
    def not_empty(self) -> Regex | None:
        return _or(self.before, self.after)


EMPTY = Sequence(_NOTHING, None, True)


def token(condition: int | None) -> Sequence:
    """A token that meets the condition with this number, or any token."""
    return _never_empty(Regex(f"<{'' if condition is None else condition}>", 1))


def followed(first: Sequence, second: Sequence) -> Sequence:
    whole = _joined(first.whole, second.whole)
    if not (first.can_be_empty and second.can_be_empty):
        return _never_empty(whole)
    before = _or(_then(first.before, second.whole), second.before)
    return Sequence(whole, before, True, _or(second.after, _then(first.after, second.whole)))


def either(first: Sequence, second: Sequence) -> Sequence:
    whole = _choice(first.whole, second.whole)
    if first.can_be_empty:
        return Sequence(whole, first.before, True, _or(first.after, second.not_empty))
    if second.can_be_empty:
        return Sequence(whole, _or(first.whole, second.before), True, second.after)
    return _never_empty(whole)


def repeated(body: Sequence, least: int, most: int | None) -> Sequence:
    """`most` is None for no limit."""
    if body.not_empty is None:
        return EMPTY
    if least and not body.can_be_empty:
        required = _never_empty(_suffixed(body.whole, f"{{{least}}}", least))
    else:
        required = reduce(followed, [body] * least, EMPTY)
    if most == least:
        return required
    return followed(required, _loop(body) if most is None else _up_to(body, most - least))


def _loop(body: Sequence) -> Sequence:
    """With a before and b after the empty way, a loop is L = aL | nothing | bL, or a*(ba*)*?."""
    whole = _suffixed(body.before, "*") if body.before else _NOTHING
    if body.after:
        whole = _joined(whole, _suffixed(_joined(body.after, whole), "*?"))
    return Sequence(whole, _then(body.before, whole), True, _then(body.after, whole))


def _up_to(body: Sequence, turns: int) -> Sequence:
    if body.before and not body.after:
        rest = _suffixed(body.before, f"{{0,{turns - 1}}}", turns - 1)
        whole = _suffixed(body.before, f"{{0,{turns}}}", turns)
        return Sequence(whole, _joined(body.before, rest), True)
    loop = EMPTY
    for _ in range(turns):
        before, after = _then(body.before, loop.whole), _then(body.after, loop.whole)
        loop = Sequence(_or(before, _NOTHING, after) or _NOTHING, before, True, after)
    return loop


def _never_empty(regex: Regex) -> Sequence:
    return Sequence(regex, regex)


def _joined(first: Regex, second: Regex) -> Regex:
    return Regex(first.text + second.text, first.size + second.size)


def _choice(*ways: Regex) -> Regex:
    size = sum(max(way.size, 1) for way in ways)
    return Regex(f"(?:{'|'.join(way.text for way in ways)})", size)


def _suffixed(regex: Regex, suffix: str, times: int = 1) -> Regex:
    return Regex(f"(?:{regex.text}){suffix}", regex.size * times) if times else _NOTHING


def _then(first: Regex | None, second: Regex) -> Regex | None:
    return _joined(first, second) if first else None


def _or(*ways: Regex | None) -> Regex | None:
    possible = [way for way in ways if way]
    return _choice(*possible) if len(possible) > 1 else next(iter(possible), None)
