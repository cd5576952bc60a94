"""Lining up a model's layers with those of its control, which may have only one."""

from collections.abc import Sequence
from itertools import cycle
from typing import TypeVar

from syntope_jobs.specs.decompose import Decompose

T = TypeVar("T")


def each_layer(
    spec: Decompose, found: T, control: T | None, layers: Sequence[int | None]
) -> list[tuple[T, int | None]]:
    """What to analyse: the model at each layer, and then any control at each of its own."""
    of_control = layers if spec.control == "random-weights" else [None]
    others = [] if control is None else [(control, layer) for layer in of_control]
    return [*((found, layer) for layer in layers), *others]


def with_controls(results: Sequence[T], n_layers: int) -> list[tuple[T, T | None]]:
    """From the results for `each_layer`, those of each layer beside the control's."""
    controls: Sequence[T | None] = results[n_layers:] or [None]
    return list(zip(results[:n_layers], cycle(controls)))
