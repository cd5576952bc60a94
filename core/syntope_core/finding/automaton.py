"""Matching a sequence of conditions with RE2, which never backtracks.

Each token becomes one character, which stands for the combination of conditions that it meets. A
condition is then a class of characters, and a pattern an ordinary regular expression.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from syntope_core.arrays import Bools, Bytes, Int64s
from syntope_core.errors import InputError
from syntope_core.finding.sequences import TOKEN

# Where the characters of tokens start. All those of one text have one width in UTF-8.
_FIRST_NARROW, _FIRST_WIDE = 0x40, 0x10000
_MOST_NARROW = 64
_MARK, _BETWEEN = "!", "."  # around a match, and between sentences; both are below any token
_LONGEST_REGEX = 1 << 21  # characters; RE2 has no room for the automaton of a longer one
_TOO_LARGE = "the pattern's automaton is too large; use smaller counts, or fewer distinct tests"
# These keep the work for each token, on average, within some thousands of steps.
_LONG = 10_000  # tokens
_MOST_IN_LONG = 1000  # matches


@dataclass(frozen=True)
class Text:
    """Tokens as characters."""

    characters: Bytes  # (tokens, width)
    first: int  # the code point of the first combination
    meets: Bools  # (combinations, conditions)

    @classmethod
    def of(cls, n_tokens: int, met: Iterable[Bools]) -> Self:
        """From which tokens meet each condition."""
        codes, meets = np.zeros(n_tokens, np.uint8), np.zeros((1, 0), bool)
        for is_met in met:
            n_before = np.min_scalar_type(2 * len(meets)).type(len(meets))
            codes = codes + is_met.view(np.uint8) * n_before
            meets = np.column_stack([np.vstack([meets, meets]), np.arange(2).repeat(n_before) == 1])
            if len(meets) > _MOST_NARROW:  # keep only the combinations that occur
                occurs = np.bincount(codes, minlength=len(meets)) > 0
                codes, meets = (occurs.cumsum() - 1).take(codes), meets[occurs]
        if len(meets) <= _MOST_NARROW:
            return cls(
                (codes + _FIRST_NARROW).astype(np.uint8, copy=False)[:, None], _FIRST_NARROW, meets
            )
        alphabet = "".join(map(chr, range(_FIRST_WIDE, _FIRST_WIDE + len(meets))))
        return cls(
            np.frombuffer(alphabet.encode(), np.uint8).reshape(-1, 4)[codes], _FIRST_WIDE, meets
        )

    def regex(self, sequence: str) -> str:
        """Write each `<n>` of a sequence as the class of characters that meet condition n."""
        conditions = TOKEN.findall(sequence)
        classes = {condition: self._class_of(condition) for condition in set(conditions)}
        if sum(len(classes[condition]) for condition in conditions) > _LONGEST_REGEX:
            raise InputError(_TOO_LARGE)
        return TOKEN.sub(lambda token: classes[token[1]], sequence)

    def _class_of(self, condition: str) -> str:
        members = self.meets[:, int(condition)] if condition else np.ones(len(self.meets), bool)
        edges = self.first + np.flatnonzero(np.diff(members, prepend=False, append=False))
        ranges = (rf"\x{{{start:x}}}-\x{{{end - 1:x}}}" for start, end in edges.reshape(-1, 2))
        return rf"[\x00{''.join(ranges)}]"  # NUL is no token, but a class cannot be empty


@dataclass(frozen=True)
class Automaton:
    """Regular expressions in which `<n>` is a token that meets condition n, and `<>` any token."""

    sequence: str
    looped: str | None  # the stretches that the sequence's repeats with no limit could run through

    def spans(self, text: Text, sentence_offsets: Int64s) -> tuple[Int64s, Int64s]:
        """The first token of each match, and the token after its last."""
        offsets = sentence_offsets * text.characters.shape[1]
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(text.characters)]
        sentences = pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)
        try:
            for number in np.flatnonzero(np.diff(sentence_offsets) > _LONG):
                self._check_cost(text, sentences.slice(number, 1))
            return _spans(self.sequence, text, sentences)
        except pa.ArrowInvalid:
            raise InputError(_TOO_LARGE) from None

    def _check_cost(self, text: Text, sentence: pa.Array) -> None:
        """Finding one match is linear, but each may have to look to the end of a long stretch."""
        if not self.looped:
            return
        starts, ends = _spans(self.looped, text, sentence)
        longest = (ends - starts).max(initial=0)
        if longest > _LONG:
            regex = text.regex(self.sequence)
            pieces = pc.split_pattern_regex(sentence, regex, max_splits=_MOST_IN_LONG + 1)
            if len(pieces[0]) > _MOST_IN_LONG + 1:
                raise InputError(
                    f"the pattern's repeats can run over {longest:,} tokens of one sentence, in "
                    f"which it has over {_MOST_IN_LONG:,} matches; in place of * and +, give them "
                    "a limit such as {0,20}"
                )


def _spans(sequence: str, text: Text, sentences: pa.Array) -> tuple[Int64s, Int64s]:
    """The sentences are joined, since a call to RE2 costs as much as twenty tokens do."""
    together = pa.LargeListArray.from_arrays([0, len(sentences)], sentences)
    joined = pc.binary_join(together, pa.scalar(_BETWEEN, sentences.type))
    marked = pc.replace_substring_regex(joined, text.regex(sequence), rf"{_MARK}\0{_MARK}")
    output = np.frombuffer(marked[0].as_buffer(), np.uint8)
    others = np.flatnonzero(output < _FIRST_NARROW)
    bytes_before = (others - np.arange(len(others)))[output[others] == ord(_MARK)]
    edges = bytes_before // text.characters.shape[1]
    return edges[::2], edges[1::2]
