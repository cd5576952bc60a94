"""Running a model over tokens in context. Only tags, sums and projections leave its device."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
import torch
from torch import Tensor

from syntope_core.arrays import Float32s, Floats, Int32s, Int64s
from syntope_core.errors import InputError
from syntope_core.models.families.encoder import Encoder
from syntope_core.models.in_context import FormVectors, form_vectors
from syntope_core.models.pieces import Pieces
from syntope_core.models.shortcuts import agree
from syntope_core.tagging import scoring
from syntope_core.tagging.in_context.token_space import Moments
from syntope_core.tagging.in_context.vector_scores import (
    ProjectedTokens,
    Projection,
    TokenScores,
    Trial,
    VectorSource,
)
from syntope_core.tensors import add_rows, on_one_thread

# The relative error that a vector of the trial may have. Rounding stays below it.
_TRIAL_TOLERANCE, _TRIAL_TOLERANCE_IN_16_BITS = 0.01, 0.2
_SENTENCE = "In 1999 , Ada's 2 unhurried friends ( and she ) read it aloud ."


@dataclass(frozen=True)
class LayerReader:
    """One layer of a model that has been loaded with this --dtype.

    If it `is_repeatable`, the results are the same to the last bit on any number of cores. Each
    operation then has one thread, and batches run side by side.
    """

    model: Encoder
    layer: int
    dtype: str = "float32"
    is_repeatable: bool = True

    @classmethod
    def checked(
        cls, model: Encoder, name: str, source: VectorSource, trial: Trial, repeatable: bool = True
    ) -> Self:
        """A tagger's reader, if the model called `name` is the one that the tagger was made on.

        Any other model would give tags that look right and are not.
        """
        reader = cls(model, source.layer, source.dtype, repeatable)
        widths = model.description("text", softmax=False).widths
        wanted = torch.tensor(trial.vectors)
        tolerance = _TRIAL_TOLERANCE_IN_16_BITS if "16" in source.dtype else _TRIAL_TOLERANCE
        if widths[source.layer : source.layer + 1] != (wanted.shape[1],) or not agree(
            torch.tensor(reader.trial(trial.forms).vectors), wanted, tolerance
        ):
            raise InputError(
                f"the model {name} gives other vectors than the one that the tagger was made with, "
                f"which is {source.name} at the revision {source.revision}; name a true copy of "
                "that with --model, or make the tagger again"
            )
        return reader

    def likeliest(self, pieces: Pieces, scores: TokenScores) -> tuple[Int32s, Float32s]:
        """Each token's best tag, and that tag's probability."""
        project = self._projecting(scores.projection)
        rows = self._on_device(scores.rows)
        kept, added = self._on_device(scores.kept), self._on_device(scores.added)

        def find(batches: Iterator[FormVectors]) -> list[Tensor]:
            best, probability = torch.zeros_like(rows, dtype=torch.int32), kept.new_zeros(len(rows))
            for batch in batches:
                own = rows[batch.forms]
                logits = added.index_select(0, own).addcmul_(kept[own, None], project(batch))
                highest, tags = logits.max(1, keepdim=True)
                best[batch.forms] = tags[:, 0].int()
                probability[batch.forms] = 1 / logits.sub_(highest).exp_().sum(1)
            return [best, probability]

        best, probability = self._read(pieces, find)
        absent = np.flatnonzero(~pieces.is_read)
        best[absent], probability[absent] = scoring.likeliest(scores.added[scores.rows[absent]])
        return best, probability

    def project(self, forms: pl.Series, lengths: Int64s, projection: Projection) -> ProjectedTokens:
        """Each token's vector after the projection."""
        pieces = self.model.cutter.cut(forms, lengths)
        values = self._each(pieces, projection.matrix.shape[1], self._projecting(projection))
        return ProjectedTokens(values, pieces.is_unread)

    def moments(
        self, forms: pl.Series, lengths: Int64s, weights: Floats, groups: Int64s, n_groups: int
    ) -> Moments:
        """The sums over tokens that have these `weights` and `groups` (tokens, inductions)."""
        pieces = self.model.cutter.cut(forms, lengths)
        weight_of, groups_of = self._on_device(weights), self._on_device(groups)

        def add_up(batches: Iterator[FormVectors]) -> list[Tensor]:
            products = weight_of.new_zeros(self._width, self._width)
            group_sums = products.new_zeros(n_groups, self._width)
            for batch in batches:
                vectors = batch.vectors.double()
                weighted = weight_of[batch.forms, None] * vectors
                products.addmm_(weighted.T, vectors)
                for group_of_token in groups_of[batch.forms].T:
                    add_rows(group_sums, group_of_token, weighted)
            return [products, group_sums]

        products, group_sums = self._read(pieces, add_up)
        counted = np.repeat(weights * pieces.is_read, groups.shape[1])
        group_weights = np.bincount(groups.ravel(), counted, n_groups).astype(np.float64)
        return Moments(products, group_weights, group_sums)

    def trial(self, forms: pl.Series) -> Trial:
        """The forms' vectors as one sentence, in the precision of the weights on any device.

        A form that is read as nothing has zeros.
        """
        pieces = self.model.cutter.cut(forms, np.array([len(forms)]))
        exact = replace(self, dtype="float32")
        return Trial(forms, exact._each(pieces, self._width, _vectors).astype(np.float16))

    @cached_property
    def takes_16_bits(self) -> bool:
        """With `auto` a GPU multiplies in 16 bits, unless that changes this model's vectors."""
        if self.dtype != "auto" or self.model.device.type == "cpu":
            return False
        forms = _SENTENCE.split()
        pieces = self.model.cutter.cut(pl.Series(forms), np.array([len(forms)]))
        rounded, exact = (
            torch.cat(list(map(_vectors, form_vectors(self.model, self.layer, pieces, 1, in_16))))
            for in_16 in (True, False)
        )
        return agree(rounded, exact, _TRIAL_TOLERANCE)

    @cached_property
    def _width(self) -> int:
        return self.model.description("text", softmax=False).widths[self.layer]

    def _on_device(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=self.model.device)

    def _projecting(self, projection: Projection) -> Callable[[FormVectors], Tensor]:
        origin, matrix = self._on_device(projection.origin), self._on_device(projection.matrix)
        return lambda batch: (batch.vectors - origin) @ matrix

    def _each(self, pieces: Pieces, width: int, of: Callable[[FormVectors], Tensor]) -> Float32s:
        """(forms, width) what a function makes of each form's vector, or zeros if it has none."""

        def gather(batches: Iterator[FormVectors]) -> list[Tensor]:
            values = torch.zeros(len(pieces), width, device=self.model.device)
            for batch in batches:
                values[batch.forms] = of(batch)
            return [values]

        return self._read(pieces, gather)[0]

    @torch.inference_mode()
    def _read(
        self, pieces: Pieces, reduce: Callable[[Iterator[FormVectors]], Sequence[Tensor]]
    ) -> list[np.ndarray]:
        """What `reduce` makes of all the batches. If 16 bits overflow, they are run again in 32."""
        with on_one_thread() if self.is_repeatable else nullcontext(1) as n_threads:
            for in_16_bits in (True, False) if self.takes_16_bits else (False,):
                batches = form_vectors(self.model, self.layer, pieces, n_threads, in_16_bits)
                results = [result.cpu() for result in reduce(batches)]
                if not in_16_bits or all(result.isfinite().all() for result in results):
                    break
            return [self.model.require_finite(result).numpy() for result in results]


def _vectors(batch: FormVectors) -> Tensor:
    return batch.vectors
