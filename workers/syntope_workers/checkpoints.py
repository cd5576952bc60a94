"""Calls that are not made again once they have finished."""

from collections.abc import Callable
from functools import cache
from typing import Any, get_type_hints

from pydantic import TypeAdapter

from syntope_core import files


@cache
def _result_type(function: Callable[..., Any]) -> TypeAdapter[Any]:
    return TypeAdapter(get_type_hints(function)["return"])


def once(*arguments: Any) -> tuple[Any, bool]:
    """Takes ([seat,] marker, function, its arguments). Gives the result, and whether it was kept.

    The result is kept as JSON, by the function's return type.
    """
    *seat, marker, function, rest = arguments
    if files.exists(marker):
        return _result_type(function).validate_json(files.read(marker)), True
    result = function(*seat, *rest)
    files.write(marker, _result_type(function).dump_json(result))
    return result, False
