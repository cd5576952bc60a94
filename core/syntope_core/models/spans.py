"""The vectors of some tokens in their sentences, each found by its characters.

A sentence is read once for all of them. One that is longer than the model's window is read in
windows that overlap by half, and each token is taken from the one that has it nearest the middle.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from syntope_core.arrays import Int64s, offsets_of, runs_of
from syntope_core.errors import InputError, excerpt
from syntope_core.models import tokens
from syntope_core.models.extraction import run_in_batches
from syntope_core.models.families.encoder import Encoder
from syntope_core.models.request import Readout, Spans
from syntope_core.models.tokens import TokenisedTexts
from syntope_core.tensors import add_rows, upload

_LONGEST_WINDOW = 4096  # pieces; attention's cost grows with the square of their number
_NO_LIMIT = 1 << 30


@dataclass(frozen=True)
class _Windows:
    """What the model is to read, and which of those pieces belong to each span."""

    texts: TokenisedTexts
    of_span: Int64s
    firsts: Int64s  # the place of each span's first piece in its window
    sizes: Int64s  # its number of pieces


@torch.inference_mode()
def match_vectors(model: Encoder, spans: Spans, readout: Readout) -> tuple[Tensor, int]:
    """(layers, matches, d) on the device, and how many of the matches hold the unknown token.

    A match's vector is the mean of its spans', and a span's is that of its pieces' states. So a
    phrase's long word counts no more than its short one.
    """
    if model.start_token:  # the space after it, like any other, is then no part of a word
        texts = [f" {text}" for text in spans.texts]
        spans = replace(spans, texts=texts, starts=spans.starts + 1, ends=spans.ends + 1)
    pieces = tokens.tokenise(model.tokenizer, spans.texts, _NO_LIMIT, model.start_token)
    model.require_in_vocabulary(int(pieces.ids.max(initial=0)))
    firsts, ends = _pieces_of(spans, pieces)
    n_unknown = offsets_of(pieces.unknown)
    with_unknown = len(np.unique(spans.match[n_unknown[ends] > n_unknown[firsts]]))
    if readout.pooling == "first":
        ends = firsts + 1
    elif readout.pooling == "last":
        firsts = ends - 1
    windows = _windows(pieces, spans.text, firsts, ends, min(model.longest, _LONGEST_WINDOW))

    span = np.repeat(np.arange(len(firsts)), windows.sizes)  # for each piece that is pooled
    places, n_spans = runs_of(windows.firsts, windows.sizes), np.bincount(spans.match)
    divisors = (windows.sizes * n_spans[spans.match])[span]

    def run(rows: Int64s) -> tuple[Tensor, Tensor]:
        batch = model.pad(windows.texts, rows)
        row_of_window = np.full(len(windows.texts.lengths), -1)
        row_of_window[rows] = np.arange(len(rows))
        in_batch = row_of_window[windows.of_span[span]]
        here = np.flatnonzero(in_batch >= 0)
        row, place, match, divisor = upload(
            [in_batch[here], places[here], spans.match[span[here]], divisors[here]], model.device
        )
        states = model.states(batch, readout.layers, False, readout.site)
        pooled = torch.stack([state[row, place] for state in states], 1).float()
        return match, pooled / divisor[:, None, None]

    sums = torch.zeros(0)
    for _, (match, parts) in run_in_batches(model, windows.texts.lengths, run):
        sums = sums if len(sums) else parts.new_zeros(len(n_spans), *parts.shape[1:])
        add_rows(sums, match, parts)
    return model.require_finite(sums).transpose(0, 1), with_unknown


def _pieces_of(spans: Spans, pieces: TokenisedTexts) -> tuple[Int64s, Int64s]:
    """The first piece that overlaps each span, and the piece after the last."""
    text_starts = offsets_of(np.fromiter(map(len, spans.texts), np.int64) + 1)[:-1]
    written = np.flatnonzero(pieces.characters[:, 1] > 0)
    characters = pieces.characters + np.repeat(text_starts, pieces.lengths)[:, None]
    starts, ends = np.maximum.accumulate(characters[written]).T
    firsts = np.searchsorted(ends, spans.starts + text_starts[spans.text], "right")
    afters = np.searchsorted(starts, spans.ends + text_starts[spans.text])
    if len(unread := np.flatnonzero(afters <= firsts)):
        raise InputError(
            f"the model's tokenizer drops {excerpt(spans.typed(unread[0]))}, so that token has no "
            "vector; leave it out with --match, or use another model"
        )
    return written[firsts], written[afters - 1] + 1


def _windows(
    pieces: TokenisedTexts, text: Int64s, firsts: Int64s, ends: Int64s, longest: int
) -> _Windows:
    """Each window has the pieces that were put around its text, such as [CLS] and [SEP]."""
    written = np.flatnonzero(pieces.characters[:, 1] > 0)
    text_start, text_end = pieces.offsets[text], pieces.offsets[text + 1]
    body_start = written[np.searchsorted(written, text_start)]
    body_end = written[np.searchsorted(written, text_end) - 1] + 1
    n_before, n_after = body_start - text_start, text_end - body_end
    room = np.minimum(longest - n_before - n_after, body_end - body_start)
    stride = (room // 2).clip(1)
    steps = ((firsts + ends - room) // 2 - body_start + stride // 2) // stride
    start = (
        (body_start + steps * stride).clip(ends - room, firsts).clip(body_start, body_end - room)
    )

    _, chosen, of_span = np.unique(start, return_index=True, return_inverse=True)
    sizes = np.stack([n_before, room, n_after], 1)[chosen]
    kept = runs_of(np.stack([text_start, start, body_end], 1)[chosen].ravel(), sizes.ravel())
    texts = replace(
        pieces,
        ids=pieces.ids[kept],
        characters=pieces.characters[kept],
        unknown=pieces.unknown[kept],
        offsets=offsets_of(sizes.sum(1)),
    )
    return _Windows(texts, of_span, firsts - start + n_before, np.minimum(ends - firsts, room))
