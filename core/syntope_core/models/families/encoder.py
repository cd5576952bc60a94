"""What all families share: tokenising, running the layers, and checking the results.

In shapes, B counts texts, T tokens, and d the coordinates of a vector.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor, nn

from syntope_core.errors import InputError
from syntope_core.models import prefixes, tokens
from syntope_core.models.early_exit import EarlyExit
from syntope_core.models.failures import UnreadableModel, probing_model, running_model
from syntope_core.models.model_files import ModelSnapshot
from syntope_core.models.pieces import FormCutter
from syntope_core.models.request import Medium, ModelDescription, Site
from syntope_core.models.shortcuts import ForwardPasses, Shortcuts, agree
from syntope_core.models.sites import changing_outputs, find_sublayers
from syntope_core.models.tokens import PaddedBatch

TRIAL_TEXT = "A short text"


def mean_over(state: Tensor, chosen: Tensor) -> Tensor:
    """(B, d): the mean of the states (B, T, d) at the tokens that `chosen` (B, T) marks."""
    weights = chosen / chosen.sum(1, keepdim=True)
    return (weights[:, None] @ state.float())[:, 0]


def first_over(state: Tensor, chosen: Tensor) -> Tensor:
    """(B, d): the state (B, T, d) at the first token that `chosen` (B, T) marks."""
    return state[torch.arange(len(state), device=state.device), chosen.int().argmax(1)]


def last_over(state: Tensor, chosen: Tensor) -> Tensor:
    """(B, d): the state (B, T, d) at the last token that `chosen` (B, T) marks."""
    return state[torch.arange(len(state), device=state.device), chosen.cumsum(1).argmax(1)]


def _most_tokens(network: Any, tokenizer: Any) -> int:
    """The most tokens that a text may have."""
    config = network.config.get_text_config()
    names = ("max_position_embeddings", "max_encoder_position_embeddings", "max_seq_len")
    limits = [getattr(config, name, None) or 0 for name in names]
    limits += [tokenizer.model_max_length, learned_positions(network)]
    return int(min(limit for limit in limits if limit > 0))


def _tokens_at_once(network: Any) -> int:
    """A CPU is fastest on batches that stay in its cache, as 1,024 of BERT's states do."""
    if network.device.type != "cpu":
        return 65536
    width: int = getattr(network.config.get_text_config(), "hidden_size", None) or 768
    return 1024 * min(max(768 // width, 1), 16)


def learned_positions(network: Any) -> int:
    """How many tokens a learned table of positions has room for, or else a huge number.

    RoBERTa numbers its positions from just after its padding index, so it has fewer than its config
    says.
    """
    for name, module in network.named_modules():
        if name.endswith("position_embeddings") and getattr(module, "padding_idx", None):
            return int(len(module.weight) - module.padding_idx - 1)
    return 1 << 20


class Encoder:
    """A plain encoder such as BERT, and the base class of every other family.

    It tokenises texts, gives each layer's states, and pools those into one vector for a text. A
    plain encoder has no pooling of its own, so its pooling is the mean.
    """

    family = "encoder"
    predicts_tokens = False
    prompt = ""

    def __init__(
        self, network: Any, tokenizer: Any, snapshot: ModelSnapshot, missing: Mapping[str, Tensor]
    ) -> None:
        """`missing` holds the network's weights that the checkpoint had no values for."""
        if not hasattr(tokenizer, "backend_tokenizer"):
            raise InputError("the model needs a tokenizer.json, which says where tokens lie")
        if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:  # transformers' empty stand-in
            raise InputError("the model's tokenizer has no vocabulary; its files are missing")
        self.network = network.eval()
        self.tokenizer = tokenizer
        self.snapshot = snapshot
        self.device: torch.device = network.device
        self.longest = _most_tokens(network, tokenizer)
        self.tokens_at_once = _tokens_at_once(network)  # halved whenever memory runs out
        self.shortcuts = Shortcuts()
        self.is_causal = False  # `loading` finds that out, for a model with no pooling of its own
        self.start_token: str | None = None  # see `choose_start_token`
        self._early_exits: dict[int, EarlyExit | None] = {}  # by layer
        self._modules: dict[tuple[Site, int], nn.Module] = {}
        # transformers draws missing weights at random. Many are never used, as a pooler's are not.
        # As NaN, they show in exactly those results that rest on them.
        self._missing = sorted(missing)
        for weight in missing.values():
            weight.data.fill_(torch.nan)

    @torch.inference_mode()
    def description(self, medium: Medium, softmax: bool) -> ModelDescription:
        """Run the model on a trial text, and describe it. Most unreadable models fail here."""
        with probing_model():
            widths = self._widths(medium, softmax)
        return ModelDescription(
            family=self.family,
            revision=self.snapshot.revision,
            depth=len(widths) - 1,
            predicts_tokens=self.predicts_tokens,
            widths=widths,
            longest=self.longest,
            settings=self.snapshot.settings,
            unknown_token=tokens.unknown_token(self.tokenizer),
            start_token=self.start_token,
            prompt=self.prompt,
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

    def choose_start_token(self, is_wanted: bool | None) -> None:
        """Have texts begin with the start token, if the tokenizer adds no token there itself.

        By default, only a causal model's do. It parks its attention on the first token, whose state
        then grows to many times the others' length, and says little of its word.
        """
        if is_wanted is None:
            is_wanted = self.is_causal
        if is_wanted and self.pad(self.tokenise([TRIAL_TEXT]), [0]).written[0, 0]:
            in_its_place = self.tokenizer.eos_token if self.family == "causal" else None
            self.start_token = self.tokenizer.bos_token or in_its_place

    @torch.inference_mode()
    def looks_ahead(self) -> bool:
        """Whether a token's state depends on the tokens after it.

        The first layer tells. In a later one, rounding may have grown to look the same.
        """
        batch = self.pad(self.tokenise([f"{TRIAL_TEXT} and some more"]), [0])
        ids = batch.ids.clone()
        ids[0, 2:] = (ids[0, 2:] + 1) % self.tokenizer.vocab_size
        with probing_model():
            [one] = self._run_batch(batch, [1], softmax=False)
            [other] = self._run_batch(replace(batch, ids=ids), [1], softmax=False)
        tolerance = max(1e-3, 4 * torch.finfo(self.network.dtype).eps)
        return not agree(self.require_finite(one)[0, :2], other[0, :2], tolerance)

    @cached_property
    def trial_batch(self) -> PaddedBatch:
        """A short text on which the model is checked and measured."""
        return self.pad(self.tokenise([TRIAL_TEXT]), [0])

    def tokenise(self, texts: Sequence[str]) -> tokens.TokenisedTexts:
        """The tokens of texts that must each be read whole, as those of a grid."""
        if self.predicts_tokens:  # a space belongs to the word after it
            texts = [text.rstrip(" ") for text in texts]
        found = tokens.tokenise(self.tokenizer, texts, self.longest, self.start_token, self.prompt)
        self.require_in_vocabulary(int(found.ids.max(initial=0)))
        found.require_whole(texts, self.longest)
        return found

    @cached_property
    def cutter(self) -> FormCutter:
        """What gives the tokens of a corpus's sentences."""
        return FormCutter(self.tokenizer, self.longest, self.start_token)

    def require_in_vocabulary(self, token_id: int) -> None:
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

    def pad(self, texts: tokens.TokenisedTexts, rows: Any) -> PaddedBatch:
        """The texts at some rows as one padded batch, on the device of the model."""
        return texts.padded(rows, self.tokenizer.pad_token_id or 0, self.device)

    def states(
        self, batch: PaddedBatch, layers: Sequence[int], softmax: bool, site: Site = "residual"
    ) -> list[Tensor]:
        """(B, T, d) for each layer, all from one pass."""
        return self.shortcuts.states(batch, self.forward_passes(layers, softmax, site))

    def forward_passes(
        self, layers: Sequence[int], softmax: bool, site: Site = "residual"
    ) -> ForwardPasses:
        run_forest = partial(self._run_forest, layers=layers, site=site)
        return ForwardPasses(
            readout=(tuple(layers), softmax, site),
            dtype=self.network.dtype,
            run_batch=partial(self._run_batch, layers=layers, softmax=softmax, site=site),
            run_forest=run_forest if self.family == "causal" else None,
        )

    @torch.inference_mode()
    def module_at(self, site: Site, layer: int) -> nn.Module:
        """The block that is given a layer's residual state, or the module with a site's output.

        The attention and the MLP of a layer are those of the block that makes its state.
        """
        if (site, layer) not in self._modules:
            place = self._block_given(layer if site == "residual" else layer - 1)
            if place is None or place.call > 1:
                raise InputError(f"this model has no block of its own for layer {layer}")
            trial = partial(self._run, self.trial_batch, softmax=False)
            found = (
                {site: place.block} if site == "residual" else find_sublayers(place.block, trial)
            )
            self._modules |= {(name, layer): module for name, module in found.items()}
        return self._modules[site, layer]

    def _block_given(self, layer: int) -> EarlyExit | None:
        if layer not in self._early_exits:
            self._early_exits[layer] = EarlyExit.find(
                self.network, lambda: self._run_batch(self.trial_batch, [layer], softmax=False)[0]
            )
        return self._early_exits[layer]

    def randomise(self, seed: int) -> None:
        """Give the network the weights that its architecture starts training with."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            fresh = type(self.network)(deepcopy(self.network.config))
        self.network.load_state_dict(fresh.state_dict())
        self._missing = []

    @torch.inference_mode()
    def stopping_at(self, layer: int, in_16_bits: bool = False) -> Callable[[PaddedBatch], Tensor]:
        """A function that gives one layer's states (B, T, d), and runs no later layer.

        It checks its shortcuts anew for each batch, so no bit depends on the batches before.
        `in_16_bits` has matrices multiplied in float16, while sums and norms keep their precision.
        """

        def whole_pass(batch: PaddedBatch) -> Tensor:
            return self._run_batch(batch, [layer], softmax=False)[0]

        early_exit = self._block_given(layer)

        def run_batch(batch: PaddedBatch) -> list[Tensor]:
            run = partial(whole_pass, batch)
            with torch.autocast(self.device.type, torch.float16) if in_16_bits else nullcontext():
                state = early_exit.state(run) if early_exit else run()
            return [state[:, : batch.ids.shape[1]]]

        dtype = torch.float16 if in_16_bits else self.network.dtype
        passes = ForwardPasses(((layer,), False), dtype, run_batch, run_forest=None)
        return lambda batch: Shortcuts().states(batch, passes)[0]

    def pooled(self, state: Tensor, batch: PaddedBatch) -> Tensor:
        """(B, d): the model's own pooling of one layer's states (B, T, d)."""
        return mean_over(state, self.tokens_to_pool(batch))

    def tokens_to_pool(self, batch: PaddedBatch) -> Tensor:
        """(B, T): all the tokens, but of a causal model's only those of the text itself.

        Its start token has the same state in every text, and one that would swamp a mean.
        """
        if not self.is_causal:
            return batch.mask
        chosen = batch.written
        special = batch.ids.new_tensor(self.tokenizer.all_special_ids)
        spells_it = torch.isin(batch.ids[:, 0], special) & ~batch.unknown[:, 0]
        chosen[:, 0] &= ~spells_it | (chosen.sum(1) == 1)
        return chosen

    def softmax_inputs(self, state: Tensor, batch: PaddedBatch, layer: int) -> Tensor:
        """u(x), such that ⟨u(x), v(y)⟩ is the model's own logit."""
        return self.pooled(state, batch)

    def _widths(self, medium: Medium, softmax: bool) -> tuple[int, ...]:
        """The dimension of each layer's vectors."""
        if medium == "image":
            raise InputError(f"images need a CLIP model, and this is a {self.family} model")
        hidden_states = self._run(self.trial_batch, softmax)
        self.require_finite(hidden_states[-1])
        return tuple(state.shape[-1] for state in hidden_states)

    def _run_batch(
        self, batch: PaddedBatch, layers: Sequence[int], softmax: bool, site: Site = "residual"
    ) -> list[Tensor]:
        """Some layers' states, from one call of the network on the batch as it is."""
        texts, length = batch.ids.shape
        with running_model():
            hidden_states = self._at_site(site, layers, partial(self._run, batch, softmax))
            if softmax and self.family == "encoder-decoder":
                length = hidden_states[0].shape[1]  # the decoder's own tokens
            for layer in layers:
                shape = hidden_states[layer].shape
                if len(shape) != 3 or shape[0] != texts or shape[1] < length:
                    raise UnreadableModel(
                        f"this model's layer {layer} has no vector for each token"
                    )
        # Some models add padding of their own, to fill a block of attention.
        return [hidden_states[layer][:, :length] for layer in layers]

    def _run_forest(
        self, forest: prefixes.PrefixForest, layers: Sequence[int], site: Site
    ) -> list[Tensor]:
        """Some layers' states, from one call of a causal network on trees of prefixes."""

        def run() -> Any:
            return self.network.base_model(
                input_ids=forest.ids,
                attention_mask=forest.mask(self.network.dtype),
                position_ids=forest.positions,
                output_hidden_states=True,
                use_cache=False,
            ).hidden_states

        with running_model():
            hidden_states = self._at_site(site, layers, run)
            return [forest.unfold(hidden_states[layer]) for layer in layers]

    def _at_site(self, site: Site, layers: Sequence[int], run: Callable[[], Any]) -> Any:
        """The vectors at a site, by layer. `run` makes a pass, and returns the residual states."""
        if site == "residual":
            return run()
        found: dict[int, Tensor] = {}

        def keep(layer: int, output: Tensor) -> Tensor:
            found.setdefault(layer, output.clone())  # some blocks go on to add to it in place
            return output

        with changing_outputs({layer: self.module_at(site, layer) for layer in layers}, keep):
            texts = len(run()[0])
        return {layer: state.reshape(texts, -1, state.shape[-1]) for layer, state in found.items()}

    def _run(self, batch: PaddedBatch, softmax: bool) -> Any:
        """transformers' hidden states, for every layer."""
        return self.network(**forward_arguments(batch)).hidden_states


def forward_arguments(batch: PaddedBatch) -> dict[str, Any]:
    """The keywords of a transformers call that returns every layer's states."""
    return {
        "input_ids": batch.ids,
        "attention_mask": batch.mask.long(),
        "output_hidden_states": True,
    }
