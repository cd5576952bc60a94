"""Which GPUs a process can use. On a machine with no NVIDIA driver, torch is not even imported."""

import os
import shutil
import socket
from typing import Literal

from syntope_core.errors import InputError

Device = Literal["auto", "cpu", "cuda"]  # as --device takes it


def local_gpus() -> int:
    """How many GPUs torch can use in this process."""
    if not (os.path.exists("/dev/nvidiactl") or shutil.which("nvidia-smi")):
        return 0
    import torch

    # `device_count` alone also counts GPUs whose driver is too old for this torch.
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def task_device(wanted: str) -> str:
    """The torch device for a worker. Ray's GPUs are only numbers, so torch has the last word."""
    if wanted != "cpu" and local_gpus():
        return "cuda"
    if wanted == "cuda":
        raise InputError(
            f"--device cuda: torch can use no GPU on {socket.gethostname()}; give that machine a "
            "CUDA build of torch and an NVIDIA driver that suits it, or use --device cpu"
        )
    return "cpu"
