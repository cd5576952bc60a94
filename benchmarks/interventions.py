"""A sweep of `intervene` over all layers, beside the same work with plain hooks.

python benchmarks/interventions.py [--device cuda] [--model openai-community/gpt2]

Both read the last token's states, fit a swap at each layer, and score the outputs under it and
under a random edit. Neither's time includes loading the model.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from itertools import product
from statistics import median
from typing import Any

import numpy as np
import torch
import transformers
from measure import row, verdicts
from torch import Tensor

import syntope

TURNS = 3
NOUNS = ["author", "pilot", "doctor", "farmer", "manager", "customer", "officer", "teacher"]
PREPOSITIONS = ["near", "behind", "next to"]
TEMPLATES = [
    f"The {noun}{{subject}} {preposition} the guard{{attractor}}"
    for noun, preposition in product(NOUNS, PREPOSITIONS)
]
FACTORS = {"subject": ["", "s"], "attractor": ["", "s"]}
OUTPUTS = ["is", "are"]


def with_syntope(model: str, device: str) -> tuple[float, list[float]]:
    """The seconds of the whole job, with an empty cache, and each layer's divergence."""
    with tempfile.TemporaryDirectory() as store:
        began = time.perf_counter()
        run = syntope.intervene(
            inputs={"templates": TEMPLATES, "factors": FACTORS},
            outputs={"factors": {"verb": OUTPUTS}},
            model=model,
            component="subject",
            edit="swap",
            layers="all",
            folds=1,
            ray="off",
            device=device,
            store=store,
            progress=False,
        )
        seconds = time.perf_counter() - began - run.to_dict()["timings"]["Loading the model"]
        return seconds, run.table("interventions")["kl_divergence"].to_list()


@torch.inference_mode()
def with_hooks(network: Any, tokenizer: Any) -> tuple[float, list[float]]:
    """One padded batch for each edit. Only the last token goes through the head."""
    began = time.perf_counter()
    cells = list(product(TEMPLATES, *FACTORS.values()))
    texts = [text.format(subject=subject, attractor=other) for text, subject, other in cells]
    texts = [f"{tokenizer.bos_token} {text}" for text in texts]
    batch = tokenizer(texts, padding=True, return_tensors="pt").to(network.device)
    last = torch.arange(len(texts)), batch["attention_mask"].sum(1) - 1
    outputs = [tokenizer.encode(f" {word}")[0] for word in OUTPUTS]
    sign = torch.tensor([[-1.0 if subject else 1.0] for _, subject, _ in cells]).to(network.device)

    def scores(state: Tensor) -> Tensor:
        found: Tensor = network.lm_head(state[last]).log_softmax(1)[:, outputs].log_softmax(1)
        return found

    def adding(edit: Tensor) -> Callable[[Tensor], Tensor]:
        return lambda state: state.index_put(last, edit, accumulate=True)

    states = network.transformer(**batch, output_hidden_states=True, use_cache=False).hidden_states
    before = scores(states[-1])
    divergences = []
    for layer, state in enumerate(states):
        swap = -2 * (sign * state[last]).mean(0)
        random = torch.nn.functional.normalize(torch.randn_like(swap), dim=0) * swap.norm()
        found = []
        for add in (adding(sign * swap), adding(sign * random)):
            if layer == len(states) - 1:
                after = scores(add(state))
            else:
                block = network.transformer.h[layer]
                with block.register_forward_pre_hook(lambda _, x, add=add: (add(x[0]), *x[1:])):
                    after = scores(network.transformer(**batch, use_cache=False).last_hidden_state)
            found.append(float((before.exp() * (before - after)).sum(1).mean()))
        divergences.append(found[0])
    return time.perf_counter() - began, divergences


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--device", default="cpu")
    parser.add_argument(
        "--model", nargs="+", default=["distilbert/distilgpt2", "openai-community/gpt2"]
    )
    arguments = parser.parse_args()
    row("Seconds", "intervene", "Plain hooks", "Ratio", "Largest difference in KL")
    ratios = []
    for model in arguments.model:
        network = transformers.AutoModelForCausalLM.from_pretrained(model).to(arguments.device)
        tokenizer = transformers.AutoTokenizer.from_pretrained(model, pad_token="<|endoftext|>")
        turns = [
            (with_syntope(model, arguments.device), with_hooks(network, tokenizer))
            for _ in range(TURNS)
        ]
        ours, theirs = (median(seconds for seconds, _ in side) for side in zip(*turns, strict=True))
        difference = np.abs(np.subtract(turns[0][0][1], turns[0][1][1])).max()
        ratios.append(ours / theirs)
        row(model, f"{ours:.1f}", f"{theirs:.1f}", f"{ratios[-1]:.2f}", f"{difference:.0e}")
    verdicts({"No slower than plain hooks": max(ratios) <= 1})


if __name__ == "__main__":
    main()
