"""What counts as one sequence of a corpus: a sentence, or a window of N symbols."""

import re
from dataclasses import dataclass
from typing import Self

from syntope_core.errors import InputError, excerpt
from syntope_core.limits import WIDEST_WINDOW


@dataclass(frozen=True)
class Unit:
    """The sequences that are counted. Users write it as `sentence` or `window:N`."""

    window: int | None  # the number of symbols in a window, or None for whole sentences

    @classmethod
    def parse(cls, text: str) -> Self:
        if text == "sentence":
            return cls(None)
        match = re.fullmatch(r"window:([0-9]{1,6})", text)
        if not match:
            raise InputError(f"{excerpt(text)} is not a unit; use sentence or window:N")
        if not 2 <= int(match[1]) <= WIDEST_WINDOW:
            raise InputError(
                f"a window holds 2 to {WIDEST_WINDOW} symbols, not {match[1]}; "
                "for longer sequences use the unit sentence"
            )
        return cls(int(match[1]))

    def __str__(self) -> str:
        return "sentence" if self.window is None else f"window:{self.window}"


TRIGRAM = Unit(3)
