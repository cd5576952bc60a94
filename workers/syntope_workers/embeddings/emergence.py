"""The task that trains one condition of Example 12."""

from dataclasses import replace
from typing import Any

from syntope_workers.runtime.devices import task_device


def train(
    condition: str, preset: str, steps: int | None, every: int, seed: int, device: str
) -> list[dict[str, Any]]:
    """Train under one condition, and return the rows of the training trace."""
    from syntope_core.embeddings.interactions import emergence

    training = emergence.PRESETS[preset]
    training = replace(training, steps=steps or training.steps)
    return list(emergence.train(condition, training, every, seed, task_device(device)))
