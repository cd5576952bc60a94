"""Cutting a corpus's sentences into stretches that a model has room for."""

from itertools import pairwise
from typing import Any

from numpy.typing import NDArray

from syntope_core.arrays import offsets_of
from syntope_core.models.families.encoder import Encoder

_MOST_TOKENS = 1024  # attention's cost grows with the square of a text's length
_TOKENS_PER_FORM = 4  # generous, so that few stretches need halving


def stretch_offsets(model: Encoder, lengths: NDArray[Any]) -> list[int]:
    """Where stretches that are likely to fit begin among the forms, and where the last ends."""
    most_forms = max(min(model.longest, _MOST_TOKENS) // _TOKENS_PER_FORM, 1)
    offsets = offsets_of(lengths).tolist()
    starts = (start for first, end in pairwise(offsets) for start in range(first, end, most_forms))
    return [*starts, offsets[-1]]


def fitting_stretches(model: Encoder, forms: list[str], lengths: NDArray[Any]) -> list[list[str]]:
    """Cut sentences of these `lengths`, whose forms lie end to end, into stretches of forms.

    A stretch that has too many tokens is halved until it fits or is a single form.
    """
    stretches = [forms[start:end] for start, end in pairwise(stretch_offsets(model, lengths))]
    while True:
        cut = model.tokenise_stretches(stretches).cut
        too_long = {row for row in cut if len(stretches[row]) > 1}
        if not too_long:
            return stretches
        shorter = []
        for row, stretch in enumerate(stretches):
            half = len(stretch) // 2
            shorter += [stretch[:half], stretch[half:]] if row in too_long else [stretch]
        stretches = shorter
