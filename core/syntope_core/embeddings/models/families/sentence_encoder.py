"""sentence-transformers models, which bring their own pooling."""

import re
from typing import Any

import torch
from torch import Tensor

from syntope_core.embeddings.models.families.encoder import (
    TRIAL_TEXT,
    Encoder,
    learned_positions,
)
from syntope_core.embeddings.models.model_files import ModelSnapshot
from syntope_core.embeddings.models.shortcuts import agree
from syntope_core.embeddings.models.tokens import PaddedBatch
from syntope_core.errors import InputError


def _weights_not_loaded(network: Any) -> dict[str, Tensor]:
    """The weights that the checkpoint had no values for.

    sentence-transformers drops the report of loading, but transformers marks each weight that it
    loads.
    """
    if not network.from_pretrained.__module__.startswith("transformers."):
        return {}  # the model's own code loaded it, and left no marks
    optional = network._keys_to_ignore_on_load_missing or []
    return {
        name: weight
        for name, weight in network.named_parameters()
        if not getattr(weight, "_is_hf_initialized", False)
        and not any(re.search(pattern, name) for pattern in optional)
    }


class SentenceEncoder(Encoder):
    """A sentence-transformers model: an encoder, then its own pooling, projection and norm."""

    family = "sentence-transformers"

    def __init__(self, pipeline: Any, snapshot: ModelSnapshot) -> None:
        self._pipeline = pipeline.eval()
        first, *self._rest = pipeline
        if not hasattr(first, "auto_model"):
            raise InputError(f"a {type(first).__name__} model has no layers to read")
        missing = _weights_not_loaded(first.auto_model)
        super().__init__(first.auto_model, first.tokenizer, snapshot, missing)
        self.longest = min(first.max_seq_length or self.longest, learned_positions(self.network))

    def pooled(self, state: Tensor, batch: PaddedBatch) -> Tensor:
        features = {"token_embeddings": state, "attention_mask": batch.mask.long()}
        for module in self._rest:
            features = module(features)
        return features["sentence_embedding"]

    def randomise(self, seed: int) -> None:
        super().randomise(seed)
        generator = torch.Generator().manual_seed(seed)
        for weight in (weight for module in self._rest for weight in module.parameters()):
            bound = weight.shape[-1] ** -0.5  # as a new linear layer has
            weight.data.copy_(
                torch.empty(weight.shape).uniform_(-bound, bound, generator=generator)
            )

    def _warnings(self) -> tuple[str, ...]:
        """Texts are read as they are written, so say where the model's `encode` does more."""
        warnings = []
        if prompt := self._pipeline.prompts.get(self._pipeline.default_prompt_name):
            warnings.append(
                f"the model's default prompt, {prompt!r}, is not added to the texts; to use it, "
                "begin each text with it"
            )
        ours = self.pooled(self._run(self.trial_batch, softmax=False)[-1], self.trial_batch)
        theirs = self._pipeline.encode(
            [TRIAL_TEXT], prompt="", convert_to_tensor=True, show_progress_bar=False
        )
        tolerance = max(1e-3, 4 * torch.finfo(self.network.dtype).eps)
        if ours.shape != theirs.shape or not agree(ours, theirs, tolerance):
            warnings.append(
                "these vectors differ from those of the model's own encode(), which does more, "
                "such as applying a chat template or dropping dimensions"
            )
        return tuple(warnings)
