"""The vectors of a corpus's forms in their sentences.

A form is a token of the corpus, and a model cuts it into pieces, which are the model's own tokens.
A form's vector is the mean of its pieces' states.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from syntope_core.arrays import Bools, Float32s, Int64s, offsets_of
from syntope_core.models import stretches
from syntope_core.models.extraction import run_in_batches
from syntope_core.models.families.encoder import Encoder
from syntope_core.models.tokens import PaddedBatch, TokenisedTexts
from syntope_core.tensors import add_rows


@dataclass(frozen=True)
class FormVectors:
    """The vectors of the forms in one batch. A form that the model has no piece for is absent."""

    forms: Int64s  # their places among all the forms
    vectors: Tensor  # (forms, d) or (forms, layers, d), on the model's device
    is_unknown: Bools  # whether one of its pieces is the unknown token


@dataclass(frozen=True)
class _Pieces:
    """Stretches of forms as a model's tokens, and where each form lies among their characters."""

    texts: TokenisedTexts
    form_starts: Int64s  # as if all forms made one text
    text_starts: Int64s  # likewise

    @classmethod
    def cut(cls, model: Encoder, forms: list[str], lengths: Int64s) -> Self:
        fitting = stretches.fitting_stretches(model, forms, lengths)
        texts = model.tokenise_stretches(fitting)
        form_starts = offsets_of(np.array([len(form) + 1 for form in forms]))
        first_forms = offsets_of(np.array(list(map(len, fitting))))[:-1]
        return cls(texts, form_starts, form_starts[first_forms])

    def means(self, rows: Int64s, batch: PaddedBatch, states: Tensor) -> FormVectors:
        """From the `states` (B, T, …) of a batch of the texts at `rows`."""
        is_in_form = batch.written
        ends = self.text_starts[rows, None] + batch.characters[..., 1].cpu().numpy()
        # A piece that is only the space before a form belongs to that form.
        owners = np.searchsorted(self.form_starts, ends[is_in_form.cpu().numpy()], side="right") - 1
        forms, form_of_piece, n_pieces = np.unique(owners, return_inverse=True, return_counts=True)
        sums = states.new_zeros(len(forms), *states.shape[2:])
        add_rows(sums, torch.tensor(form_of_piece, device=states.device), states[is_in_form])
        divisors = sums.new_tensor(n_pieces).reshape(-1, *[1] * (sums.dim() - 1))
        n_unknown = np.bincount(form_of_piece, batch.unknown[is_in_form].cpu().numpy(), len(forms))
        return FormVectors(forms, sums / divisors, n_unknown > 0)


@torch.inference_mode()
def sum_by_word(
    model: Encoder, forms: list[str], lengths: Int64s, words: Int64s, layers: Sequence[int]
) -> tuple[Float32s, Int64s, Int64s]:
    """Add up each word's vectors, over sentences of these `lengths` whose forms lie end to end.

    `words` gives the word id of each form. Returns the sums (words, layers, d), how many of each
    word's forms had a vector, and how many of those held the unknown token.
    """
    pieces = _Pieces.cut(model, forms, lengths)
    sums = torch.empty(0)
    n_seen = np.zeros(words.max() + 1, np.int64)
    n_unknown = np.zeros_like(n_seen)

    def run(rows: Int64s) -> FormVectors:
        batch = model.pad(pieces.texts, rows)
        states = torch.stack(model.states(batch, layers, softmax=False), 2)
        return pieces.means(rows, batch, states.float())

    for _, found in run_in_batches(model, pieces.texts.lengths.clip(1), run):
        if not len(sums):
            sums = found.vectors.new_zeros(len(n_seen), *found.vectors.shape[1:])
        add_rows(sums, torch.tensor(words[found.forms], device=sums.device), found.vectors)
        np.add.at(n_seen, words[found.forms], 1)
        np.add.at(n_unknown, words[found.forms], found.is_unknown)
    return model.require_finite(sums).cpu().numpy(), n_seen, n_unknown


def form_vectors(
    model: Encoder, layer: int, forms: list[str], lengths: Int64s, n_threads: int = 1
) -> Iterator[FormVectors]:
    """The forms' vectors at one layer, batch by batch. The model runs only as far as that layer.

    Each piece's state is first scaled to unit length, since some models give a few pieces states
    that are a thousand times as long as the rest. On a CPU, `n_threads` batches run side by side.
    The batches and their order do not depend on that number.
    """
    if not forms:
        return
    pieces = _Pieces.cut(model, forms, lengths)
    n_pieces = pieces.texts.lengths.clip(1)
    states_of = model.stopping_at(layer)

    def run_batch(rows: Int64s) -> FormVectors:
        batch = model.pad(pieces.texts, rows)
        states = torch.nn.functional.normalize(states_of(batch).float(), dim=-1)
        found = pieces.means(rows, batch, states)
        model.require_finite(found.vectors)
        return found

    @torch.inference_mode()
    def run_group(rows: Int64s) -> list[FormVectors]:
        batches = run_in_batches(model, n_pieces[rows], lambda some: run_batch(rows[some]))
        return [found for _, found in batches]

    groups = _groups_of_like_lengths(n_pieces, model.tokens_at_once)
    if n_threads == 1 or model.device.type != "cpu":
        for group in groups:
            yield from run_group(group)
        return
    with ThreadPoolExecutor(n_threads, initializer=torch.set_num_threads, initargs=(1,)) as threads:
        for batches in threads.map(run_group, groups):
            yield from batches


def _groups_of_like_lengths(lengths: Int64s, most_pieces: int) -> list[Int64s]:
    """The rows, longest first, in groups that each fill about one batch."""
    order = np.argsort(-lengths, kind="stable")
    groups = []
    while len(order):
        group, order = np.split(order, [max(most_pieces // int(lengths[order[0]]), 1)])
        groups.append(group)
    return groups
