"""Running a model only as far as one layer.

Architectures name and call their blocks in many ways, so the place to stop is found by trial. It
is the first call of a block whose input is that layer's state.
"""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor, nn


class _Reached(BaseException):
    """Ends a pass. It is no `Exception`, so that no handler of a model's errors takes it."""

    def __init__(self, state: Tensor) -> None:
        self.state = state


@dataclass(frozen=True)
class EarlyExit:
    """The call of a block that is given some layer's state, and so need not be made."""

    block: nn.Module
    call: int  # from 1; ALBERT calls one block for every layer

    @classmethod
    def find(cls, network: nn.Module, run: Callable[[], Tensor]) -> Self | None:
        """`run` makes a whole pass, and returns the layer's state. The last layer has no exit."""
        blocks = {b for part in network.modules() if isinstance(part, nn.ModuleList) for b in part}
        inputs: list[tuple[nn.Module, Tensor]] = []
        with _watching(blocks, lambda block, given: inputs.append((block, given.clone()))):
            state = run()
        calls: Counter[nn.Module] = Counter()
        for block, given in inputs:
            calls[block] += 1
            # Some models add padding of their own, to fill a block of attention.
            if given.dim() == 3 and torch.equal(given[:, : state.shape[1]], state):
                return cls(block, calls[block])
        return None

    def state(self, run: Callable[[], Tensor]) -> Tensor:
        """What `run` would return, without the blocks that come after the layer."""
        n_calls = 0

        def stop(block: nn.Module, given: Tensor) -> None:
            nonlocal n_calls
            n_calls += 1
            if n_calls == self.call:
                raise _Reached(given)

        try:
            with _watching([self.block], stop):
                return run()
        except _Reached as reached:
            return reached.state


@contextmanager
def _watching(
    blocks: Iterable[nn.Module], on_input: Callable[[nn.Module, Tensor], None]
) -> Iterator[None]:
    """Show `on_input` the state that this thread gives to any of the blocks."""
    thread = threading.get_ident()

    def hook(block: nn.Module, args: tuple[Any, ...], kwargs: Any = None) -> None:
        given = args[0] if args else (kwargs or {}).get("hidden_states")
        if threading.get_ident() == thread and isinstance(given, Tensor):
            on_input(block, given)

    with ExitStack() as hooks:
        for block in blocks:
            hooks.enter_context(block.register_forward_pre_hook(hook, with_kwargs=True))
        yield
