"""Checking that the outputs of a grid can stand for tokens of a language model."""

import unicodedata
from collections.abc import Sequence

import regex

from syntope_core.embeddings.cells.grid import Layout
from syntope_core.errors import InputError, excerpt
from syntope_workers.models.tokens import OutputTokens

# How a prompt ends that no space follows: with a new line, or a mark that opens something.
_ENDS_OPEN = regex.compile(r"""([\n\t\p{Ps}¿¡]|\s[\p{Pi}"'])\Z""")


def gap_after(prompts: Sequence[str | None]) -> str | None:
    """What comes before every output, if the ends of all the prompts settle it.

    A space at a prompt's end moves to the output, since tokenizers join it to the next word.
    """
    ends = {prompt[-2:] for prompt in prompts if prompt}
    if not ends:
        return None
    if all(end.endswith(" ") for end in ends):
        return " "
    return "" if all(map(_ENDS_OPEN.search, ends)) else None


def several_tokens(values: Sequence[str], found: OutputTokens) -> str | None:
    """Which outputs are several tokens, if any are."""
    long = [(v, pieces) for v, pieces in zip(values, found.pieces, strict=True) if len(pieces) > 1]
    listed = "; ".join(f"{excerpt(value)} is {' + '.join(pieces)}" for value, pieces in long[:5])
    return f"{len(long):,} output(s) are several tokens ({listed})" if long else None


def require_distinct(
    values: Sequence[str], found: OutputTokens, layout: Layout, first_token: bool
) -> None:
    """Refuse an output with an unknown token, and two of one item that have the same tokens."""
    items = layout.items.of_row.tolist() if layout.items else [0] * len(values)
    value_of: dict[tuple[int, ...], str] = {}
    for value, pieces, tokens, item in zip(values, found.pieces, found.tokens, items, strict=True):
        if not pieces or (found.unknown_token in pieces and found.unknown_token not in value):
            raise InputError(f"the output {excerpt(value)} is not in the model's vocabulary")
        spelling = unicodedata.normalize("NFC", value.strip())
        other = value_of.setdefault((item, *tokens[: 1 if first_token else None]), spelling)
        if other != spelling:
            problem = (
                "begin with the same token, so --first-token cannot tell them apart"
                if first_token
                else "have the same tokens, so this model cannot tell them apart"
            )
            raise InputError(f"the outputs {excerpt(other)} and {excerpt(value)} {problem}")
