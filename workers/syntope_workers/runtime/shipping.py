"""Sending syntope's code to a cluster with a job, so that its nodes need only the dependencies."""

import inspect
import os
from collections.abc import Mapping
from importlib import metadata, resources
from typing import Any

from syntope_core.errors import SECRET_NAMES, InputError, excerpt, suggestion

_PACKAGES = ("syntope", "syntope_jobs", "syntope_workers", "syntope_core")


def runtime_env() -> dict[str, Any]:
    """The `runtime_env` that gives Ray's workers this syntope, whichever their nodes have.

    For a program that calls `ray.init` itself, as in `ray.init(runtime_env=syntope.runtime_env())`.
    """
    # The folder of metadata gives the version. A wheel would make Ray's pip resolve dependencies.
    installed = metadata.files("syntope") or []
    described_in = [os.path.dirname(file.locate()) for file in installed if file.name == "METADATA"]
    return {
        "py_modules": list(map(str, [*map(resources.files, _PACKAGES), *described_in])),
        # Compiled kernels go too. Numba uses them on a node with the same kind of CPU.
        "excludes": ["**/__pycache__/*", "!*.nb[ic]"],
    }


def check(given: Mapping[str, Any]) -> None:
    """Raise unless Ray takes a user's `runtime_env` together with syntope's own."""
    from ray.runtime_env import RuntimeEnv

    known = {*RuntimeEnv.known_fields, *inspect.signature(RuntimeEnv).parameters}
    for key in given:  # Ray would ignore an unknown one
        if key not in known:
            raise InputError(f"a runtime_env has no key {excerpt(key)}{suggestion(key, known)}")
        if key in ("container", "image_uri"):
            raise InputError(f"with {key}, Ray cannot send syntope's code along")
    try:
        RuntimeEnv(**given)
    except Exception as error:  # of many types, and jsonschema's go on to print the whole schema
        raise InputError(str(error).partition("\n")[0]) from None


def merged(own: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """A user's `runtime_env`, with syntope's `own` modules, and with its variables as secrets."""
    variables = given.get("env_vars") or {}
    return {
        **given,
        "py_modules": [*own["py_modules"], *given.get("py_modules", [])],
        "excludes": [".?*", *given.get("excludes", [])],  # hidden files, such as .env
        "env_vars": variables | {SECRET_NAMES: " ".join(variables)},
    }
