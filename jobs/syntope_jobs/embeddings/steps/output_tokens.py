"""Checking that the outputs of a grid can stand for tokens of a language model."""

import unicodedata
from collections.abc import Sequence

import regex

from syntope_core.embeddings.cells.grid import Layout
from syntope_core.errors import InputError, excerpt
from syntope_workers.models.tokens import OutputTokens

_ENDS_OPEN = regex.compile(
    r"""(?:                                # how a prompt ends that no space follows:
        [\n\t\p{Ps}¿¡] | (?:^|\s)[\p{Pi}"']    # a new line, or a mark that opens something
      | \w- | (?<!\d\s?)\p{Sc}                 # the first part of a word or of a price
      | (?:^|\s)(?i:\p{L}|\p{L}*(?:qu|ll))['’]  # an elision, such as l', qu' or dell'
      | [\p{Han}\p{Hiragana}\p{Katakana}ー] | [\p{P}&&[\p{ea=W}\p{ea=F}]]
    )\Z""",
    regex.V1 | regex.VERBOSE | regex.REVERSE,
)


def gap_after(prompt: str | None) -> str | None:
    """What comes before every output, if the prompt's end settles it.

    A space at a prompt's end moves to the output, since tokenizers join it to the next word.
    """
    if not prompt:
        return None
    if prompt.endswith(" "):
        return " "
    return "" if _ENDS_OPEN.match(prompt) else None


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
