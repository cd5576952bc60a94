"""Example 12: how a transformer's interaction components change as it learns P(z3 | z1, z2)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from syntope_core.embeddings.cells.grid import Grid
from syntope_core.embeddings.interactions import components, spectra

SYMBOLS = 10
GRID = Grid.numbered("z", (SYMBOLS, SYMBOLS))


@dataclass(frozen=True)
class TrainingSettings:
    """The transformer's size, and how it is trained."""

    depth: int
    width: int
    heads: int
    steps: int
    batch: int
    learning_rate: float
    dropout: float


PRESETS = {
    "quick": TrainingSettings(2, 64, 4, steps=1500, batch=512, learning_rate=1e-3, dropout=0.0),
    # Appendix D: minGPT's gpt-mini, with that codebase's defaults.
    "paper": TrainingSettings(6, 192, 6, steps=20_000, batch=512, learning_rate=3e-4, dropout=0.1),
}


class Transformer(nn.Module):
    """A GPT over two tokens. Its output is u(z1, z2), and the rows of `outputs` are v(z3)."""

    def __init__(self, training: TrainingSettings) -> None:
        super().__init__()
        width = training.width
        self.tokens, self.positions = nn.Embedding(SYMBOLS, width), nn.Embedding(2, width)
        self.dropout, self.norm = nn.Dropout(training.dropout), nn.LayerNorm(width)
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(
                width, training.heads, 4 * width, training.dropout, "gelu", norm_first=True
            )
            for _ in range(training.depth)
        )
        self.outputs = nn.Linear(width, SYMBOLS, bias=False)
        for name, parameter in self.named_parameters():  # as GPT-2 starts
            if name.endswith(("out_proj.weight", "linear2.weight")):
                nn.init.normal_(parameter, std=0.02 / (2 * training.depth) ** 0.5)
            elif parameter.ndim == 2:
                nn.init.normal_(parameter, std=0.02)
            elif name.endswith("bias"):
                nn.init.zeros_(parameter)

    def forward(self, pairs: Tensor) -> Tensor:
        """u(z1, z2) as (B, d), for pairs of tokens (B, 2)."""
        states = self.dropout(self.tokens(pairs.T) + self.positions.weight[:, None])  # (2, B, d)
        causal = nn.Transformer.generate_square_subsequent_mask(2, pairs.device)
        for block in self.blocks:
            states = block(states, causal)
        u: Tensor = self.norm(states[-1])
        return u


def distribution(condition: str) -> tuple[Tensor, Tensor]:
    """P(z1, z2, z3) as (100, 10), and the two tokens that the model is shown for each (z1, z2)."""
    first, second = torch.randn(SYMBOLS, 1, SYMBOLS), torch.randn(1, SYMBOLS, SYMBOLS)
    entangled = 2**0.5 * torch.randn(SYMBOLS, SYMBOLS, SYMBOLS)
    logits = entangled if condition == "unfactored" else first + second  # z1 ⫫ z2 | z3
    pairs = torch.cartesian_prod(torch.arange(SYMBOLS), torch.arange(SYMBOLS))
    shown = pairs[torch.randperm(len(pairs))] if condition == "permuted" else pairs
    return logits.flatten(0, 1).softmax(1) / len(pairs), shown


def train(
    condition: str, training: TrainingSettings, every: int, seed: int, device: str
) -> Iterator[dict[str, Any]]:
    """Rows of the training trace: one for each component, every so many steps and at the end."""
    # By default torch would start every GPU to save its generator, also for a run on CPUs.
    with torch.random.fork_rng([] if device == "cpu" else [device]):
        torch.default_generator.manual_seed(seed)
        if device != "cpu":
            torch.cuda.manual_seed(seed)
        joint, shown = (tensor.to(device) for tensor in distribution(condition))
        model = Transformer(training).to(device)
        matrices, others = ([p for p in model.parameters() if p.ndim == n] for n in (2, 1))
        groups = [{"params": matrices, "weight_decay": 0.1}, {"params": others, "weight_decay": 0}]
        optimiser = torch.optim.AdamW(groups, training.learning_rate, (0.9, 0.95), fused=True)
        for step in range(training.steps + 1):
            if step % every == 0 or step == training.steps:
                where = {"condition": condition, "step": step}
                yield from (where | row for row in _measure(model, joint, shown))
            if step < training.steps:
                optimiser.zero_grad()
                _loss(model.train(), joint, shown, training).backward()
                nn.utils.clip_grad_norm_(model.parameters(), 1.0)
                optimiser.step()


def _loss(model: Transformer, joint: Tensor, shown: Tensor, training: TrainingSettings) -> Tensor:
    """The cross-entropy of z3, on one batch drawn from the joint distribution."""
    drawn = torch.multinomial(joint.flatten(), training.batch, replacement=True)
    inputs, targets = drawn // SYMBOLS, drawn % SYMBOLS
    # Without dropout, equal inputs have equal outputs, so each is computed once.
    u = model(shown[inputs]) if training.dropout else model(shown)[inputs]
    return nn.functional.cross_entropy(model.outputs(u), targets)


@torch.no_grad()
def _measure(model: Transformer, joint: Tensor, shown: Tensor) -> list[dict[str, Any]]:
    """Each component's share of u, after projection onto the differences of v(z3).

    Each row also has the model's KL divergence from the true P(z3 | z1, z2).
    """
    u = model.eval()(shown)
    truth = (joint / joint.sum(1, keepdim=True)).log()
    divergence = float((joint * (truth - model.outputs(u).log_softmax(1))).sum())
    basis = spectra.span_of_differences(model.outputs.weight.double().cpu().numpy())
    projected = (u.double().cpu() @ torch.tensor(basis).T).reshape(*GRID.shape, -1)
    energies, parts = components.energies(projected), components.components(projected)
    total = sum(energy for subset, energy in energies.items() if subset)
    return [
        {
            "component": GRID.name(subset),
            "share": float(energies[subset] / total),
            "norm_ratio": float((parts[subset].norm(dim=-1) / projected.norm(dim=-1)).mean()),
            "divergence": divergence,
        }
        for subset in GRID.subsets()[1:]
    ]
