"""How each family of models gives its layers' states, and pools them in its own way."""

import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor, nn

from syntope_core.embeddings.models import prefixes, tokens
from syntope_core.embeddings.models.failures import UnreadableModel, probing_model, running_model
from syntope_core.embeddings.models.model_files import Snapshot
from syntope_core.embeddings.models.request import Card, Medium
from syntope_core.embeddings.models.shortcuts import Passes, Shortcuts, agree
from syntope_core.embeddings.models.tokens import Padded
from syntope_core.errors import InputError

_NORM_ENDS_EVERY_LAYER = ("bart", "marian", "openai-gpt", "opt")
_PROBE = "A short text"


def mean_over(state: Tensor, chosen: Tensor) -> Tensor:
    weights = chosen / chosen.sum(1, keepdim=True)
    return (weights[:, None] @ state.float())[:, 0]


def last_of(state: Tensor, chosen: Tensor) -> Tensor:
    return state[torch.arange(len(state)), chosen.cumsum(1).argmax(1)]


def _longest(network: Any, tokenizer: Any) -> int:
    """The most tokens that a text may have."""
    config = network.config.get_text_config()
    names = ("max_position_embeddings", "max_encoder_position_embeddings", "max_seq_len")
    limits = [getattr(config, name, None) or 0 for name in names]
    limits += [tokenizer.model_max_length, _learned_positions(network)]
    return int(min(limit for limit in limits if limit > 0))


def _learned_positions(network: Any) -> int:
    """How many positions a table of them has room for. RoBERTa's begin after its padding's."""
    for name, module in network.named_modules():
        if name.endswith("position_embeddings") and getattr(module, "padding_idx", None):
            return int(len(module.weight) - module.padding_idx - 1)
    return 1 << 20


class Encoder:
    """A Hugging Face encoder. It has no pooling of its own, so that is the mean."""

    family = "encoder"

    def __init__(
        self, network: Any, tokenizer: Any, snapshot: Snapshot, missing: Mapping[str, Tensor]
    ) -> None:
        """`missing` holds the network's weights that the checkpoint had no values for."""
        if not hasattr(tokenizer, "backend_tokenizer"):
            raise InputError("the model needs a tokenizer.json, which says where tokens lie")
        if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:  # transformers' empty stand-in
            raise InputError("the model's tokenizer has no vocabulary; its files are missing")
        self.network, self.tokenizer, self.snapshot = network.eval(), tokenizer, snapshot
        self.device: torch.device = network.device
        self.longest = _longest(network, tokenizer)
        # A CPU is fastest on batches that stay in its cache. Halved whenever memory runs out.
        self.tokens_at_once = 1024 if self.device.type == "cpu" else 65536
        self.shortcuts = Shortcuts()
        # transformers draws missing weights at random. Many are never used, as a pooler's are not.
        # As NaN, they show in exactly those results that rest on them.
        self._missing = sorted(missing)
        for weight in missing.values():
            weight.data.fill_(torch.nan)

    @torch.inference_mode()
    def card(self, medium: Medium, softmax: bool) -> Card:
        """What a driver needs to know. This is where most models that cannot be read say so."""
        with probing_model():
            widths = self._widths(medium, softmax)
            warnings = self.snapshot.warnings + self._warnings()
        return Card(
            family=self.family,
            revision=self.snapshot.revision,
            depth=len(widths) - 1,
            predicts_tokens=isinstance(self, LanguageModel),
            widths=widths,
            longest=self.longest,
            settings=self.snapshot.settings,
            unknown_token=tokens.unknown_token(self.tokenizer),
            warnings=warnings,
        )

    def require_finite(self, values: Tensor) -> Tensor:
        """The same values, unless they rest on missing weights or have overflowed."""
        if values.isfinite().all():
            return values
        if self._missing:
            raise InputError(
                f"the model's checkpoint lacks {len(self._missing):,} of its weights, such as "
                f"{self._missing[0]}, so these vectors would be random"
            )
        advice = "" if self.network.dtype == torch.float32 else "; try --dtype float32"
        raise InputError(f"the model gives numbers that are not finite{advice}")

    @torch.inference_mode()
    def looks_ahead(self) -> bool:
        """Whether a token's state depends on the tokens after it.

        The first layer tells. In a later one, rounding may have grown to look the same.
        """
        batch = self.pad(self.tokenise([f"{_PROBE} and some more"]), [0])
        ids = batch.ids.clone()
        ids[0, 2:] = (ids[0, 2:] + 1) % self.tokenizer.vocab_size
        with probing_model():
            [one] = self._of_batch(batch, [1], softmax=False)
            [other] = self._of_batch(replace(batch, ids=ids), [1], softmax=False)
        tolerance = max(1e-3, 4 * torch.finfo(self.network.dtype).eps)
        return not agree(self.require_finite(one)[0, :2], other[0, :2], tolerance)

    @cached_property
    def probe(self) -> Padded:
        return self.pad(self.tokenise([_PROBE]), [0])

    def tokenise(self, texts: Sequence[str], allow_empty: bool = False) -> tokens.Tokenised:
        tokenised = tokens.tokenise(self.tokenizer, texts, self.longest, allow_empty)
        self._require_in_vocabulary(int(tokenised.ids.max(initial=0)))
        return tokenised

    def _require_in_vocabulary(self, token_id: int) -> None:
        """Only tokens in use are checked: many tokenizers have a few that their model lacks."""
        try:
            size = getattr(self.network.get_input_embeddings(), "num_embeddings", None)
        except NotImplementedError:  # as for a model with two towers
            size = getattr(self.network.config.get_text_config(), "vocab_size", None)
        if size and token_id >= size:
            raise InputError(
                f"the tokenizer is larger than the model's vocabulary of {size:,} tokens, and "
                f"gives the token {token_id:,}; they do not belong together"
            )

    def pad(self, texts: tokens.Tokenised, rows: Any) -> Padded:
        return texts.padded(rows, self.tokenizer.pad_token_id or 0, self.device)

    def states(self, batch: Padded, layers: Sequence[int], softmax: bool) -> list[Tensor]:
        """(B, T, d) for each layer, all from one pass."""
        passes = Passes(
            reading=(tuple(layers), softmax),
            dtype=self.network.dtype,
            of_batch=partial(self._of_batch, layers=layers, softmax=softmax),
            of_forest=partial(self._of_forest, layers=layers) if self.family == "causal" else None,
        )
        return self.shortcuts.states(batch, passes)

    def pooled(self, state: Tensor, batch: Padded) -> Tensor:
        return mean_over(state, batch.mask)

    def softmax_inputs(self, state: Tensor, batch: Padded, layer: int) -> Tensor:
        """u(x), such that ⟨u(x), v(y)⟩ is the model's own logit."""
        return self.pooled(state, batch)

    def _widths(self, medium: Medium, softmax: bool) -> tuple[int, ...]:
        if medium == "image":
            raise InputError(f"images need a CLIP model, and this is a {self.family} model")
        every = self._run(self.probe, softmax)
        self.require_finite(every[-1])
        return tuple(state.shape[-1] for state in every)

    def _warnings(self) -> tuple[str, ...]:
        return ()

    def _of_batch(self, batch: Padded, layers: Sequence[int], softmax: bool) -> list[Tensor]:
        """Some layers' states, from one call of the network on the batch as it is."""
        texts, length = batch.ids.shape
        if softmax and self.family == "encoder-decoder":
            length = 1  # the decoder's first step
        with running_model():
            every = self._run(batch, softmax)
            for layer in layers:
                shape = every[layer].shape
                if len(shape) != 3 or shape[0] != texts or shape[1] < length:
                    raise UnreadableModel(
                        f"this model's layer {layer} has no vector for each token"
                    )
        # Some models add padding of their own, to fill a block of attention.
        return [every[layer][:, :length] for layer in layers]

    def _of_forest(self, forest: prefixes.Forest, layers: Sequence[int]) -> list[Tensor]:
        """Some layers' states, from one call of a causal network on trees of prefixes."""
        with running_model():
            every = self.network.base_model(
                input_ids=forest.ids,
                attention_mask=forest.mask(self.network.dtype),
                position_ids=forest.positions,
                output_hidden_states=True,
                use_cache=False,
            ).hidden_states
            return [forest.unfold(every[layer]) for layer in layers]

    def _run(self, batch: Padded, softmax: bool) -> Any:
        """transformers' hidden states, for every layer."""
        return self.network(**_arguments(batch)).hidden_states


def _arguments(batch: Padded) -> dict[str, Any]:
    return {
        "input_ids": batch.ids,
        "attention_mask": batch.mask.long(),
        "output_hidden_states": True,
    }


def _weights_not_loaded(network: Any) -> dict[str, Tensor]:
    """sentence-transformers drops the report of loading, but transformers marks what it loads."""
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

    def __init__(self, pipeline: Any, snapshot: Snapshot) -> None:
        self._pipeline = pipeline.eval()
        first, *self._rest = pipeline
        if not hasattr(first, "auto_model"):
            raise InputError(f"a {type(first).__name__} model has no layers to read")
        missing = _weights_not_loaded(first.auto_model)
        super().__init__(first.auto_model, first.tokenizer, snapshot, missing)
        self.longest = min(first.max_seq_length or self.longest, _learned_positions(self.network))

    def pooled(self, state: Tensor, batch: Padded) -> Tensor:
        features = {"token_embeddings": state, "attention_mask": batch.mask.long()}
        for module in self._rest:
            features = module(features)
        return features["sentence_embedding"]

    def _warnings(self) -> tuple[str, ...]:
        """Texts are read as they are written, so say where the model's `encode` does more."""
        warnings = []
        if prompt := self._pipeline.prompts.get(self._pipeline.default_prompt_name):
            warnings.append(
                f"the model's default prompt, {prompt!r}, is not added to the texts; to use it, "
                "begin each text with it"
            )
        ours = self.pooled(self._run(self.probe, softmax=False)[-1], self.probe)
        theirs = self._pipeline.encode(
            [_PROBE], prompt="", convert_to_tensor=True, show_progress_bar=False
        )
        tolerance = max(1e-3, 4 * torch.finfo(self.network.dtype).eps)
        if ours.shape != theirs.shape or not agree(ours, theirs, tolerance):
            warnings.append(
                "these vectors differ from those of the model's own encode(), which does more, "
                "such as applying a chat template or dropping dimensions"
            )
        return tuple(warnings)


class LanguageModel(Encoder):
    """A causal language model. Its own pooling is the last token."""

    family = "causal"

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
        if max(ids) >= len(head.weight):
            self._require_in_vocabulary(max(ids))
        parts = [head.weight[ids]] + ([] if self._bias is None else [self._bias[ids, None]])
        return self.require_finite(torch.cat(parts, 1).float())

    def _widths(self, medium: Medium, softmax: bool) -> tuple[int, ...]:
        widths = super()._widths(medium, softmax)
        if not softmax:
            return widths
        [state] = self.states(self.probe, [self._last], softmax)
        return (self.softmax_inputs(state, self.probe, self._last).shape[-1],) * len(widths)

    def _run(self, batch: Padded, softmax: bool) -> Any:
        return self.network.base_model(**_arguments(batch), use_cache=False).hidden_states

    def _predicting(self, state: Tensor, batch: Padded) -> Tensor:
        return last_of(state, batch.written)

    def _logits(self, batch: Padded) -> Tensor:
        return self._predicting(self.network(input_ids=batch.ids, use_cache=False).logits, batch)

    @property
    def _bias(self) -> Tensor | None:
        beside = getattr(self.network, "final_logits_bias", None)  # as BART and Marian keep it
        return self.network.get_output_embeddings().bias if beside is None else beside[0]

    @cached_property
    def _last(self) -> int:
        return len(self._run(self.probe, softmax=True)) - 1

    @cached_property
    def _final_norm(self) -> nn.Module:
        """What lies between the last block and the last state: the norm that outputs that state."""
        decoder = self.network.get_decoder()
        if projection := getattr(decoder, "project_out", None):  # OPT-350m's narrows the states
            return nn.Sequential(decoder.final_layer_norm or nn.Identity(), projection)
        outputs: dict[nn.Module, Tensor] = {}
        with ExitStack() as hooks:
            for module in {*decoder.children(), *self.network.base_model.children()}:
                if "Norm" in type(module).__name__:
                    hook = module.register_forward_hook(lambda m, _, out: outputs.update({m: out}))
                    hooks.enter_context(hook)
            last = self._run(self.probe, softmax=True)[-1]
        for norm, output in outputs.items():
            if torch.equal(output, last):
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
        last = self._predicting(state, self.probe)
        logits = self.require_finite(self._logits(self.probe)[0])
        refusal = InputError(
            "this model's logits are not inner products with its last layer (it may cap "
            "them), so Theorem 3 does not apply to it"
        )
        # A cap hardly bends small logits, so the probe alone might not show it.
        config = self.network.config.get_text_config(decoder=True)
        if (
            getattr(config, "final_logit_softcapping", None)
            or last.shape[1] != head.weight.shape[1]
        ):
            raise refusal
        plain = nn.functional.linear(last, head.weight)[0].double()
        wanted = (logits - (0 if self._bias is None else self._bias)).double()
        scale = float(plain @ wanted / (plain @ plain))
        slack = max(8 * torch.finfo(state.dtype).eps, 1e-4) * wanted.abs().max()
        if (scale * plain - wanted).abs().max() > slack:
            raise refusal
        return scale


class EncoderDecoder(LanguageModel):
    """Its vectors are the encoder's. Its softmax inputs are the decoder's, at its first step."""

    family = "encoder-decoder"

    def pooled(self, state: Tensor, batch: Padded) -> Tensor:
        return mean_over(state, batch.mask)

    def _run(self, batch: Padded, softmax: bool) -> Any:
        if softmax:
            return self._first_step(batch).decoder_hidden_states
        return self.network.get_encoder()(**_arguments(batch)).hidden_states

    def _first_step(self, batch: Padded) -> Any:
        start = batch.ids.new_full((len(batch.ids), 1), self._start_token)
        return self.network(**_arguments(batch), decoder_input_ids=start, use_cache=False)

    @cached_property
    def _start_token(self) -> int:
        config = self.network.config
        named = [
            getattr(config, "decoder_start_token_id", None),
            self.network.generation_config.decoder_start_token_id,
            getattr(getattr(config, "decoder", None), "bos_token_id", None),  # as T5Gemma has it
        ]
        for token in named:
            if token is not None:
                return int(token)
        raise InputError(
            "this model does not say which token its decoder starts with (mBART's is the target "
            "language's); set decoder_start_token_id in its config.json"
        )

    def _predicting(self, state: Tensor, batch: Padded) -> Tensor:
        return state[:, 0]

    def _logits(self, batch: Padded) -> Tensor:
        logits: Tensor = self._first_step(batch).logits
        return logits[:, 0]


class Clip(Encoder):
    """Two towers. Each one's own pooling is its unit vector in the space that they share."""

    family = "clip"

    def __init__(
        self, network: Any, processor: Any, snapshot: Snapshot, missing: Mapping[str, Tensor]
    ) -> None:
        super().__init__(network, processor.tokenizer, snapshot, missing)
        self.processor = processor.image_processor

    @property
    def scale(self) -> float:
        return float(self.network.logit_scale.float().exp())

    def _widths(self, medium: Medium, softmax: bool) -> tuple[int, ...]:
        config = self.network.config
        tower = config.text_config if medium == "text" else config.vision_config
        return (int(tower.hidden_size),) * int(tower.num_hidden_layers + 1)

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
        return self.network.text_model(**_arguments(batch)).hidden_states
