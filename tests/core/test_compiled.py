"""The cache of kernels, on a toy package that is edited as an upgrade would edit it."""

import importlib
import shutil
import subprocess
import sys

import numba
import pytest

from syntope_core import compilation, kernel_cache

FILES = {
    "__init__": "",
    "limits": "SCALE = 10\nOFFSET = 100\nUNUSED = 0\n",
    "plain": "def describe():\n    return 'a toy'\n",
    "inner": (
        "from syntope_core.compiled import inlined\n@inlined\ndef bump(x):\n    return x + 1\n"
    ),
    "outer": (
        "from syntope_core.compiled import inlined\n"
        "from kernel_toy.inner import bump\n"
        "@inlined\n"
        "def step(x):\n"
        "    return bump(x)\n"
    ),
    "pairs": "from typing import NamedTuple\nclass Pair(NamedTuple):\n    a: int\n    b: int\n",
    "main": (
        "from syntope_core.compiled import kernel\n"
        "from kernel_toy import limits, plain\n"
        "from kernel_toy.limits import SCALE\n"
        "from kernel_toy.outer import step\n"
        "from kernel_toy.pairs import Pair\n"
        "ABOUT = plain.describe\n"
        "@kernel\n"
        "def total(pair: Pair):\n"
        "    return step(pair.a) * SCALE + limits.OFFSET\n"
    ),
}


@pytest.fixture
def run(write, tmp_path, monkeypatch):
    """Imports the package afresh, and gives its kernel's result and whether that was cached."""
    for name, source in FILES.items():
        write(f"kernel_toy/{name}.py", source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")

    def forget():
        for name in [name for name in sys.modules if name.startswith("kernel_toy")]:
            del sys.modules[name]

    def result():
        forget()
        main = importlib.import_module("kernel_toy.main")
        return main.total(main.Pair(a=1, b=5)), bool(main.total.stats.cache_hits)

    yield result
    forget()


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("inner", "x + 1", "x + 2", 130),
        ("limits", "SCALE = 10", "SCALE = 20", 140),
        ("limits", "OFFSET = 100", "OFFSET = 200", 220),
        ("pairs", "a: int\n    b: int", "b: int\n    a: int", 120),
    ],
    ids=["inlined function", "imported constant", "module's constant", "order of fields"],
)
def test_a_kernel_follows_a_change_in_another_file(run, write, file, old, new, expected):
    assert run() == (120, False)
    write(f"kernel_toy/{file}.py", FILES[file].replace(old, new))
    assert run() == (expected, False)


def test_a_kernel_stays_cached_when_nothing_in_it_changes(run, write):
    assert run() == (120, False)
    write("kernel_toy/limits.py", FILES["limits"].replace("UNUSED = 0", "UNUSED = 1"))
    write("kernel_toy/plain.py", FILES["plain"] + "MORE = 1\n")
    assert run() == (120, True)


def test_a_module_that_an_upgrade_has_moved_is_compiled_anew(run, write, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    assert run() == (120, False)
    write("kernel_toy/folder/main.py", FILES["main"])
    importlib.invalidate_caches()
    moved = importlib.import_module("kernel_toy.folder.main")
    assert (moved.total(moved.Pair(a=1, b=5)), bool(moved.total.stats.cache_hits)) == (120, False)
    assert kernel_cache.stamp("kernel_toy.main") != kernel_cache.stamp(moved.__name__)


@pytest.mark.parametrize("has_cache_dir", [False, True])
def test_a_kernel_stays_cached_when_its_source_moves_as_to_a_node(
    run, tmp_path, monkeypatch, has_cache_dir
):
    if has_cache_dir:
        monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "kernels"))
    assert run() == (120, False)
    shutil.move("kernel_toy", "elsewhere/kernel_toy")
    monkeypatch.syspath_prepend(tmp_path / "elsewhere")
    assert run() == (120, True)


def test_a_cached_kernel_runs_in_a_process_that_has_compiled_nothing(write):
    script = write(
        "varied.py",
        "import math, sys\n"
        "import numpy as np\n"
        "from syntope_core.compiled import kernel\n"
        "@kernel\n"
        "def varied(n, text):\n"
        "    return np.ones(n).sum() + math.log2(n) + math.lgamma(1), hash(text) == hash('a')\n"
        "print(*varied(4, 'a'), len(varied.stats.cache_hits), 'numba.np.random' in sys.modules)\n",
    )
    outputs = [subprocess.check_output([sys.executable, script], text=True) for _ in range(2)]
    assert outputs == ["6.0 True 0 True\n", "6.0 True 1 False\n"]


def test_a_kernel_runs_where_no_folder_can_be_written(run, write, monkeypatch):
    in_the_way = write("kernel_toy/__pycache__", "")  # unlike permissions, this stops root too
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(in_the_way))
    assert run() == (120, False)
    assert run() == (120, False)


def test_a_kernel_is_announced_only_when_it_is_compiled(run):
    announcements = []
    for _ in range(2):
        with compilation.announced_to(announcements.append):
            run()
        assert len(announcements) == 1
    assert "The code is kept" in announcements[0]


def test_an_announcement_says_when_the_kernel_cannot_be_kept(run, write, monkeypatch):
    in_the_way = write("kernel_toy/__pycache__", "")
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(in_the_way))
    announcements = []
    with compilation.announced_to(announcements.append):
        run()
    [announcement] = announcements
    assert "set NUMBA_CACHE_DIR" in announcement
