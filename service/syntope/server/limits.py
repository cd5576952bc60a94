"""The limits of a route: on the size of its body, and on the requests at work."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import IO, Annotated, Any

from fastapi import Depends, HTTPException, Request
from starlette.requests import ClientDisconnect

MOST_HELD = 64  # requests to one route: arriving, waiting for their turn, or at work
_KEPT_IN_MEMORY = 1 << 16  # bytes; a larger body waits for its turn on the disk
_ARRIVES_WITHIN = 60  # seconds for each MiB, or a stalled body would keep its place for good
FILES_AT_ONCE = 4


@dataclass
class _Queue:
    """The requests that one route of one server holds."""

    turns: asyncio.Semaphore
    n_held: int = 0


@contextmanager
def _place_in_queue(request: Request, at_once: int) -> Iterator[asyncio.Semaphore]:
    """Hold a place in the queue of the request's route, and yield that route's turns."""
    queues: dict[str, _Queue] = request.app.state.queues
    queue = queues.setdefault(request.scope["route"].path, _Queue(asyncio.Semaphore(at_once)))
    if queue.n_held >= MOST_HELD:
        message = f"{MOST_HELD} such requests are going on; try again later"
        raise HTTPException(429, message, {"Retry-After": "1"})
    queue.n_held += 1
    try:
        yield queue.turns
    finally:
        queue.n_held -= 1


@asynccontextmanager
async def arriving_file(request: Request, largest: int) -> AsyncIterator[Iterator[bytes]]:
    """Wait for a turn, and yield the body's chunks, for a thread to read as they come."""
    loop, stream = asyncio.get_running_loop(), request.stream()
    closing = {"Connection": "close"}  # or the server would go on to receive the rest
    too_large = HTTPException(413, f"a file may have at most {largest:,} bytes", closing)
    if int(request.headers.get("content-length", 0)) > largest:
        raise too_large

    async def next_chunk(deadline: float) -> bytes:
        try:
            async with asyncio.timeout_at(deadline):
                return await anext(stream, b"")
        except (TimeoutError, ClientDisconnect):
            message = f"each MiB of a file must arrive within {_ARRIVES_WITHIN} s"
            raise HTTPException(408, message, closing) from None

    def chunks() -> Iterator[bytes]:
        size, deadline = 0, loop.time() + _ARRIVES_WITHIN
        while chunk := asyncio.run_coroutine_threadsafe(next_chunk(deadline), loop).result():
            before, size = size, size + len(chunk)
            if size > largest:
                raise too_large
            yield chunk
            if size >> 20 > before >> 20:
                deadline = loop.time() + _ARRIVES_WITHIN

    with _place_in_queue(request, FILES_AT_ONCE) as turns:
        async with turns:
            yield chunks()


@dataclass(frozen=True)
class Limits:
    """As a route's dependency, this reads the body and waits for the request's turn."""

    kilobytes: int  # of 1,024 bytes
    at_once: int

    async def __call__(self, request: Request) -> AsyncIterator[bytes]:
        with (
            _place_in_queue(request, self.at_once) as turns,
            SpooledTemporaryFile(_KEPT_IN_MEMORY) as body,
        ):
            await self._receive(request, body)
            async with turns:
                body.seek(0)
                yield body.read()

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
PREVIEW = Limits(kilobytes=64, at_once=2)
SEARCH = Limits(kilobytes=0, at_once=4)
LABEL = Limits(kilobytes=256, at_once=4)

# A turn ends when the route returns, so a client that reads its answer slowly holds nobody up.
JobBody = Annotated[bytes, Depends(JOB, scope="function")]
TextBody = Annotated[bytes, Depends(TEXT, scope="function")]
PreviewBody = Annotated[bytes, Depends(PREVIEW, scope="function")]
QueryBody = Annotated[bytes, Depends(QUERY, scope="function")]
LabelBody = Annotated[bytes, Depends(LABEL, scope="function")]
