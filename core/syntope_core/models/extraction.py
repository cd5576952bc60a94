"""Running a model over many inputs, in batches of like lengths."""

import io
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from syntope_core.arrays import Float32s, Int64s
from syntope_core.errors import InputError, excerpt
from syntope_core.models.failures import (
    MachineFailed,
    first_line,
    is_out_of_memory,
    running_model,
)
from syntope_core.models.families.clip import Clip
from syntope_core.models.families.encoder import (
    Encoder,
    first_over,
    last_over,
    mean_over,
)
from syntope_core.models.request import Batch, Readout
from syntope_core.models.tokens import PaddedBatch

T = TypeVar("T")
_TOKENS_IN_AN_IMAGE = 64  # roughly; it only sizes batches


def next_batch(order: Int64s, lengths: Int64s, most_tokens: int) -> Int64s:
    """The rows at the start of an `order` by falling length that are to be run together."""
    longest = int(lengths[order[0]])
    rows = order[: max(most_tokens // longest, 1)]
    # Another batch costs about as much as an eighth of a full one.
    is_little_padding = np.cumsum(longest - lengths[rows]) <= most_tokens // 8
    return rows[is_little_padding | (lengths[rows] >= 0.8 * longest)]


def run_in_batches(
    model: Encoder, lengths: Int64s, run: Callable[[Int64s], T]
) -> Iterator[tuple[Int64s, T]]:
    """Call `run` on batches of inputs of like lengths. Yields the rows and their result.

    The longest inputs come first, so that a lack of memory shows at once. The batch is then halved.
    """
    order = np.argsort(-lengths, kind="stable")
    done = 0
    while done < len(order):
        rows = next_batch(order[done:], lengths, model.tokens_at_once)
        longest = int(lengths[rows[0]])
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
        *run_in_batches(model, lengths, lambda r: torch.stack(run(r)).float().cpu()), strict=True
    )
    return model.require_finite(torch.cat(parts, 1)).numpy()[:, np.argsort(np.concatenate(rows))]


@torch.inference_mode()
def embed_texts(model: Encoder, batch: Batch, readout: Readout) -> Float32s:
    """(layers, texts, d)."""
    texts = model.tokenise(batch.items)
    spans = np.array(batch.spans or [])

    def pooled(state: Tensor, layer: int, tokens: PaddedBatch, rows: Int64s) -> Tensor:
        if readout.softmax:
            return model.softmax_inputs(state, tokens, layer)
        match readout.pooling:
            case "model":
                return model.pooled(state, tokens)
            case "mean":
                return mean_over(state, model.tokens_to_pool(tokens))
            case "first":
                return first_over(state, model.tokens_to_pool(tokens))
            case "last":
                return last_over(state, tokens.written)
        start, end = torch.tensor(spans[rows], device=state.device).T[..., None]
        inside = (tokens.characters[..., 0] < end) & (tokens.characters[..., 1] > start)
        rows_without_span = rows[~inside.any(1).cpu().numpy()]
        if len(rows_without_span):
            raise span_error(batch.items[rows_without_span[0]])
        return mean_over(state, inside)

    def run(rows: Int64s) -> list[Tensor]:
        tokens = model.pad(texts, rows)
        states = model.states(tokens, readout.layers, readout.softmax, readout.site)
        return [pooled(s, n, tokens, rows) for s, n in zip(states, readout.layers, strict=True)]

    return _vectors_in_order(model, texts.lengths, run)


def span_error(text: str) -> InputError:
    return InputError(f"no token of {excerpt(text)} is in the factor's span, so its value is empty")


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
