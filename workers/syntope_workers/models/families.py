"""How each family of models gives its layers' states, and pools them in its own way."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from syntope_core.errors import InputError
from syntope_workers.models import prefixes, tokens
from syntope_workers.models.request import Medium
from syntope_workers.models.tokens import Padded

_FINAL_NORMS = ("ln_f", "norm", "final_layer_norm", "final_layernorm", "final_norm", "norm_f")
_NORM_ENDS_EVERY_LAYER = ("bart", "marian", "openai-gpt", "opt")


def mean_over(state: Tensor, chosen: Tensor) -> Tensor:
    weights = chosen / chosen.sum(1, keepdim=True)
    return (weights[:, None] @ state.float())[:, 0]


def last_of(state: Tensor, chosen: Tensor) -> Tensor:
    return state[torch.arange(len(state)), chosen.cumsum(1).argmax(1)]


class Encoder:
    """A Hugging Face encoder. It has no pooling of its own, so that is the mean."""

    family = "encoder"

    def __init__(self, network: Any, tokenizer: Any, revision: str) -> None:
        if not hasattr(tokenizer, "backend_tokenizer"):
            raise InputError("the model needs a tokenizer.json, which says where tokens lie")
        self.network, self.tokenizer, self.revision = network.eval(), tokenizer, revision
        self.device: torch.device = network.device
        positions = getattr(network.config.get_text_config(), "max_position_embeddings", None)
        self.longest: int = min(tokenizer.model_max_length, positions or 1 << 20)
        # A CPU is fastest on batches that stay in its cache. Halved whenever memory runs out.
        self.tokens_at_once = 1024 if self.device.type == "cpu" else 65536

    def depth(self, medium: Medium, softmax: bool) -> int:
        if medium == "image":
            raise InputError(f"images need a CLIP model, and this is a {self.family} model")
        return len(self._run(self.probe, softmax).hidden_states) - 1

    @cached_property
    def probe(self) -> Padded:
        return self.pad(self.tokenise(["A short text"]), [0])

    def tokenise(self, texts: Sequence[str], allow_empty: bool = False) -> tokens.Tokenised:
        return tokens.tokenise(self.tokenizer, texts, self.longest, allow_empty)

    def pad(self, texts: tokens.Tokenised, rows: Any) -> Padded:
        return texts.padded(rows, self.tokenizer.pad_token_id or 0, self.device)

    def states(self, batch: Padded, layers: Sequence[int], softmax: bool) -> list[Tensor]:
        """(B, T, d) for each layer, all from one pass."""
        every = self._run(batch, softmax).hidden_states
        return [every[layer] for layer in layers]

    def pooled(self, state: Tensor, batch: Padded) -> Tensor:
        return mean_over(state, batch.mask)

    def softmax_inputs(self, state: Tensor, batch: Padded, layer: int) -> Tensor:
        """u(x), such that ⟨u(x), v(y)⟩ is the model's own logit."""
        return self.pooled(state, batch)

    def _run(self, batch: Padded, softmax: bool) -> Any:
        return self.network(batch.ids, attention_mask=batch.mask.long(), output_hidden_states=True)


class SentenceEncoder(Encoder):
    """A sentence-transformers model: an encoder, then its own pooling, projection and norm."""

    family = "sentence-transformers"

    def __init__(self, pipeline: Any, revision: str) -> None:
        first, *self._rest = pipeline.eval()
        if not hasattr(first, "auto_model"):
            raise InputError(f"a {type(first).__name__} model has no layers to read")
        super().__init__(first.auto_model, first.tokenizer, revision)
        self.longest = first.max_seq_length or self.longest

    def pooled(self, state: Tensor, batch: Padded) -> Tensor:
        features = {"token_embeddings": state, "attention_mask": batch.mask.long()}
        for module in self._rest:
            features = module(features)
        return features["sentence_embedding"]


class LanguageModel(Encoder):
    """A causal language model. Its own pooling is the last token."""

    family = "causal"

    def states(self, batch: Padded, layers: Sequence[int], softmax: bool) -> list[Tensor]:
        forest = prefixes.forest(batch) if self.family == "causal" else None
        if forest and self._takes_forests:
            return self._states_of(forest, layers)
        return super().states(batch, layers, softmax)

    def _states_of(self, forest: prefixes.Forest, layers: Sequence[int]) -> list[Tensor]:
        every = self.network.base_model(
            forest.ids,
            attention_mask=forest.mask(self.network.dtype),
            position_ids=forest.positions,
            output_hidden_states=True,
            use_cache=False,
        ).hidden_states
        return [forest.unfold(every[layer]) for layer in layers]

    @cached_property
    def _takes_forests(self) -> bool:
        """Recurrent models, and those that bias attention by distance, give other states."""
        texts = [f"We all saw that the {word} was there" for word in ("dog", "cat", "man", "sea")]
        batch = self.pad(self.tokenise(texts), list(range(len(texts))))
        [plain] = super().states(batch, [-1], softmax=False)
        try:
            forest = prefixes.forest(batch)
            error = (self._states_of(forest, [-1])[0] - plain if forest else plain)[batch.mask]
        except (TypeError, ValueError, RuntimeError, IndexError):
            return False
        slack = max(4 * torch.finfo(plain.dtype).eps, 1e-3)
        return bool(error.float().norm() <= slack * plain[batch.mask].float().norm())

    def pooled(self, state: Tensor, batch: Padded) -> Tensor:
        return last_of(state, batch.written)

    def softmax_inputs(self, state: Tensor, batch: Padded, layer: int) -> Tensor:
        """Before the last layer, this is a logit lens. The last state is already normalised."""
        u = self._predicting(state, batch)
        u = (u if layer == self._last else self._final_norm(u)).float() * self._scale
        return u if self._bias is None else torch.cat([u, u.new_ones(len(u), 1)], 1)

    def output_vectors(self, ids: list[int]) -> Tensor:
        """v(y). A bias is one more coordinate."""
        head = self.network.get_output_embeddings()
        parts = [head.weight[ids]] + ([] if self._bias is None else [self._bias[ids, None]])
        return torch.cat(parts, 1).float()

    def _run(self, batch: Padded, softmax: bool) -> Any:
        return self.network.base_model(
            batch.ids, attention_mask=batch.mask.long(), output_hidden_states=True, use_cache=False
        )

    def _predicting(self, state: Tensor, batch: Padded) -> Tensor:
        return last_of(state, batch.written)

    def _logits(self, batch: Padded) -> Tensor:
        return self._predicting(self.network(batch.ids).logits, batch)

    @property
    def _bias(self) -> Tensor | None:
        beside = getattr(self.network, "final_logits_bias", None)  # as BART and Marian keep it
        return self.network.get_output_embeddings().bias if beside is None else beside[0]

    @cached_property
    def _last(self) -> int:
        return self.depth("text", softmax=True)

    @cached_property
    def _final_norm(self) -> nn.Module:
        for stack in (self.network.get_decoder(), self.network.base_model):
            for name in _FINAL_NORMS:
                if isinstance(norm := getattr(stack, name, None), nn.Module):
                    return norm
        if self.network.config.model_type in _NORM_ENDS_EVERY_LAYER:
            return nn.Identity()
        raise InputError(
            "this model's final norm was not found, so only its last layer can be read"
        )

    @cached_property
    def _scale(self) -> float:
        """What the model multiplies its last state by, as T5 does, measured on its own logits."""
        head = self.network.get_output_embeddings()
        [state] = self.states(self.probe, [self._last], softmax=True)
        plain = nn.functional.linear(self._predicting(state, self.probe), head.weight)[0].double()
        wanted = (self._logits(self.probe)[0] - (0 if self._bias is None else self._bias)).double()
        scale = float(plain @ wanted / (plain @ plain))
        slack = max(8 * torch.finfo(state.dtype).eps, 1e-4) * wanted.abs().max()
        if (scale * plain - wanted).abs().max() > slack:
            raise InputError(
                "this model's logits are not inner products with its last layer (it may cap "
                "them), so Theorem 3 does not apply to it"
            )
        return scale


class EncoderDecoder(LanguageModel):
    """Its vectors are the encoder's. Its softmax inputs are the decoder's, at its first step."""

    family = "encoder-decoder"

    def pooled(self, state: Tensor, batch: Padded) -> Tensor:
        return mean_over(state, batch.mask)

    def _run(self, batch: Padded, softmax: bool) -> Any:
        mask = batch.mask.long()
        encoder, decoder = self.network.get_encoder(), self.network.get_decoder()
        encoded = encoder(batch.ids, attention_mask=mask, output_hidden_states=True)
        if not softmax:
            return encoded
        return decoder(
            self._start(batch),
            encoder_hidden_states=encoded.last_hidden_state,
            encoder_attention_mask=mask,
            output_hidden_states=True,
            use_cache=False,
        )

    def _start(self, batch: Padded) -> Tensor:
        return batch.ids.new_full((len(batch.ids), 1), self.network.config.decoder_start_token_id)

    def _predicting(self, state: Tensor, batch: Padded) -> Tensor:
        return state[:, 0]

    def _logits(self, batch: Padded) -> Tensor:
        logits: Tensor = self.network(batch.ids, decoder_input_ids=self._start(batch)).logits
        return logits[:, 0]


class Clip(Encoder):
    """Two towers. Each one's own pooling is its unit vector in the space that they share."""

    family = "clip"

    def __init__(self, network: Any, processor: Any, revision: str) -> None:
        super().__init__(network, processor.tokenizer, revision)
        self.processor = processor.image_processor

    @property
    def scale(self) -> float:
        return float(self.network.logit_scale.float().exp())

    def depth(self, medium: Medium, softmax: bool) -> int:
        config = self.network.config
        return int(
            (config.text_config if medium == "text" else config.vision_config).num_hidden_layers
        )

    def pooled(self, state: Tensor, batch: Padded) -> Tensor:
        end = self.network.text_model.final_layer_norm(last_of(state, batch.mask))
        return nn.functional.normalize(self.network.text_projection(end).float())

    def softmax_inputs(self, state: Tensor, batch: Padded, layer: int) -> Tensor:
        return self.scale * self.pooled(state, batch)

    def image_states(self, images: list[Any], layers: Sequence[int]) -> list[Tensor]:
        pixels = self.processor(images, return_tensors="pt")["pixel_values"]
        pixels = pixels.to(self.device, self.network.dtype)
        every = self.network.vision_model(pixels, output_hidden_states=True).hidden_states
        return [every[layer] for layer in layers]

    def pooled_image(self, state: Tensor) -> Tensor:
        first = self.network.vision_model.post_layernorm(state[:, 0])
        return nn.functional.normalize(self.network.visual_projection(first).float())

    def _run(self, batch: Padded, softmax: bool) -> Any:
        return self.network.text_model(batch.ids, batch.mask.long(), output_hidden_states=True)
