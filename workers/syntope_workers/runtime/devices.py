"""Which GPUs a process can use. On a machine with no NVIDIA driver, torch is not even imported."""

import os
import shutil
from typing import Literal

Device = Literal["auto", "cpu", "cuda"]  # as --device takes it


def local_gpus() -> int:
    """How many GPUs torch can use in this process."""
    if not (os.path.exists("/dev/nvidiactl") or shutil.which("nvidia-smi")):
        return 0
    import torch

    return torch.cuda.device_count()


def task_device(wanted: str) -> str:
    """The torch device for a worker. Ray's GPUs are only numbers, so torch has the last word."""
    return "cuda" if wanted != "cpu" and local_gpus() else "cpu"
