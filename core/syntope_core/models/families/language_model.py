"""Models that predict tokens, and the u(x) and v(y) that their softmax sees."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from syntope_core.arrays import Int64s
from syntope_core.errors import InputError
from syntope_core.models.families.encoder import (
    Encoder,
    forward_arguments,
    last_over,
    mean_over,
)
from syntope_core.models.request import Medium
from syntope_core.models.tokens import PaddedBatch, TokenisedTexts, continuation

# These architectures end every layer with a norm, and so have no separate final one.
_NORM_ENDS_EVERY_LAYER = ("bart", "marian", "openai-gpt", "opt")
_NOT_INNER_PRODUCTS = (
    "this model's logits are not inner products with its last layer (it may cap them), so "
    "Theorem 3 does not apply to it"
)


class LanguageModel(Encoder):
    """A causal language model. Its own pooling is the last token."""

    family = "causal"
    predicts_tokens = True

    def pooled(self, state: Tensor, batch: PaddedBatch) -> Tensor:
        return last_over(state, batch.written)

    def softmax_inputs(self, state: Tensor, batch: PaddedBatch, layer: int) -> Tensor:
        """u(x), such that ⟨u(x), v(y)⟩ is the model's own logit.

        The last layer is already normalised. An earlier layer is put through the final norm, which
        makes it a logit lens.
        """
        if self._cap:
            raise InputError(_NOT_INNER_PRODUCTS)
        u = self._given_to_head(self._at_predicting_token(state, batch), layer)
        return u if self._bias is None else torch.cat([u, u.new_ones(len(u), 1)], 1)

    def next_token_logits(self, states: Tensor, layer: int) -> Tensor:
        """(N, vocabulary), from a layer's states (N, d). Before the last layer, a logit lens."""
        weight = self.network.get_output_embeddings().weight
        u = self._given_to_head(states, layer).to(weight.dtype)
        logits = nn.functional.linear(u, weight, self._bias).float()
        return self._cap * (logits / self._cap).tanh() if self._cap else logits

    def _given_to_head(self, states: Tensor, layer: int) -> Tensor:
        normed: Tensor = states if layer == self.last_layer else self._final_norm(states)
        return normed.float() * self._scale

    @property
    def _cap(self) -> float | None:
        """The bound that the model squashes its logits into, as Gemma 2 does."""
        config = self.network.config.get_text_config(decoder=True)
        return getattr(config, "final_logit_softcapping", None)

    def output_tokens(self, value: str, gap: str | None) -> list[int]:
        """The tokens of an output, after a prompt that leaves this `gap`, if it leaves one."""
        return continuation(self.tokenizer, value, gap)

    def output_vectors(self, ids: list[int]) -> Tensor:
        """v(y) for each token id. If the head has a bias, it is one more coordinate."""
        head = self.network.get_output_embeddings()
        if max(ids) >= len(head.weight):
            self.require_in_vocabulary(max(ids))
        parts = [head.weight[ids]] + ([] if self._bias is None else [self._bias[ids, None]])
        return self.require_finite(torch.cat(parts, 1).float())

    def _widths(self, medium: Medium, softmax: bool) -> tuple[int, ...]:
        widths = super()._widths(medium, softmax)
        if not softmax:
            return widths
        [state] = self.states(self.trial_batch, [self.last_layer], softmax)
        return (self.softmax_inputs(state, self.trial_batch, self.last_layer).shape[-1],) * len(
            widths
        )

    def _run(self, batch: PaddedBatch, softmax: bool) -> Any:
        return self.network.base_model(**forward_arguments(batch), use_cache=False).hidden_states

    def _at_predicting_token(self, state: Tensor, batch: PaddedBatch) -> Tensor:
        """Of the states (B, T, ·), the one from which each next token is predicted."""
        return last_over(state, batch.written)

    def _logits(self, batch: PaddedBatch) -> Tensor:
        """(B, vocabulary): the model's own logits for the next token."""
        return self._at_predicting_token(
            self.network(input_ids=batch.ids, use_cache=False).logits, batch
        )

    @property
    def _bias(self) -> Tensor | None:
        """The bias that is added to the logits, if there is one."""
        beside = getattr(self.network, "final_logits_bias", None)  # as BART and Marian keep it
        return self.network.get_output_embeddings().bias if beside is None else beside[0]

    @cached_property
    def last_layer(self) -> int:
        return len(self._run(self.trial_batch, softmax=True)) - 1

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
            last = self._run(self.trial_batch, softmax=True)[-1]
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
        [state] = self.states(self.trial_batch, [self.last_layer], softmax=True)
        last = self._at_predicting_token(state, self.trial_batch)
        logits = self.require_finite(self._logits(self.trial_batch)[0])
        if last.shape[1] != head.weight.shape[1]:
            raise InputError(_NOT_INNER_PRODUCTS)
        if self._cap:
            logits = self._cap * (logits.double() / self._cap).clamp(-0.9999999, 0.9999999).atanh()
        plain = nn.functional.linear(last, head.weight)[0].double()
        wanted = (logits - (0 if self._bias is None else self._bias)).double()
        scale = float(plain @ wanted / (plain @ plain))
        slack = max(8 * torch.finfo(state.dtype).eps, 1e-4) * wanted.abs().max()
        if (scale * plain - wanted).abs().max() > slack:
            raise InputError(_NOT_INNER_PRODUCTS)
        return scale


class EncoderDecoder(LanguageModel):
    """An encoder-decoder such as T5.

    Its vectors are the encoder's states. Its softmax inputs are the decoder's states where it
    predicts an output's first token.
    """

    family = "encoder-decoder"

    def pooled(self, state: Tensor, batch: PaddedBatch) -> Tensor:
        return mean_over(state, batch.mask)

    def output_tokens(self, value: str, gap: str | None) -> list[int]:
        """An output begins a text of its own."""
        return list(self.tokenizer.encode(value, add_special_tokens=False))

    def _run(self, batch: PaddedBatch, softmax: bool) -> Any:
        if softmax:
            return self._first_step(batch).decoder_hidden_states
        return self.network.get_encoder()(**forward_arguments(batch)).hidden_states

    def decoder_states(
        self, prompts: Sequence[Int64s], outputs: Sequence[Sequence[int]], layers: Sequence[int]
    ) -> list[Tensor]:
        """(texts, T, d) for each layer: the decoder's states, as it reads each prompt's output.

        The encoder runs once on each distinct prompt, and no prompt is padded.
        """
        started = TokenisedTexts.from_ids([[*self._opening, *output] for output in outputs])
        decoder_ids = self.pad(started, np.arange(len(outputs))).ids
        lengths = np.array(list(map(len, prompts)))
        groups = [np.flatnonzero(lengths == length).tolist() for length in np.unique(lengths)]
        parts = []
        for rows in groups:
            given = torch.tensor(np.stack([prompts[row] for row in rows]), device=self.device)
            distinct, copies = given.unique(dim=0, return_inverse=True)
            encoded = self.network.get_encoder()(input_ids=distinct)
            encoded.last_hidden_state = encoded.last_hidden_state[copies]
            found = self.network(
                encoder_outputs=encoded,
                attention_mask=torch.ones_like(given),
                decoder_input_ids=decoder_ids[rows],
                output_hidden_states=True,
                use_cache=False,
            ).decoder_hidden_states
            parts.append([found[layer][:, len(self._opening) - 1 :] for layer in layers])
        order = np.argsort(np.concatenate(groups))
        return [torch.cat(layer)[order] for layer in zip(*parts, strict=True)]

    def _first_step(self, batch: PaddedBatch) -> Any:
        """The network's output when the decoder is given only its opening."""
        start = batch.ids.new_tensor([self._opening] * len(batch.ids))
        return self.network(**forward_arguments(batch), decoder_input_ids=start, use_cache=False)

    @cached_property
    def _opening(self) -> list[int]:
        """The decoder's start token, and any that it emits before every text, as BART does <s>."""
        start, forced = self._decoder_start(), self.network.generation_config.forced_bos_token_id
        if forced is not None:
            return [start, int(forced)]
        first = int(self.trial_batch.ids[0, 0])
        if self.trial_batch.written[0, 0] or first == start:
            return [start]
        if first not in (self.tokenizer.bos_token_id, self.tokenizer.cls_token_id):
            raise InputError(
                "this model does not say which token its outputs begin with (NLLB's is the target "
                "language's); set forced_bos_token_id in its generation_config.json"
            )
        return [start, first]

    def _decoder_start(self) -> int:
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

    def _at_predicting_token(self, state: Tensor, batch: PaddedBatch) -> Tensor:
        return state[:, -1]

    def _logits(self, batch: PaddedBatch) -> Tensor:
        logits: Tensor = self._first_step(batch).logits
        return logits[:, -1]
