"""Models that predict tokens, and the u(x) and v(y) that their softmax sees."""

from contextlib import ExitStack
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from syntope_core.embeddings.models.families.encoder import (
    Encoder,
    forward_arguments,
    last_over,
    mean_over,
)
from syntope_core.embeddings.models.request import Medium
from syntope_core.embeddings.models.tokens import PaddedBatch
from syntope_core.errors import InputError

# These architectures end every layer with a norm, and so have no separate final one.
_NORM_ENDS_EVERY_LAYER = ("bart", "marian", "openai-gpt", "opt")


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
        u = self._at_predicting_token(state, batch)
        u = (u if layer == self._last_layer else self._final_norm(u)).float() * self._scale
        return u if self._bias is None else torch.cat([u, u.new_ones(len(u), 1)], 1)

    def output_vectors(self, ids: list[int]) -> Tensor:
        """v(y) for each token id. If the head has a bias, it is one more coordinate."""
        head = self.network.get_output_embeddings()
        if max(ids) >= len(head.weight):
            self._require_in_vocabulary(max(ids))
        parts = [head.weight[ids]] + ([] if self._bias is None else [self._bias[ids, None]])
        return self.require_finite(torch.cat(parts, 1).float())

    def _widths(self, medium: Medium, softmax: bool) -> tuple[int, ...]:
        widths = super()._widths(medium, softmax)
        if not softmax:
            return widths
        [state] = self.states(self.trial_batch, [self._last_layer], softmax)
        return (self.softmax_inputs(state, self.trial_batch, self._last_layer).shape[-1],) * len(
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
    def _last_layer(self) -> int:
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
        [state] = self.states(self.trial_batch, [self._last_layer], softmax=True)
        last = self._at_predicting_token(state, self.trial_batch)
        logits = self.require_finite(self._logits(self.trial_batch)[0])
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
    """An encoder-decoder such as T5.

    Its vectors are the encoder's states. Its softmax inputs are the decoder's states at the first
    step.
    """

    family = "encoder-decoder"

    def pooled(self, state: Tensor, batch: PaddedBatch) -> Tensor:
        return mean_over(state, batch.mask)

    def _run(self, batch: PaddedBatch, softmax: bool) -> Any:
        if softmax:
            return self._first_step(batch).decoder_hidden_states
        return self.network.get_encoder()(**forward_arguments(batch)).hidden_states

    def _first_step(self, batch: PaddedBatch) -> Any:
        """The network's output when the decoder is given only its start token."""
        start = batch.ids.new_full((len(batch.ids), 1), self._start_token)
        return self.network(**forward_arguments(batch), decoder_input_ids=start, use_cache=False)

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

    def _at_predicting_token(self, state: Tensor, batch: PaddedBatch) -> Tensor:
        return state[:, 0]

    def _logits(self, batch: PaddedBatch) -> Tensor:
        logits: Tensor = self._first_step(batch).logits
        return logits[:, 0]
