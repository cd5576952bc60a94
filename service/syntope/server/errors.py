"""How errors are answered: as JSON, or as a page if a browser asked for one."""

import re
from collections.abc import Mapping

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

from syntope.pages import wording
from syntope.server.responses import site_page
from syntope_core.errors import (
    Conflict,
    Deleted,
    Forbidden,
    InputError,
    NotFound,
    explain,
    is_full_disk,
)

# The first kind that an error is an instance of gives its status, so subclasses come first.
_HTTP_STATUS = {
    Forbidden: 403,
    Deleted: 410,
    NotFound: 404,
    Conflict: 409,
    InputError: 400,
    OSError: 503,
}
_HEADING = {401: "A password is needed", 403: "Not allowed", 404: "Not found", 410: "Deleted"}
_FOR_PROGRAMS = ("/v1/", "/health", "/metrics", "/openapi.json")  # JSON, whatever they accept
HANDLED = (InputError, OSError, HTTPException, RequestValidationError)


def answer_error(request: Request, error: Exception) -> Response:
    """Answer with the HTTP status of the error's kind."""
    if isinstance(error, HTTPException):
        return refusal(request, error.detail, error.status_code, error.headers)
    if isinstance(error, RequestValidationError):
        problems = (f"{problem['loc'][-1]}: {problem['msg']}" for problem in error.errors())
        return refusal(request, "; ".join(problems), 422)
    if is_full_disk(error):
        return refusal(request, wording.DISK_IS_FULL, 507)
    status = next(status for kind, status in _HTTP_STATUS.items() if isinstance(error, kind))
    return refusal(request, worded(explain(error), request), status)


def worded(message: str, request: HTTPConnection) -> str:
    """Messages name an option as a command does. A page has it as a field, and JSON as a key."""

    def key(flag: re.Match[str]) -> str:
        name = flag["flag"].replace("-", "_")
        return name if name in wording.OPTIONS else flag[0]

    if request.scope["path"] == "/v1/query":  # DuckDB's messages quote the query, with its --notes
        return message
    if "syntope-page" in request.headers or _wants_page(request):
        return wording.for_page(message)
    has_options = request.scope["path"] in ("/v1/jobs", "/v1/preview")
    return re.sub(wording.FLAG, key, message) if has_options else message


def _wants_page(request: HTTPConnection) -> bool:
    path = request.scope["path"]
    is_for_programs = path.startswith(_FOR_PROGRAMS) and not path.endswith("/export")
    return "text/html" in request.headers.get("accept", "") and not is_for_programs


def refusal(
    request: HTTPConnection, message: str, status: int, headers: Mapping[str, str] | None = None
) -> Response:
    """{"error": message}, unless this is a page, or a link that a browser has followed."""
    path = request.scope["path"]
    is_missing_page = path.startswith(("/runs/", "/labels/")) and status == 404
    if not (is_missing_page or _wants_page(request)):
        return JSONResponse({"error": message}, status, headers)
    root = "../" * (path.count("/") - 1) or "./"
    heading = _HEADING.get(status, "That did not work")
    service = request.app.state.service
    response = site_page(service, "error.html", root, heading=heading, message=message)
    response.status_code = status
    response.headers.update(headers or {})
    return response
