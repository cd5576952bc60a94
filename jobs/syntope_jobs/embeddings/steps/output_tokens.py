"""Checking that the outputs of a grid can stand for tokens of a language model."""

from collections import Counter
from collections.abc import Sequence

from syntope_core.arrays import Int64s
from syntope_core.errors import InputError, excerpt
from syntope_jobs.runs.report import Report
from syntope_workers.embeddings import embed as embed_tasks


def check_output_tokens(
    values: Sequence[str], found: embed_tasks.OutputTokens, first_token: bool, report: Report
) -> None:
    """Refuse an output that is not one known token, and warn of outputs that share a token.

    With `first_token`, an output of several tokens stands for its first.
    """
    for value, unknown in zip(values, found.unknown, strict=True):
        if unknown:
            raise InputError(f"the output {excerpt(value)} is not in the model's vocabulary")
    long = [(v, pieces) for v, pieces in zip(values, found.pieces, strict=True) if len(pieces) > 1]
    if long:
        listed = "; ".join(
            f"{excerpt(value)} is {' + '.join(pieces)}" for value, pieces in long[:5]
        )
        problem = f"{len(long):,} output(s) are several tokens ({listed})"
        if not first_token:
            raise InputError(
                f"{problem}, and so have no vector v(y); choose other words, or allow it with "
                "--first-token"
            )
        report.warn(f"{problem}, and each stands for its first")
    uses = Counter(dict(zip(values, found.ids, strict=True)).values())
    if shared := [value for value, id in zip(values, found.ids, strict=True) if uses[id] > 1]:
        report.warn(f"{len(shared):,} outputs, such as {excerpt(shared[0])}, share a token")


def check_long_outputs(
    values: Sequence[str], found: embed_tasks.OutputTokens, sets: Sequence[Int64s], report: Report
) -> None:
    """Refuse an output with an unknown token, and warn of one that is the start of another."""
    for value, pieces in zip(values, found.pieces, strict=True):
        if not pieces or (found.unknown_token in pieces and found.unknown_token not in value):
            raise InputError(f"the output {excerpt(value)} is not in the model's vocabulary")
    for rows in sets:
        row_of = {tuple(found.tokens[row]): row for row in rows}
        for tokens, row in row_of.items():
            starts = (row_of.get(tokens[:length]) for length in range(1, len(tokens)))
            if (shorter := next((at for at in starts if at is not None), None)) is not None:
                report.warn(
                    f"the output {excerpt(values[shorter])} is the start of "
                    f"{excerpt(values[row])}, so its probability includes that one's"
                )
                return
