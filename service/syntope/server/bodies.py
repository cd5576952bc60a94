"""Reading the bodies and parameters of requests."""

from typing import Annotated, Any, TypeVar

from fastapi import Depends, HTTPException, Query, Request
from pydantic import BaseModel, ValidationError

from syntope_core.errors import InputError
from syntope_core.limits import LARGEST_DOCUMENT
from syntope_core.reading import documents

Offset = Annotated[int, Query(ge=0, le=2**62)]
Json = dict[str, Any]
Model = TypeVar("Model", bound=BaseModel)


async def _read_body(request: Request) -> bytes:
    """A request's body. FastAPI's own reading would not limit its size."""
    content = bytearray()
    async for chunk in request.stream():
        content += chunk
        if len(content) > LARGEST_DOCUMENT:
            raise HTTPException(413, f"a request holds at most {LARGEST_DOCUMENT // 10**6} MB")
    return bytes(content)


RawBody = Annotated[bytes, Depends(_read_body)]


def _read_json_body(content: RawBody) -> Any:
    """Parse a body as a job file is parsed: to a limited depth, and with every scalar as text."""
    return documents.parse(content, "the request", as_json=True)


Body = Annotated[Any, Depends(_read_json_body)]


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


def documented_body(schema: Json) -> Json:
    """The OpenAPI description of a body that is read here, which FastAPI cannot see."""
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}
