"""Running a model over tokens in context. Only sums and projections of its vectors come out."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import polars as pl
import torch

from syntope_core.arrays import Floats, Int64s
from syntope_core.errors import InputError
from syntope_core.models import in_context, stretches
from syntope_core.models.families.encoder import Encoder
from syntope_core.models.in_context import FormVectors
from syntope_core.models.shortcuts import agree
from syntope_core.tagging.in_context.contextual import ContextualModel
from syntope_core.tagging.in_context.token_space import Moments
from syntope_core.tagging.in_context.vector_scores import ProjectedTokens, Projection, Trial
from syntope_core.tagging.model import TaggerModel
from syntope_core.tensors import add_rows, on_one_thread

_FORMS_AT_ONCE = 1 << 16  # whose pieces are held, and sorted into batches of like lengths
# The relative error that a vector of the trial may have. Rounding stays below it.
_TRIAL_TOLERANCE, _TRIAL_TOLERANCE_IN_16_BITS = 0.01, 0.2


@dataclass(frozen=True)
class LayerReader:
    """One layer of a model that has been loaded.

    If it `is_repeatable`, the results are the same to the last bit on any number of cores. Each
    operation then has one thread, and batches run side by side.
    """

    model: Encoder
    layer: int
    is_repeatable: bool = True

    def project(self, forms: pl.Series, lengths: Int64s, projection: Projection) -> ProjectedTokens:
        """Each token's vector after the projection."""
        origin = torch.tensor(projection.origin, device=self.model.device)
        matrix = torch.tensor(projection.matrix, device=self.model.device)
        values = np.zeros((len(forms), matrix.shape[1]), np.float32)
        is_unread = np.ones(len(forms), bool)
        for batch in self._batches(forms, lengths):
            values[batch.forms] = ((batch.vectors - origin) @ matrix).cpu().numpy()
            is_unread[batch.forms] = batch.is_unknown
        return ProjectedTokens(values, is_unread)

    def moments(
        self, forms: pl.Series, lengths: Int64s, weights: Floats, groups: Int64s, n_groups: int
    ) -> Moments:
        """The sums over tokens that have these `weights` and `groups` (tokens, inductions)."""
        device, width = self.model.device, self._width
        products = torch.zeros(width, width, dtype=torch.float64, device=device)
        group_sums = products.new_zeros(n_groups, width)
        group_weights = np.zeros(n_groups)
        for batch in self._batches(forms, lengths):
            vectors = batch.vectors.double()
            weighted = vectors.new_tensor(weights[batch.forms, None]) * vectors
            products.addmm_(weighted.T, vectors)
            for group_of_token in groups[batch.forms].T:
                add_rows(group_sums, torch.tensor(group_of_token, device=device), weighted)
                np.add.at(group_weights, group_of_token, weights[batch.forms])
        return Moments(products.cpu().numpy(), group_weights, group_sums.cpu().numpy())

    def trial(self, forms: pl.Series) -> Trial:
        """The forms' vectors as one sentence. A form that is read as nothing has zeros."""
        vectors = np.zeros((len(forms), self._width), np.float16)
        for batch in self._batches(forms, np.array([len(forms)])):
            vectors[batch.forms] = batch.vectors.cpu().numpy()
        return Trial(forms, vectors)

    @property
    def _width(self) -> int:
        return self.model.description("text", softmax=False).widths[self.layer]

    def _batches(self, forms: pl.Series, lengths: Int64s) -> Iterator[FormVectors]:
        offsets = np.array(stretches.stretch_offsets(self.model, lengths))
        firsts = np.unique(offsets[:-1] // _FORMS_AT_ONCE, return_index=True)[1]
        # The caller's own operations on a batch are made within this block too.
        with on_one_thread() if self.is_repeatable else nullcontext(1) as n_threads:
            for first, last in pairwise([*firsts, len(offsets) - 1]):
                some = offsets[first : last + 1]
                run = forms[int(some[0]) : int(some[-1])].to_list()
                for batch in in_context.form_vectors(
                    self.model, self.layer, run, np.diff(some), n_threads
                ):
                    yield replace(batch, forms=batch.forms + some[0])


def with_reader(
    tagger: TaggerModel | ContextualModel, model: Encoder, name: str, is_repeatable: bool = True
) -> ContextualModel:
    """The tagger, ready to tag with the model called `name`, which must be the one it was made on.

    Any other model would give tags that look right and are not.
    """
    assert isinstance(tagger, ContextualModel)
    source = tagger.source
    reader = LayerReader(model, source.layer, is_repeatable)
    widths = model.description("text", softmax=False).widths
    wanted = torch.tensor(tagger.trial.vectors)
    tolerance = _TRIAL_TOLERANCE if source.dtype == "float32" else _TRIAL_TOLERANCE_IN_16_BITS
    if widths[source.layer : source.layer + 1] != (wanted.shape[1],) or not agree(
        torch.tensor(reader.trial(tagger.trial.forms).vectors), wanted, tolerance
    ):
        raise InputError(
            f"the model {name} gives other vectors than the one that the tagger was made with, "
            f"which is {source.name} at the revision {source.revision}; name a true copy of that "
            "with --model, or make the tagger again"
        )
    return replace(tagger, reader=reader)
