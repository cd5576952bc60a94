"""Running a model over tokens in context. Only sums and projections of its vectors come out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import torch

from syntope_core.arrays import Float32s, Floats, Int64s
from syntope_core.embeddings.models import in_context, stretches
from syntope_core.embeddings.models.families.encoder import Encoder
from syntope_core.embeddings.models.in_context import FormVectors
from syntope_core.errors import InputError
from syntope_core.tagging.contextual import ContextualModel
from syntope_core.tagging.vector_scores import ProjectedTokens, Projection
from syntope_core.tensors import add_rows
from syntope_core.wordvectors.token_space import Moments

_FORMS_AT_ONCE = 1 << 16  # whose pieces are held, and sorted into batches of like lengths
_TRIAL_FORMS = ["A", "short", "text"]  # tagger files hold their vectors, so these must not change
_TRIAL_TOLERANCE = 0.05  # relative; the rounding of 16-bit types stays below it


@dataclass(frozen=True)
class LayerReader:
    """One layer of a model that has been loaded. On a CPU, `n_threads` batches run at once."""

    model: Encoder
    layer: int
    n_threads: int = 1

    def project(self, forms: pl.Series, lengths: Int64s, projection: Projection) -> ProjectedTokens:
        """Each token's vector after the projection. This is a `VectorReader`."""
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
        device, width = self.model.device, self.trial_vectors().shape[1]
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

    def trial_vectors(self) -> Float32s:
        """The vectors of a fixed sentence, which tell this model and layer from any other."""
        batches = self._batches(pl.Series(_TRIAL_FORMS), np.array([len(_TRIAL_FORMS)]))
        return torch.cat([batch.vectors for batch in batches]).cpu().numpy()

    def _batches(self, forms: pl.Series, lengths: Int64s) -> Iterator[FormVectors]:
        offsets = np.array(stretches.stretch_offsets(self.model, lengths))
        firsts = np.unique(offsets[:-1] // _FORMS_AT_ONCE, return_index=True)[1]
        for first, last in zip(firsts, [*firsts[1:], len(offsets) - 1], strict=False):
            some = offsets[first : last + 1]
            run = forms[int(some[0]) : int(some[-1])].to_list()
            for batch in in_context.form_vectors(
                self.model, self.layer, run, np.diff(some), self.n_threads
            ):
                yield replace(batch, forms=batch.forms + some[0])


def with_reader(tagger: ContextualModel, model: Encoder, name: str) -> ContextualModel:
    """The tagger, ready to tag with the model called `name`, which must be the one it was made on.

    Any other model would give tags that look right and are not.
    """
    source, wanted = tagger.source, tagger.trial_vectors
    reader = LayerReader(model, source.layer)
    has_the_layer = source.layer <= model.description("text", softmax=False).depth
    found = reader.trial_vectors() if has_the_layer else np.zeros(0)
    tolerance = _TRIAL_TOLERANCE * np.linalg.norm(wanted)
    if found.shape != wanted.shape or np.linalg.norm(found - wanted) > tolerance:
        raise InputError(
            f"the model {name} gives other vectors than the one that the tagger was made with, "
            f"which is {source.name} at the revision {source.revision}"
        )
    return replace(tagger, reader=reader.project)
