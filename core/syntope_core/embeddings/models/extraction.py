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
from syntope_core.embeddings.models.failures import is_out_of_memory, running_model
from syntope_core.embeddings.models.families import Clip, Encoder, last_of, mean_over
from syntope_core.embeddings.models.request import Losses, Reading
from syntope_core.embeddings.models.tokens import Padded
from syntope_core.errors import InputError, excerpt

T = TypeVar("T")
_TOKENS_IN_AN_IMAGE = 64  # roughly; it only sizes batches


def _batches(
    model: Encoder, lengths: Int64s, run: Callable[[Int64s], T]
) -> Iterator[tuple[Int64s, T]]:
    """The longest first, so that a lack of memory shows at once. The batch is then halved."""
    order, done = np.argsort(-lengths, kind="stable"), 0
    while done < len(order):
        longest = int(lengths[order[done]])
        rows = order[done : done + max(model.tokens_at_once // longest, 1)]
        rows = rows[lengths[rows] >= 0.8 * longest]  # more padding costs more than another batch
        try:
            with running_model():
                result = run(rows)
        except (RuntimeError, MemoryError) as error:
            if len(rows) == 1 or not is_out_of_memory(error):
                raise
            model.tokens_at_once = len(rows) * longest // 2
            continue
        yield rows, result
        done += len(rows)


def _collect(model: Encoder, lengths: Int64s, run: Callable[[Int64s], list[Tensor]]) -> Float32s:
    """(layers, inputs, d)."""
    rows, parts = zip(
        *_batches(model, lengths, lambda r: torch.stack(run(r)).float().cpu()), strict=True
    )
    return model.require_finite(torch.cat(parts, 1)).numpy()[:, np.argsort(np.concatenate(rows))]


@torch.inference_mode()
def of_texts(model: Encoder, batch: Batch, reading: Reading) -> tuple[Float32s, Losses]:
    """(layers, texts, d), and the texts that the model did not read in full."""
    texts = model.tokenise(batch.items)
    spans = np.array(batch.spans or [])

    def pooled(state: Tensor, layer: int, tokens: Padded, rows: Int64s) -> Tensor:
        if reading.softmax:
            return model.softmax_inputs(state, tokens, layer)
        match reading.pooling:
            case "model":
                return model.pooled(state, tokens)
            case "mean":
                return mean_over(state, tokens.mask)
            case "first":
                return state[:, 0]
            case "last":
                return last_of(state, tokens.written)
        start, end = torch.tensor(spans[rows], device=state.device).T[..., None]
        inside = (tokens.characters[..., 0] < end) & (tokens.characters[..., 1] > start)
        for row in rows[~inside.any(1).cpu().numpy()]:
            raise InputError(
                f"no token of {excerpt(batch.items[row])} is in the factor's span: its value is "
                f"empty, or lies beyond the model's {model.longest:,} tokens"
            )
        return mean_over(state, inside)

    def run(rows: Int64s) -> list[Tensor]:
        tokens = model.pad(texts, rows)
        states = model.states(tokens, reading.layers, reading.softmax)
        return [pooled(s, n, tokens, rows) for s, n in zip(states, reading.layers, strict=True)]

    losses = Losses(
        cut=[batch.items[row] for row in texts.cut],
        unknown=[batch.items[row] for row in texts.with_unknown],
    )
    return _collect(model, texts.lengths, run), losses


@torch.inference_mode()
def of_images(model: Clip, images: Sequence[tuple[str, bytes]], reading: Reading) -> Float32s:
    """(layers, images, d), from each image's name and content."""

    def pooled(state: Tensor) -> Tensor:
        if reading.softmax or reading.pooling == "model":
            return model.pooled_image(state) * (model.scale if reading.softmax else 1)
        return {"mean": state.mean(1), "first": state[:, 0], "last": state[:, -1]}[reading.pooling]

    def run(rows: Int64s) -> list[Tensor]:
        decoded = [_decoded(*images[row]) for row in rows]
        return list(map(pooled, model.image_states(decoded, reading.layers)))

    return _collect(model, np.full(len(images), _TOKENS_IN_AN_IMAGE), run)


def _decoded(name: str, content: bytes) -> Any:
    try:
        return ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("RGB")
    except (OSError, Image.DecompressionBombError):
        raise InputError(f"{name} is not an image that Pillow can read") from None


@torch.inference_mode()
def in_context(
    model: Encoder, sentences: list[list[str]], words: Int64s, layers: Sequence[int]
) -> tuple[Float32s, Int64s, Int64s]:
    """For each word, the sum of its occurrences' vectors (words, layers, d), the number of those
    occurrences, and the number of unknown tokens in them.

    `words` numbers the sentences' forms, laid end to end. An occurrence's vector is the mean of
    its tokens', and one that the model never saw, or has no token for, is not counted.
    """
    texts = model.tokenise([" ".join(sentence) for sentence in sentences], allow_empty=True)
    starts = offsets_of(np.array([len(form) + 1 for sentence in sentences for form in sentence]))
    text_starts = starts[offsets_of(np.array(list(map(len, sentences))))[:-1]]
    sums, seen = torch.empty(0), np.zeros(words.max() + 1, np.int64)
    unknown = np.zeros_like(seen)

    def run(rows: Int64s) -> tuple[Padded, list[Tensor]]:
        tokens = model.pad(texts, rows)
        return tokens, model.states(tokens, layers, softmax=False)

    for rows, (tokens, states) in _batches(model, texts.lengths.clip(1), run):
        ends = text_starts[rows, None] + tokens.characters[..., 1].cpu().numpy()
        # A token that is only the space before a word belongs to that word.
        forms = np.searchsorted(starts, ends[tokens.written.cpu().numpy()], side="right") - 1
        distinct, which, pieces = np.unique(forms, return_inverse=True, return_counts=True)
        vectors = torch.stack([state[tokens.written].float() for state in states], 1)
        vectors /= vectors.new_tensor(pieces[which])[:, None, None]
        if not len(sums):
            sums = vectors.new_zeros(len(seen), *vectors.shape[1:])
        sums.index_add_(0, torch.tensor(words[forms], device=sums.device), vectors)
        np.add.at(seen, words[distinct], 1)
        np.add.at(unknown, words[forms], tokens.unknown[tokens.written].cpu().numpy())
    return model.require_finite(sums).cpu().numpy(), seen, unknown
