"""Every module, class and Numba kernel of the four packages says what it is."""

import ast
from importlib import import_module

import pytest
from numba.extending import is_jitted

from tests.conftest import ROOT

PACKAGES = ["service/syntope", "jobs/syntope_jobs", "workers/syntope_workers", "core/syntope_core"]
# The decorators that compile a function: Numba's own, and the project's wrappers of them.
COMPILERS = {"kernel", "inlined", "njit", "jit", "vectorize", "guvectorize", "intrinsic"}


def is_kernel(node):
    if not isinstance(node, ast.FunctionDef):
        return False
    for decorator in node.decorator_list:
        function = decorator.func if isinstance(decorator, ast.Call) else decorator
        if ast.unparse(function).rpartition(".")[2] in COMPILERS:
            return True
    return False


def undocumented(source):
    """The names of the classes and kernels that lack a docstring, and "module" if it does."""
    return [
        getattr(node, "name", "module")
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Module | ast.ClassDef) or is_kernel(node)
        if not ast.get_docstring(node)
    ]


@pytest.mark.parametrize("package", PACKAGES)
def test_every_module_class_and_kernel_has_a_docstring(package):
    paths = sorted((ROOT / package).rglob("*.py"))
    assert paths
    missing = [
        f"{path.relative_to(ROOT)}: {name}"
        for path in paths
        for name in undocumented(path.read_text())
    ]
    assert not missing, "\n".join(missing)


def test_a_missing_docstring_is_noticed():
    source = """
class Bare: ...

class Described:
    "A class."

@numba.njit(cache=True)
def compiled(): ...

def ordinary(): ...
"""
    assert undocumented(source) == ["module", "Bare", "compiled"]


def test_no_kernel_escapes_the_check():
    """Each function that Numba has wrapped in the search has one of the `COMPILERS` above."""
    found = 0
    for path in (ROOT / "core/syntope_core/wordclasses/search/cpu").glob("[a-z]*.py"):
        module = import_module(".".join(path.relative_to(ROOT / "core").with_suffix("").parts))
        for node in ast.parse(path.read_text()).body:
            if isinstance(node, ast.FunctionDef) and is_jitted(getattr(module, node.name)):
                assert is_kernel(node), f"{path.name}: {node.name}"
                found += 1
    assert found
