"""The vectors of a corpus's forms in their sentences: each is the mean of its pieces' states."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import polars as pl
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize

from syntope_core.arrays import Float32s, Int64s
from syntope_core.models.extraction import next_batch, run_in_batches
from syntope_core.models.families.encoder import Encoder
from syntope_core.models.pieces import Pieces
from syntope_core.models.tokens import PaddedBatch
from syntope_core.tensors import add_rows, upload


@dataclass(frozen=True)
class FormVectors:
    """The vectors of the forms in one batch. A form that the model has no piece for is absent."""

    forms: Tensor  # their places among all the forms, on the model's device
    vectors: Tensor  # (forms, d) or (forms, layers, d), likewise


def _run_batch(
    model: Encoder, pieces: Pieces, rows: Int64s, states_of: Callable[[PaddedBatch], Tensor]
) -> FormVectors:
    """Run the stretches at some rows. `states_of` gives (B, T, …). All goes up in one copy."""
    lengths = pieces.lengths[rows]
    mask = np.arange(lengths.max()) < lengths[:, None]
    at = (pieces.offsets[rows, None] + np.arange(mask.shape[1])) * mask
    owners = pieces.owners[at].ravel()
    written = np.flatnonzero(mask.ravel() & (owners >= 0))
    firsts = np.flatnonzero(np.diff(owners[written], prepend=-1))
    ids = np.where(mask, pieces.ids[at], model.tokenizer.pad_token_id or 0)
    model.require_in_vocabulary(int(ids.max(initial=0, where=mask)))

    padded, is_piece, places, bags, forms = upload(
        [ids, mask, written, firsts, owners[written[firsts]]], model.device
    )
    states = states_of(PaddedBatch.from_ids(padded, is_piece.bool(), lengths))
    means = embedding_bag(places, states.reshape(mask.size, -1), bags, mode="mean")
    return FormVectors(forms, means.unflatten(1, states.shape[2:]))


@torch.inference_mode()
def sum_by_word(
    model: Encoder, forms: pl.Series, lengths: Int64s, words: Int64s, layers: Sequence[int]
) -> tuple[Float32s, Int64s, Int64s]:
    """Add up each word's vectors, over sentences of these `lengths` whose forms lie end to end.

    `words` gives the word id of each form. Returns the sums (words, layers, d), how many of each
    word's forms had a vector, and how many of those held the unknown token.
    """
    pieces = model.cutter.cut(forms, lengths)
    word_of_form = torch.tensor(words, device=model.device)
    n_words = int(words.max()) + 1

    def states_of(batch: PaddedBatch) -> Tensor:
        return torch.stack(model.states(batch, layers, softmax=False), 2).float()

    sums = torch.zeros(n_words, *states_of(model.trial_batch).shape[2:], device=model.device)
    for _, found in run_in_batches(
        model, pieces.lengths, lambda rows: _run_batch(model, pieces, rows, states_of)
    ):
        add_rows(sums, word_of_form[found.forms], found.vectors)
    return (
        model.require_finite(sums).cpu().numpy(),
        np.bincount(words[pieces.is_read], minlength=n_words),
        np.bincount(words[pieces.has_unknown], minlength=n_words),
    )


def form_vectors(
    model: Encoder, layer: int, pieces: Pieces, n_threads: int = 1, in_16_bits: bool = False
) -> Iterator[FormVectors]:
    """The forms' vectors at one layer, batch by batch. The model runs only as far as that layer.

    Each piece's state is first scaled to unit length, since some models give a few pieces states
    that are a thousand times as long as the rest. On a CPU, `n_threads` batches run side by side.
    The batches and their order do not depend on that number. The vectors may not be finite.
    """
    states_at_layer = model.stopping_at(layer, in_16_bits)

    def states_of(batch: PaddedBatch) -> Tensor:
        return normalize(states_at_layer(batch).float(), dim=-1)

    @torch.inference_mode()
    def run_group(rows: Int64s) -> list[FormVectors]:
        batches = run_in_batches(
            model,
            pieces.lengths[rows],
            lambda some: _run_batch(model, pieces, rows[some], states_of),
        )
        return [found for _, found in batches]

    groups = _groups_of_like_lengths(pieces.lengths, model.tokens_at_once)
    if n_threads == 1 or model.device.type != "cpu":
        for group in groups:
            yield from run_group(group)
        return
    with ThreadPoolExecutor(n_threads, initializer=torch.set_num_threads, initargs=(1,)) as threads:
        for batches in threads.map(run_group, groups):
            yield from batches


def _groups_of_like_lengths(lengths: Int64s, most_pieces: int) -> list[Int64s]:
    """The rows, longest first, in groups that are each one batch unless memory runs out."""
    order = np.argsort(-lengths, kind="stable")
    groups = []
    while len(order):
        groups.append(next_batch(order, lengths, most_pieces))
        order = order[len(groups[-1]) :]
    return groups
