"""Calls that are not made again once they have finished."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, get_type_hints

from syntope_core.errors import DamagedFile
from syntope_core.io import sealed


@cache
def _result_type(function: Callable[..., Any]) -> Any:
    return get_type_hints(function)["return"]


def once(*arguments: Any) -> tuple[Any, bool]:
    """Takes ([seat,] marker, function, its arguments). Gives the result, and whether it was kept.

    The result is kept as JSON, by the function's return type.
    """
    *seat, marker, function, rest = arguments
    with suppress(DamagedFile):
        return sealed.read_value(marker, _result_type(function)), True
    result = function(*seat, *rest)
    sealed.write_value(marker, result, _result_type(function))
    return result, False
