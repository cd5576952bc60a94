"""Which CPUs and GPUs a process counts as its own."""

import builtins
import os
import sys
from types import SimpleNamespace

import pytest
import torch

import syntope
from syntope_workers.runtime import devices
from syntope_workers.runtime.placement import Placement, Workload

V100, T4, L4, B200, LATER = (7, 0), (7, 5), (8, 9), (10, 0), (13, 0)
BUILT_FOR = ["sm_75", "sm_80", "sm_86", "sm_90a", "sm_100", "sm_120"]


@pytest.fixture
def install(monkeypatch):
    """Gives torch these GPUs."""

    def gpus(capabilities, built_for=BUILT_FOR, driver_suits=True):
        monkeypatch.setattr(devices.shutil, "which", lambda program: program)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: driver_suits)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
        monkeypatch.setattr(torch.cuda, "get_device_capability", capabilities.__getitem__)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: built_for)

    return gpus


@pytest.mark.parametrize(
    ("gpus", "ptx", "usable"),
    [
        ([T4, L4, B200], [], 3),
        ([V100], ["compute_120"], 0),
        ([LATER], [], 0),
        ([LATER], ["compute_120"], 1),
        ([L4, V100], [], 1),
    ],
)
def test_only_gpus_that_torch_has_kernels_for_are_used(install, gpus, ptx, usable):
    install(gpus, BUILT_FOR + ptx)
    assert devices.local_gpus() == usable
    assert devices.task_device("auto") == ("cuda" if usable else "cpu")


@pytest.mark.parametrize(("gpu", "driver_suits"), [(V100, True), (T4, False)])
def test_an_unusable_gpu_is_refused_if_asked_for(install, gpu, driver_suits):
    install([gpu], driver_suits=driver_suits)
    assert devices.task_device("auto") == "cpu"
    with pytest.raises(syntope.InputError, match="kernels for its GPU, and an NVIDIA driver"):
        devices.task_device("cuda")


def test_a_containers_quota_bounds_the_workers_and_torchs_threads(monkeypatch, write):
    """The machine seems to have 64 cores, and a cgroup that allows three."""
    quota = {"/sys/fs/cgroup/cpu.max": write("cpu.max", "300000 100000\n")}
    real_open, real_exists = open, os.path.exists
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(64)), raising=False)
    monkeypatch.setattr(os.path, "exists", lambda path: real_exists(quota.get(path, path)))
    monkeypatch.setattr(
        builtins, "open", lambda path, *rest, **how: real_open(quota.get(path, path), *rest, **how)
    )
    assert Placement.choose("local", None, None, "cpu", 0, Workload()).memory.workers == 3

    threads = []
    many_threads = SimpleNamespace(get_num_threads=lambda: 64, set_num_threads=threads.append)
    monkeypatch.setitem(sys.modules, "torch", many_threads)
    devices.task_device("cpu")
    assert threads == [3]
