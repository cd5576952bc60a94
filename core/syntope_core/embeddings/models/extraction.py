"""Running a model over many inputs, in batches of like lengths."""

import io
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from syntope_core.arrays import Float32s, Int64s, offsets_of
from syntope_core.embeddings.cells.stimuli import Batch
from syntope_core.embeddings.models.failures import (
    MachineFailed,
    first_line,
    is_out_of_memory,
    running_model,
)
from syntope_core.embeddings.models.families.clip import Clip
from syntope_core.embeddings.models.families.encoder import Encoder, last_over, mean_over
from syntope_core.embeddings.models.request import Readout, UnreadTexts
from syntope_core.embeddings.models.tokens import PaddedBatch
from syntope_core.errors import InputError, excerpt
from syntope_core.tensors import add_rows

T = TypeVar("T")
_TOKENS_IN_AN_IMAGE = 64  # roughly; it only sizes batches


def _run_in_batches(
    model: Encoder, lengths: Int64s, run: Callable[[Int64s], T]
) -> Iterator[tuple[Int64s, T]]:
    """Call `run` on batches of inputs of like lengths. Yields the rows and their result.

    The longest inputs come first, so that a lack of memory shows at once. The batch is then halved.
    """
    order = np.argsort(-lengths, kind="stable")
    done = 0
    while done < len(order):
        longest = int(lengths[order[done]])
        rows = order[done : done + max(model.tokens_at_once // longest, 1)]
        rows = rows[lengths[rows] >= 0.8 * longest]  # more padding costs more than another batch
        try:
            with running_model():
                result = run(rows)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            if len(rows) == 1:
                raise MachineFailed(
                    f"the {model.device.type} device has no room to run the model on one input of "
                    f"{longest:,} tokens: {first_line(error)}"
                ) from error
            model.tokens_at_once = len(rows) * longest // 2
        else:
            yield rows, result
            done += len(rows)
            continue
        # The error held the batch's tensors until now. torch would keep their memory for itself,
        # and cuBLAS and cuDNN would still find none.
        torch.cuda.empty_cache()


def _vectors_in_order(
    model: Encoder, lengths: Int64s, run: Callable[[Int64s], list[Tensor]]
) -> Float32s:
    """(layers, inputs, d): the vectors that `run` gives by batch, in the inputs' own order."""
    rows, parts = zip(
        *_run_in_batches(model, lengths, lambda r: torch.stack(run(r)).float().cpu()), strict=True
    )
    return model.require_finite(torch.cat(parts, 1)).numpy()[:, np.argsort(np.concatenate(rows))]


@torch.inference_mode()
def embed_texts(model: Encoder, batch: Batch, readout: Readout) -> tuple[Float32s, UnreadTexts]:
    """(layers, texts, d), and the texts that the model did not read in full."""
    texts = model.tokenise(batch.items)
    spans = np.array(batch.spans or [])

    def pooled(state: Tensor, layer: int, tokens: PaddedBatch, rows: Int64s) -> Tensor:
        if readout.softmax:
            return model.softmax_inputs(state, tokens, layer)
        match readout.pooling:
            case "model":
                return model.pooled(state, tokens)
            case "mean":
                return mean_over(state, tokens.mask)
            case "first":
                return state[:, 0]
            case "last":
                return last_over(state, tokens.written)
        start, end = torch.tensor(spans[rows], device=state.device).T[..., None]
        inside = (tokens.characters[..., 0] < end) & (tokens.characters[..., 1] > start)
        rows_without_span = rows[~inside.any(1).cpu().numpy()]
        if len(rows_without_span):
            row = rows_without_span[0]
            raise InputError(
                f"no token of {excerpt(batch.items[row])} is in the factor's span: its value is "
                f"empty, or lies beyond the model's {model.longest:,} tokens"
            )
        return mean_over(state, inside)

    def run(rows: Int64s) -> list[Tensor]:
        tokens = model.pad(texts, rows)
        states = model.states(tokens, readout.layers, readout.softmax)
        return [pooled(s, n, tokens, rows) for s, n in zip(states, readout.layers, strict=True)]

    losses = UnreadTexts(
        cut=[batch.items[row] for row in texts.cut],
        unknown=[batch.items[row] for row in texts.with_unknown],
    )
    return _vectors_in_order(model, texts.lengths, run), losses


@torch.inference_mode()
def embed_images(model: Clip, images: Sequence[tuple[str, bytes]], readout: Readout) -> Float32s:
    """(layers, images, d), from each image's name and content."""

    def pooled(state: Tensor) -> Tensor:
        if readout.softmax or readout.pooling == "model":
            return model.pooled_image(state) * (model.scale if readout.softmax else 1)
        return {"mean": state.mean(1), "first": state[:, 0], "last": state[:, -1]}[readout.pooling]

    def run(rows: Int64s) -> list[Tensor]:
        decoded = [_decoded(*images[row]) for row in rows]
        return list(map(pooled, model.image_states(decoded, readout.layers)))

    return _vectors_in_order(model, np.full(len(images), _TOKENS_IN_AN_IMAGE), run)


def _decoded(name: str, content: bytes) -> Any:
    """An image in RGB, turned upright as its EXIF tags ask."""
    try:
        return ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("RGB")
    except (OSError, Image.DecompressionBombError):
        raise InputError(f"{name} is not an image that Pillow can read") from None


@torch.inference_mode()
def sum_word_vectors(
    model: Encoder, sentences: list[list[str]], words: Int64s, layers: Sequence[int]
) -> tuple[Float32s, Int64s, Int64s]:
    """Add up each word's vectors in context, over some sentences.

    `words` gives the word id of each form, with the sentences laid end to end. An occurrence's
    vector is the mean of its tokens' states. An occurrence that the model has no token for is not
    counted.

    Returns the sums (words, layers, d), each word's number of occurrences, and each word's number
    of unknown tokens.
    """
    texts = model.tokenise([" ".join(sentence) for sentence in sentences], allow_empty=True)
    starts = offsets_of(np.array([len(form) + 1 for sentence in sentences for form in sentence]))
    text_starts = starts[offsets_of(np.array(list(map(len, sentences))))[:-1]]
    sums = torch.empty(0)
    n_occurrences = np.zeros(words.max() + 1, np.int64)
    unknown = np.zeros_like(n_occurrences)

    def run(rows: Int64s) -> tuple[PaddedBatch, list[Tensor]]:
        tokens = model.pad(texts, rows)
        return tokens, model.states(tokens, layers, softmax=False)

    for rows, (tokens, states) in _run_in_batches(model, texts.lengths.clip(1), run):
        ends = text_starts[rows, None] + tokens.characters[..., 1].cpu().numpy()
        # A token that is only the space before a word belongs to that word.
        forms = np.searchsorted(starts, ends[tokens.written.cpu().numpy()], side="right") - 1
        distinct, form_of_token, tokens_in_form = np.unique(
            forms, return_inverse=True, return_counts=True
        )
        vectors = torch.stack([state[tokens.written].float() for state in states], 1)
        vectors /= vectors.new_tensor(tokens_in_form[form_of_token])[:, None, None]
        if not len(sums):
            sums = vectors.new_zeros(len(n_occurrences), *vectors.shape[1:])
        add_rows(sums, torch.tensor(words[forms], device=sums.device), vectors)
        np.add.at(n_occurrences, words[distinct], 1)
        np.add.at(unknown, words[forms], tokens.unknown[tokens.written].cpu().numpy())
    return model.require_finite(sums).cpu().numpy(), n_occurrences, unknown
