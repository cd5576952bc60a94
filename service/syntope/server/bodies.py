"""Reading the bodies and parameters of requests. `limits` says how much is read, and when."""

import re
import unicodedata
from typing import Annotated, Any, TypeVar

from fastapi import HTTPException, Query
from pydantic import BaseModel, ValidationError

from syntope_core.errors import InputError
from syntope_core.reading import documents

Offset = Annotated[int, Query(ge=0, le=2**62)]
Json = dict[str, Any]
Model = TypeVar("Model", bound=BaseModel)

_MOST_VALUES = 20_000  # in a body; a value of two bytes can take a kilobyte to parse and refuse
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?')


def parsed(content: bytes) -> Any:
    """Parse a body as a job file is parsed: to a limited depth, and with every scalar as text."""
    structure = _STRING.sub(b"", content)
    if sum(map(structure.count, b",[{")) > _MOST_VALUES:
        raise HTTPException(413, f"a request holds at most {_MOST_VALUES:,} values")
    return documents.parse(content, "the request", as_json=True)


def validated(model: type[Model], body: Any) -> Model:
    """A parsed body as a model. A null counts as a key that is not given."""
    if not isinstance(body, dict):
        raise InputError("the request must be a JSON object")
    try:
        return model.model_validate(
            {k: v for k, v in body.items() if not isinstance(v, documents.Null)}
        )
    except ValidationError as error:
        first = error.errors()[0]
        key = "".join(f"{name}: " for name in first["loc"][:1])
        raise InputError(key + first["msg"].removeprefix("Value error, ")) from None


def for_searching(text: str) -> str:
    """A search box's text or its target without case or accents, so francais finds Français."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
