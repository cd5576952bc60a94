"""Matching a sequence of conditions with RE2, which never backtracks.

Each sentence becomes a string with the same number of bytes for every token. A byte has a bit for
each of four conditions, and a token's first byte is told from the others by its high bits.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from syntope_core.arrays import Bools, Bytes, Int64s
from syntope_core.finding.sequences import Regex

_BITS = 4  # with more, the bytes that have a bit set would be a long list of ranges
_FIRST, _OTHER = 0x40, 0x60  # a token's bytes, before any bit is set
_MARK = "!"  # put around each match; it is below every byte of a token


@dataclass(frozen=True)
class Automaton:
    """A regular expression over tokens of `width` bytes."""

    regex: str
    width: int

    @classmethod
    def of(cls, sequence: Regex, n_conditions: int) -> Self:
        width = max(-(-n_conditions // _BITS), 1)

        def token(number: re.Match[str]) -> str:
            byte, bit = divmod(int(number[1]), _BITS) if number[1] else (None, 0)
            return "".join(_byte_class(i, bit if i == byte else None) for i in range(width))

        return cls(re.sub(r"<(\d*)>", token, sequence.text), width)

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
        marked = pc.replace_substring_regex(sentences, self.regex, rf"{_MARK}\0{_MARK}")
        text = np.frombuffer(marked.buffers()[2], np.uint8, marked.total_values_length)
        marks = np.flatnonzero(text == ord(_MARK))
        edges = (marks - np.arange(len(marks))) // self.width
        return edges[::2], edges[1::2]


def _byte_class(place: int, bit: int | None) -> str:
    """The bytes that may stand at a place in a token, if they must have a bit set."""
    base = _OTHER if place else _FIRST
    if bit is None:
        return rf"[\x{base:x}-\x{base + 2**_BITS - 1:x}]"
    return "[" + "".join(rf"\x{base + n:x}" for n in range(2**_BITS) if n >> bit & 1) + "]"
