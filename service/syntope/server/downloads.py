"""Answers of any size. Each is written to a temporary file, and sent from there.

So memory stays bounded, a slow client holds nothing else up, and an error is never taken for the
end of a file.
"""

import asyncio
import re
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from tempfile import TemporaryFile
from typing import Any, BinaryIO
from urllib.parse import quote

from fastapi.responses import StreamingResponse

_MEDIA_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "tsv": "text/tab-separated-values; charset=utf-8",
    "json": "application/json",
    "jsonl": "application/jsonl",
    "arrow": "application/vnd.apache.arrow.stream",
    "parquet": "application/vnd.apache.parquet",
    **dict.fromkeys(["mkcls", "paths", "conllu", "vertical"], "text/plain; charset=utf-8"),
}
_CHUNK = 1 << 18


async def spooled(
    write: Callable[[BinaryIO], object],
    format: str,
    threads: Executor,
    name: str | None = None,
) -> StreamingResponse:
    """Send what `write` writes, on one of the `threads`. With a `name`, as a download."""
    file: Any = TemporaryFile()  # noqa: SIM115 - it is closed once it has been sent
    try:
        await asyncio.wrap_future(threads.submit(write, file))
        size = file.seek(0, 2)
    except BaseException:
        file.close()
        raise

    def chunks() -> Iterator[bytes]:
        with file:
            file.seek(0)
            while chunk := file.read(_CHUNK):
                yield chunk

    headers = {"Content-Length": str(size)}
    if name:
        suffix = "vrt" if format == "vertical" else format
        headers["Content-Disposition"] = _as_attachment(f"{name}.{suffix}")
    return StreamingResponse(
        chunks(), 200, headers, _MEDIA_TYPES.get(format, "application/octet-stream")
    )


def _as_attachment(name: str) -> str:
    """A run's name may have any letters, so it goes in twice: in ASCII, and as RFC 6266 says."""
    plain = re.sub(r"[^A-Za-z0-9.@-]", "_", name)
    return f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(name, safe='')}"
