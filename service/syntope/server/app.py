"""The application: its routes, its guard, its metrics, and how errors are answered."""

import time
from collections import Counter
from collections.abc import Awaitable, Callable

import prometheus_client as prometheus
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse
from starlette.exceptions import HTTPException

import syntope
from syntope.server import pages, routes
from syntope.server.guards import Guard
from syntope.server.service import Service
from syntope_core.errors import Conflict, Forbidden, InputError, NotFound, explain
from syntope_core.store import upkeep

# The first kind that an error is an instance of gives its status, so subclasses come first.
_HTTP_STATUS = {Forbidden: 403, NotFound: 404, Conflict: 409, InputError: 400, OSError: 503}


def create(service: Service, token: str | None) -> FastAPI:
    """Build the application. With a `token`, every request except /health must carry it."""
    # FastAPI's own documentation pages would load their scripts from another site.
    app = FastAPI(title="syntope", version=syntope.__version__, docs_url=None, redoc_url=None)
    app.state.service = service
    app.include_router(routes.router)
    app.include_router(pages.router)
    for kind in (InputError, OSError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _error_response)
    _add_monitoring(app, service)
    settings = service.settings
    app.add_middleware(Guard, hosts=[settings.host, *settings.allowed_host], token=token)
    return app


def _error_response(request: Request, error: Exception) -> Response:
    """Answer an error as {"error": message}, with the HTTP status of its kind."""
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, RequestValidationError):
        problems = (f"{problem['loc'][-1]}: {problem['msg']}" for problem in error.errors())
        return JSONResponse({"error": "; ".join(problems)}, 422)
    status = next(status for kind, status in _HTTP_STATUS.items() if isinstance(error, kind))
    return JSONResponse({"error": explain(error)}, status)


def _add_monitoring(app: FastAPI, service: Service) -> None:
    """Add /health and /metrics, and time every request for the latter."""
    registry = prometheus.CollectorRegistry()
    seconds = prometheus.Histogram(
        "syntope_request_seconds", "Time to answer", ["route", "status"], registry=registry
    )
    runs = prometheus.Gauge("syntope_runs", "Runs that are going on", ["status"], registry=registry)

    @app.middleware("http")
    async def time_request(
        request: Request, answer: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        began = time.perf_counter()
        response = await answer(request)
        route = getattr(request.scope.get("route"), "path", "other")
        seconds.labels(route, response.status_code).observe(time.perf_counter() - began)
        response.headers["X-Content-Type-Options"] = "nosniff"
        return response

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Say that the server is alive. This route needs no token."""
        return {"status": "ok"}

    @app.get("/metrics", response_class=PlainTextResponse)
    def metrics() -> bytes:
        """Request times and the numbers of queued and running jobs, in Prometheus's format."""
        active_runs = Counter[str](run.status for run in upkeep.active_runs(service.store))
        for status in ("queued", "running"):
            runs.labels(status).set(active_runs[status])
        return prometheus.generate_latest(registry)
