"""The places within a model where vectors are read and edited, and the hooks that do it.

A block adds two things to the residual stream: its attention's output, and then its MLP's. Each
architecture names those modules in its own way, so they are found by trial, as the two outputs
that are added to an earlier state to give a later one.
"""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from syntope_core.errors import InputError
from syntope_core.models.request import Site

_COORDINATES_COMPARED = 64


def find_sublayers(block: nn.Module, run: Callable[[], object]) -> dict[Site, nn.Module]:
    """The modules of a block whose outputs are its attention's and its MLP's. `run` is a pass."""
    events: list[tuple[nn.Module | None, Tensor]] = []  # outputs with their module, and inputs

    def note(module: nn.Module | None, value: Any) -> None:
        state = value[0] if isinstance(value, tuple) and value else value
        if isinstance(state, Tensor) and state.is_floating_point() and state.dim() > 1:
            events.append((module, state.flatten(0, -2)[1:2].clone()))  # the second token

    with ExitStack() as hooks:
        for module in block.modules():
            hooks.enter_context(module.register_forward_pre_hook(lambda _, x: note(None, x)))
            hooks.enter_context(module.register_forward_hook(lambda m, _, out: note(m, out)))
        run()
    shape, eps = events[-1][1].shape, torch.finfo(events[-1][1].dtype).eps
    modules = [module for module, state in events if state.shape == shape]
    states = torch.cat([state for _, state in events if state.shape == shape]).float()
    states = states[:, :_COORDINATES_COMPARED]

    def is_added(term: Tensor, after: int, before: int) -> bool:
        """Whether the term and a state before one event add up to a state after another."""
        errors = (states[:before, None] + term - states[None, after + 1 :]).norm(dim=-1)
        rounding = 4 * eps * (states[:before, None].norm(dim=-1) + term.norm())
        return bool((errors < rounding.clamp(max=term.norm() / 4)).any())

    outputs = [at for at, module in enumerate(modules) if module not in (None, block)]
    # Of modules that hand the same output on, the outermost comes last.
    outputs = list({tuple(states[at].tolist()): at for at in outputs}.values())
    found = [at for at in outputs if is_added(states[at], at, at)]
    if len(found) != 2:  # in a parallel block, both are added at once
        pairs = [[a, b] for b in outputs for a in outputs if a < b]
        found = next(([a, b] for a, b in pairs if is_added(states[a] + states[b], b, a)), [])
    attention, mlp = [modules[at] for at in sorted(found)] or (None, None)
    if attention is None or mlp is None:
        raise InputError(
            "--site: this model's blocks do not add an attention's and an MLP's output to the "
            "residual stream, so only that can be read"
        )
    return {"attention": attention, "mlp": mlp}


@contextmanager
def changing_outputs(
    modules: Mapping[int, nn.Module], change: Callable[[int, Tensor], Tensor]
) -> Iterator[None]:
    """In this thread, pass the output of each layer's module through `change`."""
    thread = threading.get_ident()

    def hook(layer: int, module: nn.Module, given: Any, output: Any) -> Any:
        if threading.get_ident() != thread:
            return None
        if isinstance(output, tuple):
            return (change(layer, output[0]), *output[1:])
        return change(layer, output)

    with ExitStack() as hooks:
        for layer, module in modules.items():
            hooks.enter_context(module.register_forward_hook(partial(hook, layer)))
        yield


@contextmanager
def changing_inputs(
    blocks: Mapping[int, nn.Module], change: Callable[[int, Tensor], Tensor]
) -> Iterator[None]:
    """In this thread, pass the state that each layer's block is given through `change`."""
    thread = threading.get_ident()

    # Another thread may call a hook before torch has noted that it takes keywords.
    def hook(layer: int, block: nn.Module, args: tuple[Any, ...], kwargs: Any = None) -> Any:
        if threading.get_ident() != thread:
            return None
        given = args[0] if args else kwargs.get("hidden_states")
        if not isinstance(given, Tensor):
            return None
        if args:
            return (change(layer, given), *args[1:]), kwargs
        return args, kwargs | {"hidden_states": change(layer, given)}

    with ExitStack() as hooks:
        for layer, block in blocks.items():
            hooks.enter_context(
                block.register_forward_pre_hook(partial(hook, layer), with_kwargs=True)
            )
        yield
