"""Which CPUs and GPUs a process can use. With no NVIDIA driver, torch is not even imported."""

import os
import re
import shutil
import socket
import sys
from functools import partial
from itertools import takewhile
from typing import Literal

from syntope_core.errors import InputError

Device = Literal["auto", "cpu", "cuda"]  # as --device takes it


def local_cpus() -> int:
    """How many CPUs this process can keep busy, within its affinity and a container's quota."""
    import joblib  # which loads NumPy, and a command such as `--help` should not

    return joblib.cpu_count()


def local_gpus() -> int:
    """How many GPUs torch can use in this process, counting from the first as Ray does."""
    if not (os.path.exists("/dev/nvidiactl") or shutil.which("nvidia-smi")):
        return 0
    import torch

    if not torch.cuda.is_available():  # as when the driver is too old for this torch
        return 0
    built_for = torch.cuda.get_arch_list()
    capabilities = map(torch.cuda.get_device_capability, range(torch.cuda.device_count()))
    return len(list(takewhile(partial(_has_kernels, built_for), capabilities)))


def _has_kernels(built_for: list[str], capability: tuple[int, int]) -> bool:
    """Whether code for these architectures runs on a GPU of this compute capability.

    Machine code, such as sm_80, runs on later GPUs of the same major version. PTX, such as
    compute_80, runs on any later one.
    """
    return any(
        (int(major), int(minor)) <= capability and (kind != "sm" or int(major) == capability[0])
        for kind, major, minor in re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(built_for))
    )


def task_device(wanted: str) -> str:
    """The torch device for a worker. Ray's GPUs are only numbers, so torch has the last word."""
    if torch := sys.modules.get("torch"):  # it starts a thread for each core, whatever the quota
        torch.set_num_threads(min(torch.get_num_threads(), local_cpus()))
    if wanted != "cpu" and local_gpus():
        return "cuda"
    if wanted == "cuda":
        raise no_gpu()
    return "cpu"


def no_gpu() -> InputError:
    return InputError(
        f"--device cuda: torch can use no GPU on {socket.gethostname()}; give that machine a CUDA "
        "build of torch with kernels for its GPU, and an NVIDIA driver that suits it, or use "
        "--device cpu"
    )
