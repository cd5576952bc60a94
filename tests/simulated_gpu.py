"""A GPU for machines that have none: tensors on the CPU that are marked as being on "cuda".

Within `simulated_gpu()`, code that asks for "cuda" gets marked tensors, and so does whatever is
computed from them. They are held to CUDA's rules: an operation on both marked and unmarked tensors
fails, and so does reading a marked one as an array. A sum of floats that CUDA would take in no
fixed order fails too. The arithmetic is the CPU's, so this says nothing of speed or of rounding.
"""

from collections import Counter
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from syntope_workers.runtime import devices, placement

CUDA = torch.device("cuda", 0)
_INDEXING = {"__getitem__", "__setitem__", "index_put", "index_put_"}
# These take tensors of any devices.
_MAY_MIX = {"copy_", "expand_as", "view_as", "reshape_as", "_has_compatible_shallow_copy_type"}
_FROM_HOST_DATA = {"tensor", "as_tensor", "new_tensor"}
# The host waits for these: it reads their values, or the size of their result.
_READS = {"item", "tolist", "equal", "allclose", "__bool__", "__int__", "__float__", "__index__"}
_SIZED_BY_DATA = {"nonzero", "unique", "unique_consecutive", "bincount", "masked_select"}
# CUDA adds with atomic operations in these. See `torch.use_deterministic_algorithms`.
_UNORDERED_SUMS = {"index_add", "index_add_", "scatter_add", "scatter_add_", "cumsum", "bincount"}


class GpuFault(BaseException):
    """What would go wrong on a GPU. It is no `Exception`, so no handler takes it for another."""


def is_marked(tensor):
    """The mark is on the storage, so views share it."""
    return getattr(tensor.untyped_storage(), "is_on_gpu", False)


def _mark(value):
    for tensor in _tensors_in(value):
        tensor.untyped_storage().is_on_gpu = True
    return value


def _tensors_in(value):
    if isinstance(value, Tensor):
        return [value]
    if isinstance(value, list | tuple):
        return [tensor for part in value for tensor in _tensors_in(part)]
    return []


def _is_cuda(device):
    return torch.device(device).type == "cuda"


@contextmanager
def simulated_gpu():
    """Within this block, a job with `--ray off` finds one GPU. Gives the `SimulatedGpu`."""
    with pytest.MonkeyPatch.context() as patch, SimulatedGpu() as gpu:
        for module in (devices, placement):
            patch.setattr(module, "local_gpus", lambda: 1)
        patch.setattr(torch.cuda, "mem_get_info", lambda: (1 << 32, 1 << 32))
        # Its random numbers come from the CPU's generator.
        patch.setattr(torch.cuda, "get_rng_state", lambda device: None)
        patch.setattr(torch.cuda, "set_rng_state", lambda state, device: None)
        autocast = torch.autocast  # in 16 bits, the arithmetic is the CPU's too
        patch.setattr(torch, "autocast", lambda _, *rest, **more: autocast("cpu", *rest, **more))
        yield gpu


class SimulatedGpu(TorchFunctionMode):
    """Marks and checks tensors, and counts the calls on them and the times that the host waits."""

    def __init__(self):
        super().__init__()
        self.calls = 0
        self.waits = Counter()  # by cause: blocking copies, and reads of a value or a size
        self.is_in_call = False

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        name = function.__name__
        if name == "__get__":
            return self._attribute(function, args[0])
        if name in ("__set__", "_parse_to", "device"):
            return function(*args, **kwargs)
        if name in ("to", "cpu", "cuda", "type_as"):
            return self._transfer(name, *args, **kwargs)

        tensors = _tensors_in([args, list(kwargs.values())])
        has_marked = any(map(is_marked, tensors))
        device = kwargs.get("device")
        is_on_gpu = has_marked if device is None else _is_cuda(device)
        if not has_marked and not is_on_gpu:
            return function(*args, **kwargs)
        if device is not None:
            kwargs["device"] = "cpu"
        if has_marked:
            _check(name, args, tensors)
        self._count_waits(name, args, kwargs)

        self.calls += 1
        self.is_in_call = True
        try:
            result = function(*args, **kwargs)
        finally:
            self.is_in_call = False
        if name == "copy_":
            return result
        if name == "as_tensor" and is_on_gpu != has_marked:
            result = result.clone()
        return _mark(result) if is_on_gpu else result

    def _attribute(self, getter, tensor):
        value = getter(tensor)
        if not is_marked(tensor):
            return value
        as_on_gpu = {"device": CUDA, "is_cuda": True, "is_cpu": False}
        name = getattr(getter.__self__, "__name__", None)
        return as_on_gpu[name] if name in as_on_gpu else _mark(value)  # a gradient, for one

    def _transfer(self, name, tensor, *args, **kwargs):
        if name in ("cpu", "cuda"):
            device, dtype = name, None
        elif args and isinstance(args[0], Tensor):
            device, dtype = "cuda" if is_marked(args[0]) else "cpu", args[0].dtype
        else:
            kwargs.pop("copy", None)
            device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
        to_gpu = is_marked(tensor) if device is None else _is_cuda(device)
        crosses = to_gpu != is_marked(tensor)
        if crosses:
            self.waits["upload" if to_gpu else "download"] += 1
        self.is_in_call = to_gpu and not crosses
        result = tensor.to(dtype or tensor.dtype, copy=crosses)
        self.is_in_call = False
        return _mark(result) if to_gpu else result

    def _count_waits(self, name, args, kwargs):
        if name in _FROM_HOST_DATA:
            self.waits["upload"] += 1
        elif name in _READS or name in _SIZED_BY_DATA:
            self.waits[name] += 1
        elif name == "repeat_interleave" and "output_size" not in kwargs:
            repeats = args[min(len(args), 2) - 1]
            self.waits[name] += isinstance(repeats, Tensor)
        elif name in _INDEXING:
            for index in args[1] if isinstance(args[1], tuple) else [args[1]]:
                if isinstance(index, Tensor) and is_marked(index):
                    self.waits["mask"] += index.dtype == torch.bool
                elif isinstance(index, Tensor | np.ndarray | list | tuple):
                    self.waits["upload"] += 1

    @contextmanager
    def counting(self):
        """Gives the `Costs` of a block."""
        self.waits = Counter()
        with Costs(self) as costs:
            yield costs
        costs.waits = +self.waits


def _check(name, args, tensors):
    """Raise if CUDA would refuse this call, or would not repeat its result."""
    if name in ("numpy", "__array__"):
        raise GpuFault("a tensor on the GPU was read as an array, without .cpu()")
    if name in _INDEXING:
        # A tensor on the GPU may have indices on the host, but not the other way round.
        indices = _tensors_in(args[1])
        if not is_marked(args[0]) and any(map(is_marked, indices)):
            raise GpuFault("a tensor on the host was indexed by one on the GPU")
        tensors = _tensors_in([args[0], args[2:]])
    on_host = [tensor for tensor in tensors if tensor.ndim and not is_marked(tensor)]
    if on_host and name not in _MAY_MIX:
        raise GpuFault(f"{name} was given tensors on both the host and the GPU")
    if name in _UNORDERED_SUMS and not all(map(_adds_exactly, tensors)):
        raise GpuFault(f"{name} adds floats in no fixed order on a GPU")


def _adds_exactly(tensor):
    """Whether sums of these numbers are the same in any order."""
    if not tensor.is_floating_point():
        return True
    is_whole = tensor.dtype == torch.float64 and tensor.equal(tensor.round())
    return is_whole and tensor.abs().sum() < 2**53


class Costs(TorchDispatchMode):
    """The operations that reach the device, of which a view is none, and the host's waits."""

    def __init__(self, gpu):
        super().__init__()
        self._gpu = gpu
        self.operations = Counter()
        self.waits = Counter()

    @classmethod
    def _should_skip_dynamo(cls):
        return False  # which saves the seconds of importing it

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if self._gpu.is_in_call and not operation.is_view and "view" not in operation.__name__:
            self.operations[operation.__name__] += 1
        return operation(*args, **(kwargs or {}))
