"""The limits of a route: on the size of its body, and on the requests at work."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import IO, Annotated, Any

from fastapi import Depends, HTTPException, Request
from starlette.requests import ClientDisconnect

MOST_HELD = 64  # requests to one route: arriving, waiting for their turn, or at work
_KEPT_IN_MEMORY = 1 << 16  # bytes; a larger body waits for its turn on the disk
_ARRIVES_WITHIN = 60  # seconds, or a stalled upload would keep its place for good


@dataclass
class _Queue:
    """The requests that one route of one server holds."""

    turns: asyncio.Semaphore
    n_held: int = 0


@dataclass(frozen=True)
class Limits:
    """As a route's dependency, this reads the body and waits for the request's turn."""

    kilobytes: int  # of 1,024 bytes
    at_once: int

    async def __call__(self, request: Request) -> AsyncIterator[bytes]:
        queues: dict[str, _Queue] = request.app.state.queues
        path = request.scope["route"].path
        queue = queues.setdefault(path, _Queue(asyncio.Semaphore(self.at_once)))
        if queue.n_held >= MOST_HELD:
            message = f"{MOST_HELD} such requests are going on; try again later"
            raise HTTPException(429, message, {"Retry-After": "1"})
        queue.n_held += 1
        try:
            with SpooledTemporaryFile(_KEPT_IN_MEMORY) as body:
                await self._receive(request, body)
                async with queue.turns:
                    body.seek(0)
                    yield body.read()
        finally:
            queue.n_held -= 1

    async def _receive(self, request: Request, body: IO[bytes]) -> None:
        try:
            async with asyncio.timeout(_ARRIVES_WITHIN):
                async for chunk in request.stream():
                    if body.tell() + len(chunk) > 1024 * self.kilobytes:
                        raise HTTPException(413, f"this request holds at most {self.kilobytes} KiB")
                    body.write(chunk)
        except (TimeoutError, ClientDisconnect):
            raise HTTPException(408, f"a body must arrive within {_ARRIVES_WITHIN} s") from None

    def documented(self, schema: dict[str, Any]) -> dict[str, Any]:
        """The OpenAPI description of the body, which FastAPI cannot see."""
        about = f"At most {self.kilobytes} KiB. The server works on {self.at_once} at a time."
        content = {"application/json": {"schema": schema}}
        return {"requestBody": {"description": about, "required": True, "content": content}}


JOB = Limits(kilobytes=1024, at_once=4)
TEXT = Limits(kilobytes=512, at_once=1)  # each byte may be a token, and take 130 bytes to cut
QUERY = Limits(kilobytes=256, at_once=4)
SEARCH = Limits(kilobytes=0, at_once=4)
LABEL = Limits(kilobytes=64, at_once=4)

# A turn ends when the route returns, so a client that reads its answer slowly holds nobody up.
JobBody = Annotated[bytes, Depends(JOB, scope="function")]
TextBody = Annotated[bytes, Depends(TEXT, scope="function")]
QueryBody = Annotated[bytes, Depends(QUERY, scope="function")]
LabelBody = Annotated[bytes, Depends(LABEL, scope="function")]
