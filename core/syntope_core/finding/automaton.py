"""Matching a sequence of conditions with RE2, which never backtracks.

Each sentence becomes a string with the same number of bytes for every token. A byte has a bit for
each of four conditions, and a token's first byte is told from the others by its high bits.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from syntope_core.arrays import Bools, Bytes, Int64s
from syntope_core.errors import InputError
from syntope_core.finding.sequences import TOKEN, Regex

_BITS = 4  # with more, the bytes that have a bit set would be a long list of ranges
_FIRST, _OTHER = 0x40, 0x60  # a token's bytes, before any bit is set
_MARK, _BETWEEN = "!", "."  # around a match, and between sentences; both are below _FIRST
# These keep the work for each token, on average, within some thousands of steps.
_LONG = 10_000  # tokens
_MOST_IN_LONG = 1000  # matches


@dataclass(frozen=True)
class Automaton:
    """A regular expression over tokens of `width` bytes."""

    regex: str
    looped: str | None  # an expression for the stretches that its loops could run through
    width: int

    @classmethod
    def of(cls, sequence: Regex, in_loops: Collection[str], n_conditions: int) -> Self:
        """`in_loops` has the tokens within any repeat with no limit, written as in `Regex`."""
        width = max(-(-n_conditions // _BITS), 1)

        def token(number: re.Match[str]) -> str:
            byte, bit = divmod(int(number[1]), _BITS) if number[1] else (None, 0)
            return "".join(_byte_class(i, bit if i == byte else None) for i in range(width))

        looped = TOKEN.sub(token, f"(?:{'|'.join(sorted(in_loops))})+") if in_loops else None
        return cls(TOKEN.sub(token, sequence.text), looped, width)

    def encode(self, n_tokens: int, met: Iterable[Bools]) -> Bytes:
        """(tokens, width), from which tokens meet each condition."""
        tokens = np.full((n_tokens, self.width), _OTHER, np.uint8)
        tokens[:, 0] = _FIRST
        for number, is_met in enumerate(met):
            byte, bit = divmod(number, _BITS)
            tokens[:, byte] |= is_met.view(np.uint8) * np.uint8(1 << bit)
        return tokens

    def spans(self, tokens: Bytes, sentence_offsets: Int64s) -> tuple[Int64s, Int64s]:
        """The first token of each match, and the token after its last."""
        buffers = [None, pa.py_buffer(sentence_offsets * self.width), pa.py_buffer(tokens)]
        sentences = pa.Array.from_buffers(pa.large_binary(), len(sentence_offsets) - 1, buffers)
        for number in np.flatnonzero(np.diff(sentence_offsets) > _LONG):
            self._check_cost(sentences.slice(number, 1))
        return self._spans(self.regex, sentences)

    def _check_cost(self, sentence: pa.Array) -> None:
        """Finding one match is linear, but each may have to look to the end of a long stretch."""
        if not self.looped:
            return
        starts, ends = self._spans(self.looped, sentence)
        longest = (ends - starts).max(initial=0)
        if longest > _LONG:
            pieces = pc.split_pattern_regex(sentence, self.regex, max_splits=_MOST_IN_LONG + 1)
            if len(pieces[0]) > _MOST_IN_LONG + 1:
                raise InputError(
                    f"the pattern's repeats can run over {longest:,} tokens of one sentence, in "
                    f"which it has over {_MOST_IN_LONG:,} matches; in place of * and +, give them "
                    "a limit such as {0,20}"
                )

    def _spans(self, regex: str, sentences: pa.Array) -> tuple[Int64s, Int64s]:
        """The sentences are joined, since a call to RE2 costs as much as twenty bytes do."""
        together = pa.LargeListArray.from_arrays([0, len(sentences)], sentences)
        joined = pc.binary_join(together, pa.scalar(_BETWEEN, sentences.type))
        marked = pc.replace_substring_regex(joined, regex, rf"{_MARK}\0{_MARK}")
        text = np.frombuffer(marked[0].as_buffer(), np.uint8)
        others = np.flatnonzero(text < _FIRST)
        edges = (others - np.arange(len(others)))[text[others] == ord(_MARK)] // self.width
        return edges[::2], edges[1::2]


def _byte_class(place: int, bit: int | None) -> str:
    """The bytes that may stand at a place in a token, if they must have a bit set."""
    base = _OTHER if place else _FIRST
    if bit is None:
        return rf"[\x{base:x}-\x{base + 2**_BITS - 1:x}]"
    return "[" + "".join(rf"\x{base + n:x}" for n in range(2**_BITS) if n >> bit & 1) + "]"
