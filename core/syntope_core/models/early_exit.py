"""Running a model only as far as one layer.

Architectures name and call their blocks in many ways, so the place to stop is found by trial. It
is the first call of a block whose input is that layer's state.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn

from syntope_core.models.sites import changing_inputs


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
        lists = (part for part in network.modules() if isinstance(part, nn.ModuleList))
        blocks = dict(enumerate({block for part in lists for block in part}))
        inputs: list[tuple[nn.Module, Tensor]] = []

        def note(number: int, given: Tensor) -> Tensor:
            inputs.append((blocks[number], given.clone()))
            return given

        with changing_inputs(blocks, note):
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

        def stop(_: int, given: Tensor) -> Tensor:
            nonlocal n_calls
            n_calls += 1
            if n_calls == self.call:
                raise _Reached(given)
            return given

        try:
            with changing_inputs({0: self.block}, stop):
                return run()
        except _Reached as reached:
            return reached.state
