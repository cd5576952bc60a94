"""Running a causal model with vectors added to the states of some tokens.

An edited token is *marked*: its id is raised by a multiple of `_MARK`, which names the edit. To the
shortcuts it is then just another token. So a prompt and all its edited copies are run as one tree,
and share every token before the first edited one.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from syntope_core.arrays import Bools, Int64s
from syntope_core.models import sites
from syntope_core.models.families.language_model import LanguageModel
from syntope_core.models.prefixes import PrefixForest
from syntope_core.models.request import Edits
from syntope_core.models.shortcuts import States
from syntope_core.models.tokens import PaddedBatch

_MARK = 1 << 24  # above any token's id
Input = TypeVar("Input", PaddedBatch, PrefixForest)


class EditedModel:
    """A model together with the edits of some prompts."""

    def __init__(self, model: LanguageModel, edits: Edits) -> None:
        self._model = model
        self._site = edits.site
        _, self._n_prompts, dimension = edits.vectors.shape
        # By mark. Mark 0 is no edit.
        vectors = np.concatenate([np.zeros((1, dimension)), edits.vectors.reshape(-1, dimension)])
        self._vectors = torch.tensor(vectors, dtype=torch.float32, device=model.device)
        layers = [-1, *np.repeat(edits.layers, self._n_prompts).tolist()]
        self._layers = torch.tensor(layers, device=model.device)
        # The residual stream's last state comes after the final norm, and so before no block.
        self._edits_last_state = edits.site == "residual" and model.last_layer in edits.layers
        self._modules = {
            layer: model.module_at(edits.site, layer)
            for layer in {*edits.layers}
            if edits.site != "residual" or layer < model.last_layer
        }

    def marked(self, ids: Int64s, is_edited: Bools, edit: int, prompt: int) -> Int64s:
        """A prompt's tokens, with one of its edits on some of them."""
        return ids + is_edited * _MARK * (1 + edit * self._n_prompts + prompt)

    def states(self, batch: PaddedBatch, layers: Sequence[int]) -> States:
        """The states of marked texts. The only layer must be the last."""
        passes = self._model.forward_passes(layers, softmax=False)
        assert passes.run_forest
        edited = replace(
            passes,
            readout="edited",
            run_batch=self._with_edits(passes.run_batch),
            run_forest=self._with_edits(passes.run_forest),
        )
        [state] = self._model.shortcuts.states(batch, edited)
        if self._edits_last_state:
            state = self._edited(state, batch.ids // _MARK, self._model.last_layer)
        return [state]

    def _with_edits(self, run: Callable[[Input], States]) -> Callable[[Input], States]:
        hooks = sites.changing_inputs if self._site == "residual" else sites.changing_outputs

        def run_edited(given: Any) -> States:
            marks = given.ids // _MARK
            with hooks(self._modules, lambda layer, state: self._edited(state, marks, layer)):
                return run(replace(given, ids=given.ids % _MARK))

        return run_edited

    def _edited(self, state: Tensor, marks: Tensor, layer: int) -> Tensor:
        """A state (B, T, d), or (B · T, d), with this layer's edits at the `marks` (B, T)."""
        added = self._vectors[torch.where(self._layers[marks] == layer, marks, 0)]
        return state + added.view_as(state).to(state.dtype)
