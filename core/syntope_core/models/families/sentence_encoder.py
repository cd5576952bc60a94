"""sentence-transformers models, which bring their own pooling."""

import json
import re
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from syntope_core.errors import InputError
from syntope_core.models.failures import probing_model
from syntope_core.models.families.encoder import (
    TRIAL_TEXT,
    Encoder,
    learned_positions,
)
from syntope_core.models.model_files import ModelSnapshot
from syntope_core.models.shortcuts import agree
from syntope_core.models.tokens import PaddedBatch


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
        self.prompt = pipeline.prompts.get(pipeline.default_prompt_name) or ""

    def pooled(self, state: Tensor, batch: PaddedBatch) -> Tensor:
        if self._why_not_its_own:
            raise InputError(
                f"{self._why_not_its_own}, so syntope cannot give this model's own vectors; for "
                "those of its layers, choose a --pooling such as mean"
            )
        return self._pooled(state, batch)

    def _pooled(self, state: Tensor, batch: PaddedBatch) -> Tensor:
        features: dict[str, Any] = {"token_embeddings": state, "attention_mask": batch.mask.long()}
        if self.prompt:  # some models leave it out of their pooling
            features["prompt_length"] = self._prompt_length
        for module in self._rest:
            features = module(features)
        vectors: Tensor = features["sentence_embedding"]
        return vectors[:, : self._pipeline.truncate_dim]

    @cached_property
    def _prompt_length(self) -> int | None:
        features = self._pipeline.preprocess([TRIAL_TEXT], prompt=self.prompt)
        length: int | None = features.get("prompt_length")
        return length

    def randomise(self, seed: int) -> None:
        super().randomise(seed)
        generator = torch.Generator().manual_seed(seed)
        for weight in (weight for module in self._rest for weight in module.parameters()):
            bound = weight.shape[-1] ** -0.5  # as a new linear layer has
            weight.data.copy_(
                torch.empty(weight.shape).uniform_(-bound, bound, generator=generator)
            )

    @cached_property
    def _why_not_its_own(self) -> str | None:
        """Why `_pooled` does not give what the model's own `encode` gives, if it does not."""
        settings = self.snapshot.folder / "config_sentence_transformers.json"
        kind = json.loads(settings.read_bytes()).get("model_type") if settings.exists() else None
        if kind not in (None, "SentenceTransformer"):  # the library has put a mean in its place
            return f"this is a {kind}"
        with probing_model():
            ours = self._pooled(self._run(self.trial_batch, softmax=False)[-1], self.trial_batch)
            theirs = self._pipeline.encode(
                [TRIAL_TEXT], convert_to_tensor=True, show_progress_bar=False
            )
        tolerance = max(1e-3, 4 * torch.finfo(self.network.dtype).eps)
        if ours.shape == theirs.shape and agree(self.require_finite(ours), theirs, tolerance):
            return None
        return "its encode() does more than pool the last layer, such as applying a chat template"
